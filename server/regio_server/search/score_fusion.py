"""Score fusion. All scores are in [0, 1], and a score of 0 stays 0."""

import numpy as np
from scipy.special import expit, logit

from regio_indexer.arrays import Floats
from regio_indexer.label.instances import MATCH_THRESHOLD

PROBABILITY_EPSILON = 1e-9  # keeps logits finite


def conjoin_scores(a: Floats, b: Floats) -> Floats:
    """Return the fuzzy AND of `a` and `b`: a match iff both match, with 1 as the identity.

    If either is below MATCH_THRESHOLD, this is their product. Otherwise the margins above the
    threshold are multiplied, so two marginal matches remain a match, as in a filter or a count.
    """
    margins = (a - MATCH_THRESHOLD) * (b - MATCH_THRESHOLD) / (1 - MATCH_THRESHOLD)
    return np.where(np.minimum(a, b) >= MATCH_THRESHOLD, MATCH_THRESHOLD + margins, a * b)


def blend_logits(a: Floats, b: Floats, weight: float) -> Floats:
    """Average `a` and `b` in logit space, with `weight` for `b` and 1 - `weight` for `a`."""
    first, second = (
        logit(np.clip(scores.astype(float), PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON))
        for scores in (a, b)
    )
    return np.asarray(expit((1 - weight) * first + weight * second) * (a > 0))


def rerank_scores(probabilities: Floats, ranking_scores: Floats) -> Floats:
    """Return scores that match where `probabilities` do, otherwise ordered by `ranking_scores`."""
    scores = MATCH_THRESHOLD * np.clip(
        ranking_scores.astype(float), PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON
    )
    return np.where(
        probabilities >= MATCH_THRESHOLD,
        MATCH_THRESHOLD + scores,
        np.where(probabilities > 0, scores, 0),
    )
