"""Learning consistency rules from class co-occurrence."""

from collections.abc import Collection, Sequence

import numpy as np

from regio_indexer.arrays import Floats

# Stronger rules did no better on held-out training photos of MSRC and Wang.
MIN_CONSISTENCY = 1 / 3

# For rules that cannot be validated on held-out photos:
MIN_EXPECTED_COOCCURRENCES = 3.0  # under independence; with fewer, observing none is weak evidence
MAX_COOCCURRENCE_RATIO = 0.25  # a pair with a higher observed / expected ratio gets no rule

ClassPair = tuple[int, int]


def estimate_consistency(presence: Floats) -> Floats:
    """Return (classes, classes) consistencies from the binary (photos, classes) `presence`.

    Each is (observed + 1) / (expected + 1) co-occurrences, clipped to [MIN_CONSISTENCY, 1].
    """
    observed, expected = _count_cooccurrences(presence)
    return np.clip((observed + 1) / (expected + 1), MIN_CONSISTENCY, 1).round(3)


def learn_rules(
    classes_by_photo: Sequence[Collection[int]], pairs: Collection[ClassPair] | None = None
) -> dict[ClassPair, float]:
    """Return the consistency of `pairs` (lower id first), or by default of all that clearly
    co-occur less often than expected."""
    classes = sorted({class_id for photo in classes_by_photo for class_id in photo})
    column = {class_id: index for index, class_id in enumerate(classes)}
    presence = np.zeros((len(classes_by_photo), len(classes)), np.float32)
    for row, photo in enumerate(classes_by_photo):
        presence[row, [column[class_id] for class_id in photo]] = 1
    values, (observed, expected) = estimate_consistency(presence), _count_cooccurrences(presence)
    has_rule = (
        (expected >= MIN_EXPECTED_COOCCURRENCES) & (observed < MAX_COOCCURRENCE_RATIO * expected)
        if pairs is None
        else values < 1
    )
    rules = {(classes[a], classes[b]): values[a, b] for a, b in np.argwhere(np.triu(has_rule, 1))}
    return {
        pair: round(float(value), 3)
        for pair, value in rules.items()
        if pairs is None or pair in pairs
    }


def _count_cooccurrences(presence: Floats) -> tuple[Floats, Floats]:
    """Return the observed co-occurrence counts, and those expected under independence."""
    observed = presence.T @ presence
    return observed, np.outer(observed.diagonal(), observed.diagonal()) / max(len(presence), 1)
