"""A photo's contents: the per-class scores that searches, filters and views all use.

The input is the probability of each class for each region and object. Corrections, consistency
rules and propagation to ancestor classes are applied to it, in this order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numba
import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.label.instances import MATCH_THRESHOLD, select_instances
from regio_indexer.label.reduction import LABELS_DTYPE, PROBABILITY_SCALE, compute_dominance

# Sorted by class id, then by descending probability. A class's first record has the photo's
# probability.
CONTENTS_DTYPE = np.dtype(
    [
        ("class_id", "<u2"),
        ("row", "u1"),  # the index of the region or object
        ("probability", "<u2"),
        ("distinct", "?"),  # not part of the same instance as an earlier record
    ]
)


@dataclass(frozen=True)
class CorrectionMasks:
    """A photo's manual corrections, as (classes, rows) masks. Class indices start at 0 here."""

    confirmed: Bools
    denied: Bools


class ClassHierarchy:
    def __init__(self, descendants: Sequence[Sequence[int]]) -> None:
        """`descendants` lists, for each class, its own index and those of all its descendants."""
        # (classes, classes): whether the row's class is the column's or an ancestor of it.
        self.subsumes = np.zeros((len(descendants), len(descendants)), bool)
        for index, subtree in enumerate(descendants):
            self.subsumes[index, subtree] = True
        self._ancestor_pairs = np.argwhere(self.subsumes & ~np.eye(len(descendants), dtype=bool))

    def propagate_to_ancestors(self, values: Floats) -> Floats:
        """Return (classes, ...) `values` with each class set to the maximum over its subtree."""
        if not len(self._ancestor_pairs):
            return values
        propagated: Floats = _propagate_max(values.reshape(len(values), -1), self._ancestor_pairs)
        return propagated.reshape(values.shape)


@numba.njit(cache=True, nogil=True)
def _propagate_max(values: Floats, ancestor_pairs: Integers) -> Floats:
    propagated = values.copy()
    for parent, child in ancestor_pairs:
        for row in range(values.shape[1]):
            propagated[parent, row] = max(propagated[parent, row], values[child, row])
    return propagated


def score_from_labels(labels: Records, regions: Records, class_count: int) -> Floats:
    """Return (classes, regions) scores. `class_id` in `labels` must be a 1-based class index."""
    probabilities = np.zeros((class_count + 1, len(labels)), np.float32)
    probabilities[labels["class_id"].T, np.arange(len(labels))] = (
        labels["probability"].T / PROBABILITY_SCALE
    )
    # Weight each label by the area of its region.
    return np.asarray(
        probabilities[1:] * (3 + np.sqrt(regions["area"] / np.float32(COORDINATE_SCALE))) / 4
    )


def apply_corrections(probabilities: Floats, masks: CorrectionMasks) -> Floats:
    """Apply `masks`. A class whose best row is denied is zeroed, unless another row matches."""
    remaining = probabilities * ~masks.denied
    is_best_denied = masks.denied[np.arange(len(remaining)), probabilities.argmax(axis=1)]
    remaining[is_best_denied & (remaining.max(axis=1) < MATCH_THRESHOLD)] = 0
    return np.maximum(remaining, masks.confirmed)


def compute_rule_factors(
    photo_probabilities: Floats, consistency: Floats, hierarchy: ClassHierarchy, is_removed: Bools
) -> Floats:
    """Return the (classes,) factors by which consistency rules lower each class.

    Rules apply only between matching classes. A rule of 0 removes the less confident class; a class
    in `is_removed` (removed from the region labels) ranks below the others. Any other rule lowers
    the less probable class, more strongly as the other dominates.
    """
    matches = np.flatnonzero(photo_probabilities >= MATCH_THRESHOLD)
    rules = consistency[np.ix_(matches, matches)]
    factors = np.ones(len(photo_probabilities), np.float32)
    if (rules < 1).any():
        confidence = (
            np.where(photo_probabilities == 1, 1, photo_probabilities - is_removed)[matches]
            - matches / 2**30
        )
        related = (hierarchy.subsumes | hierarchy.subsumes.T)[np.ix_(matches, matches)]
        pair_factors = np.where(
            rules > 0,
            rules ** compute_dominance(photo_probabilities[matches]),
            confidence[:, None] > confidence,
        )
        min_factors = np.where(related, 1, pair_factors).min(axis=1)
        factors = np.where(hierarchy.subsumes[matches], min_factors[:, None], 1).min(axis=0)
    return factors


def pack_contents(probabilities: Floats, photo: RegionBatch, class_ids: Integers) -> Records:
    """Return CONTENTS_DTYPE records for the (classes, rows) `probabilities`."""
    kept, distinct = select_instances(probabilities, photo)
    # Faster than np.nonzero.
    class_indices, rows = np.divmod(np.flatnonzero(kept > 0), kept.shape[1])
    # Round up, so that a small probability stays nonzero and a match stays a match.
    values = np.ceil(kept[class_indices, rows] * PROBABILITY_SCALE)
    contents = np.empty(len(rows), CONTENTS_DTYPE)
    contents["class_id"], contents["row"], contents["probability"] = (
        class_ids[class_indices],
        rows,
        values,
    )
    contents["distinct"] = distinct[class_indices, rows]
    return contents[np.lexsort((-values, contents["class_id"]))]


def label_objects(
    contents: Records, photo: RegionBatch, class_ids: Integers, hierarchy: ClassHierarchy
) -> Records:
    """Return a LABELS_DTYPE record per object: its most probable, most specific matching class."""
    labels = np.zeros(len(photo.regions), LABELS_DTYPE)
    matches = contents[
        photo.is_object[contents["row"]]
        & (contents["probability"] >= MATCH_THRESHOLD * PROBABILITY_SCALE)
    ]
    indices = np.searchsorted(class_ids, matches["class_id"])
    same_row = (matches["row"][:, None] == matches["row"]) & ~np.eye(len(matches), dtype=bool)
    matches = matches[~(same_row & hierarchy.subsumes[np.ix_(indices, indices)]).any(axis=1)]
    for class_id, row, probability, _ in np.sort(matches, order="probability").tolist():
        label = labels[row]
        label["class_id"][0], label["probability"][0], label["prior"][0] = (
            class_id,
            probability,
            probability,
        )
        label["kept"] = 1
    return labels[photo.is_object]


def iter_class_scores(
    contents: Records, min_probability: float
) -> Iterator[tuple[int, float, int]]:
    """Yield (class id, probability, instance count) for classes of at least `min_probability`."""
    selected = contents[contents["probability"] >= min_probability * PROBABILITY_SCALE]
    class_ids, first_indices = np.unique(selected["class_id"], return_index=True)
    is_counted = selected["distinct"] & (
        selected["probability"] >= MATCH_THRESHOLD * PROBABILITY_SCALE
    )
    counts = np.add.reduceat(is_counted, first_indices, dtype=int)
    scores = selected["probability"][first_indices] / PROBABILITY_SCALE
    return zip(class_ids.tolist(), scores.tolist(), counts.tolist(), strict=True)
