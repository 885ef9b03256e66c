"""Computes a photo's labels from its stored descriptors, for both indexing and relabelling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from regio_indexer.arrays import Floats, Integers, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.label import contents
from regio_indexer.label.corrections import (
    MaskCorrection,
    build_correction_masks,
    resolve_region_corrections,
    split_corrections,
)
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.label.reduction import compute_partition_areas, reduce_labels
from regio_indexer.label.vocabulary import Vocabulary
from regio_indexer.profiles.base import Learner
from regio_indexer.segment.pyramid import Pyramid

ConsistencyRules = Mapping[tuple[int, int], float]
"""The consistency of pairs of class ids, lower id first."""


@dataclass(frozen=True)
class LabellingResult:
    labels: Records  # reduction.LABELS_DTYPE, for each region and then each object
    contents: Records  # contents.CONTENTS_DTYPE
    candidate_class_ids: Integers  # the classes that a rule could affect


class ClassPredictor:
    """The labelling state that depends only on the classes and is expensive to build."""

    def __init__(self, learner: Learner, vocabulary: Vocabulary) -> None:
        classes = vocabulary.classes
        self.class_ids = np.array([0, *vocabulary.name_by_id])  # by class index; 0 is "no class"
        self.index_by_class_id = {
            class_id: index for index, class_id in enumerate(self.class_ids.tolist())
        }
        self.hierarchy = contents.ClassHierarchy(
            [
                [
                    self.index_by_class_id[class_id] - 1
                    for class_id in vocabulary.collect_subtree_ids(row.name)
                ]
                for row in classes
            ]
        )
        self.uses_region_labels = np.array(
            [
                bool(row.model or (row.taught and not learner.scorer_uses_examples))
                for row in classes
            ],
            bool,
        )
        specs = [row.spec for row in classes]
        self.classify_regions = (
            learner.build_classifier(specs) if specs else lambda photo: _make_empty_scores(photo).T
        )
        self.score_classes = (
            learner.build_class_scorer(specs, self.hierarchy.subsumes)
            if specs
            else _make_empty_scores
        )


class Labeller:
    def __init__(self, predictor: ClassPredictor, rules: ConsistencyRules) -> None:
        self._predictor, indices = predictor, predictor.index_by_class_id
        consistency = np.ones((len(indices), len(indices)), np.float32)
        for (a, b), value in rules.items():
            pair = indices[a], indices[b]
            consistency[pair] = consistency[pair[::-1]] = value
        self._consistency = consistency if rules else None

    def label_photo(
        self,
        photo: RegionBatch,
        pyramid: Pyramid | None = None,
        corrections: Sequence[MaskCorrection] = (),
    ) -> LabellingResult:
        """`corrections` are labelled by class id, oldest first. Only they require `pyramid`."""
        predictor, regions = self._predictor, photo.without_objects
        corrections = [
            replace(correction, label=predictor.index_by_class_id[correction.label])
            for correction in corrections
        ]
        region_corrections, object_classes = split_corrections(corrections, photo)

        probabilities, corrected, denied = predictor.classify_regions(regions), None, None
        if pyramid and region_corrections:
            corrected, denied = resolve_region_corrections(
                probabilities, pyramid, region_corrections
            )
        areas = compute_partition_areas(regions.regions)
        labels = reduce_labels(probabilities, areas, self._consistency, corrected, denied)

        scores = self._score_rows(photo, labels)
        if pyramid and corrections:
            masks = build_correction_masks(scores, photo, labels, pyramid, object_classes)
            scores = contents.apply_corrections(scores, masks)
        before_rules = predictor.hierarchy.propagate_to_ancestors(scores.max(axis=1))
        scores = self._apply_rules(scores, before_rules, labels)
        packed = contents.pack_contents(
            predictor.hierarchy.propagate_to_ancestors(scores), photo, predictor.class_ids[1:]
        )

        candidates = np.append(
            labels["class_id"], 1 + np.flatnonzero(before_rules >= MATCH_THRESHOLD)
        )
        for field in ("class_id", "against"):
            labels[field] = predictor.class_ids[labels[field]]
        if photo.is_object.any():
            objects = contents.label_objects(
                packed, photo, predictor.class_ids[1:], predictor.hierarchy
            )
            labels = np.concatenate([labels, objects])
            labels["corrected"][list(object_classes)] = True
        return LabellingResult(labels, packed, predictor.class_ids[candidates])

    def _score_rows(self, photo: RegionBatch, labels: Records) -> Floats:
        """Return (classes, rows) scores from the prompts and, for trained classes, `labels`."""
        scores, uses_labels = (
            self._predictor.score_classes(photo),
            self._predictor.uses_region_labels,
        )
        if uses_labels.any():
            label_scores = contents.score_from_labels(
                labels, photo.without_objects.regions, len(uses_labels)
            )
            scores[uses_labels, : len(labels)] = np.maximum(
                scores[uses_labels, : len(labels)], label_scores[uses_labels]
            )
        # Clamp below 1.0, which is reserved for manual corrections.
        return np.minimum(scores, np.float32(1 - 1e-4))

    def _apply_rules(
        self, probabilities: Floats, photo_probabilities: Floats, labels: Records
    ) -> Floats:
        if self._consistency is None:
            return probabilities
        removed = np.zeros(len(self._consistency), bool)
        removed[labels["class_id"][(labels["against"] > 0) & (labels["probability"] == 0)]] = True
        factors = contents.compute_rule_factors(
            photo_probabilities, self._consistency[1:, 1:], self._predictor.hierarchy, removed[1:]
        )
        return np.where(probabilities == 1, probabilities, probabilities * factors[:, None])


def _make_empty_scores(photo: RegionBatch) -> Floats:
    return np.zeros((0, len(photo.regions)), np.float32)
