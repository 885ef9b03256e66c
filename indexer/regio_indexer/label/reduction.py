"""The thesis's label reduction (3.2.3), with mutual region consistency.

Class indices start at 1 here, and 0 means no class.
"""

import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers, Records

CANDIDATE_COUNT = 3  # 3.2.3: the best three classes are considered
EPSILON = 0.005  # 3.2.3: a second label must be this close to the first
MAX_LABELS = 2  # 3.2.3
MIN_DENIED_PROBABILITY = 0.1  # a correction denies any other class of at least this probability
PROBABILITY_SCALE = 65535  # probabilities are stored as multiples of 1 / PROBABILITY_SCALE
UNCORRECTED = -1

LABELS_DTYPE = np.dtype(  # regio_store.candidate_records unpacks the same layout
    [
        ("class_id", "<u2", CANDIDATE_COUNT),  # best first
        ("probability", "<u2", CANDIDATE_COUNT),  # after rules and corrections
        ("prior", "<u2", CANDIDATE_COUNT),  # before them
        ("against", "<u2", CANDIDATE_COUNT),  # the class whose rule lowered it
        ("dropped", "?", CANDIDATE_COUNT),  # it would be a label but for a rule or a correction
        ("kept", "u1"),  # the number of leading candidates that are the region's labels
        ("corrected", "?"),
    ]
)


def reduce_labels(
    probabilities: Floats,
    areas: Floats,
    consistency: Floats | None,
    corrected_classes: Integers | None = None,
    denied: Bools | None = None,
) -> Records:
    """Return a LABELS_DTYPE record per row of (regions, classes) `probabilities`.

    The result does not depend on the row order. `areas` come from `compute_partition_areas`.
    `consistency` is symmetric, with a row and column of ones for "no class", or None if there are
    no rules. `corrected_classes` gives each region's manually assigned class, or UNCORRECTED, and
    `denied` (regions, classes + 1) marks the classes that corrections exclude for it.
    """
    region_count, class_count = probabilities.shape
    rows = np.arange(region_count)[:, None]
    no_class = np.maximum(1 - probabilities.sum(axis=1, keepdims=True), 0)
    padded = np.zeros((region_count, max(class_count + 1, CANDIDATE_COUNT)), np.float32)
    padded[:, 1 : class_count + 1] = probabilities
    corrected_classes = (
        np.full(region_count, UNCORRECTED) if corrected_classes is None else corrected_classes
    )
    is_corrected = (corrected_classes != UNCORRECTED)[:, None]

    candidates = _select_top_classes(padded, corrected_classes)
    prior = np.round(padded[rows, candidates] * PROBABILITY_SCALE)
    is_confirmed = is_corrected & (candidates == corrected_classes[:, None]) & (candidates > 0)
    candidates = np.where((prior > 0) | is_confirmed, candidates, 0)
    scores = np.where(is_corrected, is_confirmed * PROBABILITY_SCALE, prior)
    if denied is not None:
        scores = np.where(denied[rows, candidates] & ~is_corrected, 0, scores)
    against = np.zeros_like(candidates)
    if consistency is not None:
        factors, against = _compute_rule_factors(
            candidates, scores, areas, is_confirmed, consistency
        )
        scores = np.round(scores * factors)

    order = rows, np.argsort(-scores, axis=1, kind="stable")
    kept = _select_labels(scores, np.where(is_corrected, 0, no_class))
    was_label = _select_labels(prior, no_class) | (
        is_corrected & (prior >= MIN_DENIED_PROBABILITY * PROBABILITY_SCALE)
    )
    labels = np.zeros(region_count, LABELS_DTYPE)
    labels["class_id"], labels["against"] = candidates[order], against[order]
    labels["probability"], labels["prior"] = scores[order], prior[order]
    labels["dropped"] = (was_label & ~kept)[order]
    labels["kept"], labels["corrected"] = kept.sum(axis=1), is_corrected[:, 0]
    return labels


def compute_partition_areas(regions: Records) -> Floats:
    """Return a positive area for each region of the partition level, and 0 for the others."""
    areas: Floats = (regions["area"] + 1.0) * regions["counted"]
    return areas


def compute_dominance(class_weights: Floats) -> Floats:
    """Return (classes, classes) relative margins, 0 to 1, of the column's class over the row's."""
    margins = np.maximum(class_weights - class_weights[:, None], 0)
    return np.divide(margins, class_weights, out=np.zeros(margins.shape), where=margins > 0)


def compute_label_mask(labels: Records) -> Bools:
    """Return the (regions, CANDIDATE_COUNT) mask of the kept candidates."""
    return np.arange(CANDIDATE_COUNT) < labels["kept"][:, None]


def _select_top_classes(probabilities: Floats, corrected_classes: Integers) -> Integers:
    remaining, rows = probabilities.copy(), np.arange(len(probabilities))
    remaining[corrected_classes > 0, corrected_classes[corrected_classes > 0]] = np.inf
    candidates = np.empty((len(remaining), CANDIDATE_COUNT), np.intp)
    for rank in range(CANDIDATE_COUNT):
        candidates[:, rank] = remaining.argmax(axis=1)
        remaining[rows, candidates[:, rank]] = -1
    return candidates


def _compute_rule_factors(
    class_indices: Integers, scores: Floats, areas: Floats, is_confirmed: Bools, consistency: Floats
) -> tuple[Floats, Integers]:
    """Return the factor by which rules lower each candidate, and the class whose rule does so.

    Of two classes in the photo, a rule of 0 removes the less confident. Any other rule lowers the
    one with less area, more strongly as the other dominates. So two classes never remove each
    other.
    """
    classes, inverse = np.unique(class_indices, return_inverse=True)
    inverse = inverse.reshape(class_indices.shape)
    class_weights = np.bincount(inverse.ravel(), (scores * areas[:, None]).ravel()).astype(float)
    confidence = np.zeros(len(classes))
    np.maximum.at(confidence, inverse, scores + is_confirmed)
    confidence -= classes / 65536  # ties go to the older class
    is_manual = np.isin(classes, class_indices[is_confirmed])

    rules = consistency[np.ix_(classes, classes)]
    powers = np.where(is_manual[:, None] == is_manual, compute_dominance(class_weights), is_manual)
    is_outranked = (confidence > confidence[:, None]) & (confidence > 0)
    factors = np.where(rules > 0, rules**powers, ~is_outranked)
    factor = np.where(is_confirmed | (scores == 0), 1, factors.min(axis=1)[inverse])
    return factor, np.where(factor < 1, classes[factors.argmin(axis=1)][inverse], 0)


def _select_labels(scores: Floats, no_class_probability: Floats) -> Bools:
    best = scores.max(axis=1, keepdims=True)
    ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
    is_close = (scores > 0) & (scores >= best - EPSILON * PROBABILITY_SCALE) & (ranks < MAX_LABELS)
    kept: Bools = is_close & (best >= np.floor(no_class_probability * PROBABILITY_SCALE))
    return kept
