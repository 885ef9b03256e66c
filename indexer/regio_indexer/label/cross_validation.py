"""Selects the learned consistency rules that improve accuracy, by cross-validation.

A trained class's features already include scene context, so co-occurrence adds little information,
and a rule can also remove a correct label.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Floats
from regio_indexer.label.cooccurrence import ClassPair, estimate_consistency
from regio_indexer.label.reduction import compute_dominance, compute_partition_areas, reduce_labels
from regio_indexer.profiles.base import ClassSpec, Profile, RegionExample

FOLD_COUNT = 5
MIN_PHOTOS = 20
MAX_PHOTOS = 1000  # bounds the running time
MIN_Z_SCORE = 1.0  # standard errors by which the rules must improve the labels


@dataclass(frozen=True)
class HeldOutPrediction:
    """The partition of a photo, classified by models that were trained without it."""

    probabilities: Floats  # (regions, classes)
    class_fractions: Floats  # (regions, classes): the ground truth
    areas: Floats  # (regions,), which sum to 1


def predict_folds(
    profile: Profile, class_names: Sequence[str], examples: Sequence[RegionExample]
) -> Iterator[list[HeldOutPrediction]]:
    """Yield each fold's predictions, or nothing if there are fewer than MIN_PHOTOS `examples`."""
    examples = examples[:: len(examples) // (MAX_PHOTOS + 1) + 1]
    for fold in range(FOLD_COUNT if len(examples) >= MIN_PHOTOS else 0):
        models = profile.learner.train_region_models(
            class_names,
            [example for index, example in enumerate(examples) if index % FOLD_COUNT != fold],
        )
        classes = [
            ClassSpec(name, (), model, ()) for name, model in zip(class_names, models, strict=True)
        ]
        classify, predictions = profile.learner.build_classifier(classes), []
        for example in examples[fold::FOLD_COUNT]:
            areas = compute_partition_areas(example.photo.regions)
            rows = areas > 0
            predictions.append(
                HeldOutPrediction(
                    classify(example.photo)[rows],
                    example.class_fractions[rows],
                    areas[rows] / areas.sum(),
                )
            )
        yield predictions


def select_rule_pairs(folds: Sequence[Sequence[HeldOutPrediction]]) -> set[ClassPair]:
    """Return the pairs whose rule improves accuracy; none unless the selection generalises."""
    if not folds:
        return set()
    presence = [
        np.array([photo.class_fractions.any(axis=0) for photo in fold], np.float32)
        for fold in folds
    ]
    rules = [
        estimate_consistency(np.vstack(presence[:index] + presence[index + 1 :]))
        for index in range(len(folds))
    ]
    gains = np.array(
        [
            sum(_compute_rule_gains(photo, consistency) for photo in fold)
            for fold, consistency in zip(folds, rules, strict=True)
        ]
    )
    changes = []
    for index, fold in enumerate(folds):
        selected = np.where(np.delete(gains, index, axis=0).sum(axis=0) > 0, rules[index], 1)
        changes += [
            _compute_accuracy(photo, selected) - _compute_accuracy(photo, np.ones_like(selected))
            for photo in fold
        ]
    if np.sum(changes) <= MIN_Z_SCORE * np.sqrt(np.sum(np.square(changes))):
        return set()
    return {(a, b) for a, b in np.argwhere(np.triu(gains.sum(axis=0) > 0)).tolist()}


def _compute_rule_gains(photo: HeldOutPrediction, consistency: Floats) -> Floats:
    """Return the (classes, classes) gain in true-class probability from each rule in isolation."""
    gains = np.zeros_like(consistency, np.float64)
    class_weights = photo.areas @ photo.probabilities
    likely = np.flatnonzero(photo.probabilities.max(axis=0) >= 0.01)
    probabilities, fractions = photo.probabilities[:, likely], photo.class_fractions[:, likely]
    factors = consistency[np.ix_(likely, likely)] ** compute_dominance(class_weights[likely])
    reduction = probabilities[:, :, None] * (1 - factors)  # (regions, lowered class, other class)
    before = (photo.probabilities * photo.class_fractions).sum(axis=1)[:, None, None]
    after = (before - reduction * fractions[:, :, None]) / (1 - reduction)
    gains[np.ix_(likely, likely)] = np.tensordot(photo.areas, after - before, 1)
    return gains + gains.T


def _compute_accuracy(photo: HeldOutPrediction, consistency: Floats) -> float:
    """Return the fraction of the photo's area whose first label is correct."""
    labels = reduce_labels(
        photo.probabilities, photo.areas, np.pad(consistency, (1, 0), constant_values=1)
    )
    correct = photo.class_fractions[
        np.arange(len(labels)), labels["class_id"][:, 0].astype(int) - 1
    ]
    return float(photo.areas @ (correct * (labels["kept"] > 0)))
