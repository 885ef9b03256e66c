"""Weak supervision: infers region labels from photo-level class labels.

A region is positive if it has close matches in its class's other photos but not in the rest.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from regio_indexer.arrays import Bools, Floats
from regio_indexer.batch import RegionBatch, concatenate_batches
from regio_indexer.profiles.base import Profile, RegionExample

MAX_REFERENCES_PER_CLASS = 40  # reference photos that regions are compared with
MAX_REFERENCES = 600  # over all classes; bounds the cost per photo
POSITIVE_FRACTION = 1 / 3  # of a photo's regions


def infer_pseudo_labels(
    profile: Profile,
    photos: Sequence[tuple[RegionBatch, int]],
    class_count: int,
    negative_photos: Sequence[RegionBatch],
) -> list[RegionExample]:
    if not photos:
        return []
    groups: dict[int, list[RegionBatch]] = defaultdict(list, {-1: list(negative_photos)})
    for photo, class_index in photos:
        groups[class_index].append(photo)
    per_class = max(3, min(MAX_REFERENCES_PER_CLASS, MAX_REFERENCES // len(groups)))
    selected = [
        (reference, class_index)
        for class_index, group in groups.items()
        for reference in group[:per_class]
    ]
    references, reference_classes = (
        concatenate_batches([reference for reference, _ in selected]),
        np.array([class_index for _, class_index in selected]),
    )
    statistics = profile.metric.fit_statistics(references)
    vectors = profile.metric.to_unit_vectors(references.descriptors, statistics)

    examples = []
    for photo, class_index in photos:
        similarity = profile.metric.to_unit_vectors(photo.descriptors, statistics) @ vectors.T
        max_similarities = np.maximum.reduceat(similarity, references.row_offsets[:-1], axis=1)
        is_other = np.array([reference is not photo for reference, _ in selected])
        margins = _compute_margins(
            max_similarities[:, is_other], reference_classes[is_other] == class_index
        )
        class_fractions = np.zeros((len(margins), class_count), np.float32)
        class_fractions[margins >= np.quantile(margins, 1 - POSITIVE_FRACTION), class_index] = 1
        examples.append(RegionExample(photo, class_fractions))
    return examples


def _compute_margins(max_similarities: Floats, is_same_class: Bools) -> Floats:
    """Return each region's mean similarity to same-class photos minus that to the other photos."""
    margins = np.zeros(len(max_similarities))
    for sign, columns in ((1, is_same_class), (-1, ~is_same_class)):
        if columns.any():
            margins += sign * max_similarities[:, columns].mean(axis=1)
    return margins
