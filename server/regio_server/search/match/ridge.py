"""Fit a direction to a few relevance-marked vectors by ridge regression."""

import numpy as np

from regio_indexer.arrays import Bools, Floats

L2_PENALTY = 3.0  # tuned on COCO, with 20 marks


def fit_direction(vectors: Floats, is_relevant: Bools) -> Floats:
    """Return ridge weights for unit `vectors`, with target 1 where `is_relevant` and 0 elsewhere.

    With one mark the result is parallel to that vector, and with a few it approximates Rocchio's
    rule. With many it is discriminative: components shared with irrelevant vectors are suppressed.
    If none is relevant, all targets are -1.
    """
    targets = is_relevant if is_relevant.any() else np.full(len(is_relevant), -1)
    gram_matrix = vectors @ vectors.T + L2_PENALTY * np.eye(len(vectors))
    return np.asarray(np.linalg.solve(gram_matrix, targets.astype(float)) @ vectors, np.float32)
