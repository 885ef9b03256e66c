"""Training on masks: a softmax regression initialised with the class names' zero-shot weights."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from regio_indexer.arrays import Floats, Integers
from regio_indexer.classify.linear import (
    compute_no_class_logits,
    extract_features,
    pad_context_weights,
)
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.profiles.base import RegionExample
from regio_indexer.siglip.space import compute_logits

# Tuned by cross-validation on MSRC's training photos.
L2_PENALTY = 2e-5  # on the residual that is added to the text weights
UNLABELLED_WEIGHT = 0.1  # the weight of an unlabelled pixel as a "no class" example
MAX_ITERATIONS = 50

MIN_CLASS_FRACTION = 0.5  # a class is trained if it covers at least this fraction of some region
MAX_ROWS = 30_000  # regions; keeps memory under 200 MB


def train_region_models(
    text_weights: Floats, examples: Sequence[RegionExample]
) -> list[bytes | None]:
    """Return each class's serialised weights for `linear.build_classifier`, or None if untrained.

    `text_weights` are the linear weights of the class names.
    """
    if not examples:
        return [None] * len(text_weights)
    is_trainable = (
        np.max([example.class_fractions.max(axis=0) for example in examples], axis=0)
        >= MIN_CLASS_FRACTION
    )
    inputs, no_class_logits, targets = _build_training_arrays(examples)
    weights = pad_context_weights(text_weights)
    offsets = np.column_stack([compute_logits(inputs, weights), no_class_logits])
    # With centred inputs and no bias, training cannot raise a class uniformly on all regions,
    # which would penalise classes that were not trained with it.
    mean = inputs.mean(axis=0)
    inputs -= mean
    residual = _fit_softmax_regression(inputs, offsets, targets, np.flatnonzero(is_trainable))
    weights[is_trainable] += np.column_stack([residual, -residual @ mean])
    return [
        row.astype("<f4").tobytes() if trained else None
        for row, trained in zip(weights, is_trainable, strict=True)
    ]


def _build_training_arrays(examples: Sequence[RegionExample]) -> tuple[Floats, Floats, Floats]:
    """Return the regions' features, no-class logits, and weighted targets ("no class" last)."""
    sample_rate = min(MAX_ROWS / sum(len(example.class_fractions) for example in examples), 1)
    rng = np.random.default_rng(0)
    inputs, no_class_logits, targets = [], [], []
    for example in examples:
        rows = rng.random(len(example.class_fractions)) < sample_rate
        unlabelled = UNLABELLED_WEIGHT * np.maximum(1 - example.class_fractions.sum(axis=1), 0)
        weights = np.sqrt((example.photo.regions["area"] + 1.0) / COORDINATE_SCALE)
        inputs.append(extract_features(example.photo)[rows])
        no_class_logits.append(
            compute_no_class_logits(example.photo, example.class_fractions.shape[1])[rows]
        )
        targets.append(
            (np.column_stack([example.class_fractions, unlabelled]) * weights[:, None])[rows]
        )
    weighted = np.concatenate(targets, dtype=np.float32)
    return np.concatenate(inputs), np.concatenate(no_class_logits), weighted / weighted.sum()


def _fit_softmax_regression(
    inputs: Floats, offsets: Floats, targets: Floats, trainable_classes: Integers
) -> Floats:
    """Return (trainable classes, features) weights that, on top of `offsets`, fit `targets`."""
    from scipy.optimize import minimize  # slow to import, and only training needs it

    weights = targets.sum(axis=1, keepdims=True)

    def compute_loss(flat_weights: Floats) -> tuple[float, Floats]:
        residual = flat_weights.reshape(len(trainable_classes), inputs.shape[1]).astype(np.float32)
        scores = offsets.copy()
        scores[:, trainable_classes] += inputs @ residual.T
        log_probabilities = log_softmax(scores, axis=1)
        errors = (np.exp(log_probabilities) * weights - targets)[:, trainable_classes]
        loss = (
            -np.sum(targets * log_probabilities, dtype=np.float64) / L2_PENALTY
            + flat_weights @ flat_weights / 2
        )
        return float(loss), (errors.T @ inputs).ravel() / L2_PENALTY + flat_weights

    start = np.zeros(len(trainable_classes) * inputs.shape[1])
    result = minimize(
        compute_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS}
    )
    return np.asarray(result.x.reshape(len(trainable_classes), inputs.shape[1]))
