"""The annotation class probability vector (3.2.4), and the Hellinger distance between two."""

from collections import defaultdict
from math import sqrt

import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers, Records
from regio_indexer.label.reduction import MAX_LABELS

UNLABELLED = 0
ACPV_DIMENSION = 32768  # the number of class ids; the stored vectors are sparse

Acpv = dict[int, float]
"""The fraction of the photo's regions for each class id. The fractions sum to 1."""


def compute_acpv(labels: Records, in_partition: Bools) -> Acpv:
    """Equation 3.14: each of R regions gives 1/R to its label, or 1/2R to each of two."""
    halves: dict[int, int] = defaultdict(int)
    partition = labels[: len(in_partition)][in_partition]
    for class_ids, kept_count in zip(
        partition["class_id"].tolist(), partition["kept"].tolist(), strict=True
    ):
        for class_id in class_ids[:kept_count] or [UNLABELLED]:
            halves[class_id] += MAX_LABELS // max(kept_count, 1)
    return {
        class_id: halves[class_id] / (MAX_LABELS * len(partition)) for class_id in sorted(halves)
    }


def compute_square_roots(acpv: Acpv) -> dict[int, float]:
    """Return the stored form. The inner product of two is the Bhattacharyya coefficient (3.16)."""
    return {class_id: sqrt(fraction) for class_id, fraction in acpv.items()}


def compute_bhattacharyya(
    query: Acpv, labels: Records, in_partition: Bools, photo_indices: Integers
) -> Floats:
    """Return equation 3.16 between `query` and the ACPV of each photo in `photo_indices`."""
    photo_count, kept, photo_indices = (
        int(photo_indices[-1]) + 1,
        labels["kept"][in_partition, None],
        photo_indices[in_partition],
    )
    class_ids = np.where(kept > 0, labels["class_id"][in_partition, :MAX_LABELS], UNLABELLED)
    # A region's only label gets both halves of its weight.
    halves = np.where(kept == MAX_LABELS, class_ids, class_ids[:, :1])
    column = np.full(ACPV_DIMENSION, len(query))
    column[list(query)] = np.arange(len(query))
    cells = photo_indices[:, None] * (len(query) + 1) + column[halves]
    counts = np.bincount(cells.ravel(), minlength=photo_count * (len(query) + 1)).reshape(
        photo_count, -1
    )
    fractions = counts[:, :-1] / counts.sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt(fractions * list(query.values())).sum(axis=1)).clip(max=1)


def to_hellinger_distance(coefficient: Floats) -> Floats:
    """Equation 3.15."""
    return np.sqrt(1 - coefficient)
