"""The thesis's feedback rule for global search."""

import numpy as np

from regio_indexer.arrays import Floats

RANK_WEIGHTS = np.array([7000.0, 3000.0])  # 2.13: of the best result, and of the second best
MIN_DISTANCE = 1e-3  # a feature that matches exactly gets a large weight, not an infinite one


def compute_feedback_weights(distances: Floats) -> Floats:
    """Equation 2.13, scaled to sum to 1. `distances` is (the one or two best results, features)."""
    weights = 1 / (RANK_WEIGHTS[: len(distances)] @ np.maximum(distances, MIN_DISTANCE))
    return np.asarray(weights / weights.sum())
