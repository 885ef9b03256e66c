"""One Gaussian mixture for each class (thesis, section 3.2.1), fitted to weighted examples.

A class has few examples relative to the feature dimension, so every covariance is shrunk towards
the covariance pooled over all classes. The fitted components include the shrinkage, so a mixture is
self-contained and comparable with mixtures from another training run.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from regio_indexer.arrays import Floats, Integers, Records

# Tuned on MSRC v2, training on each half and testing on the other.
SHRINKAGE = 0.6  # the weight of the pooled covariance in a component's covariance
MIN_VARIANCE = 0.02  # added to the pooled covariance; features are scaled to vary by about 1

MAX_COMPONENTS = 8
FOLD_COUNT = 3
EM_ITERATIONS = 5


def make_component_dtype(dimension: int) -> np.dtype[np.void]:
    """A mixture is an array of these. `root @ root.T` is the inverse of the covariance."""
    return np.dtype(
        [("weight", "<f4"), ("mean", "<f4", dimension), ("root", "<f4", (dimension, dimension))]
    )


def fit_class_mixtures(
    features: Floats, weights: Floats, photo_indices: Integers
) -> list[Records | None]:
    """Return a mixture for each column of the (examples, classes) `weights`; None if all are 0.

    A mixture's component weights sum to its class's total weight, so they encode the prior.
    `photo_indices` (examples,) gives each example's photo.
    """
    scatter = np.zeros((features.shape[1],) * 2)
    for column in weights.T[weights.any(axis=0)]:
        scatter += column.sum() * _fit_gaussian(features, column)[1]
    pooled = scatter / (weights.sum() or 1) + MIN_VARIANCE * np.eye(len(scatter))
    mixtures: list[Records | None] = []
    for column in weights.T:
        mask = column > 0
        examples = features[mask], column[mask], pooled
        mixtures.append(
            fit_mixture(*examples, select_component_count(*examples, photo_indices[mask]))
            if mask.any()
            else None
        )
    return mixtures


def select_component_count(
    features: Floats, weights: Floats, pooled_covariance: Floats, photo_indices: Integers
) -> int:
    """Return the component count after which the cross-validated likelihood stops increasing.

    Whole photos are held out, because the regions of one photo overlap and are correlated.
    """
    folds = np.unique(photo_indices, return_inverse=True)[1] % FOLD_COUNT
    if folds.max() < FOLD_COUNT - 1:
        return 1
    best_likelihood = -np.inf
    for component_count in range(1, MAX_COMPONENTS + 1):
        likelihood = 0.0
        for held_out in folds == np.arange(FOLD_COUNT)[:, None]:
            mixture = fit_mixture(
                features[~held_out], weights[~held_out], pooled_covariance, component_count
            )
            likelihood += (
                logsumexp(compute_log_densities(mixture, features[held_out]), axis=0)
                @ weights[held_out]
            )
        if likelihood <= best_likelihood:
            return component_count - 1
        best_likelihood = likelihood
    return MAX_COMPONENTS


def fit_mixture(
    features: Floats, weights: Floats, pooled_covariance: Floats, component_count: int
) -> Records:
    """Fit at most `component_count` components by EM, initialised by splitting clusters."""
    whitened = features @ _compute_precision_cholesky(pooled_covariance)
    responsibilities = weights[None]
    for _ in range(component_count - 1):
        responsibilities = _split_widest_cluster(whitened, responsibilities)
    mixture = _run_m_step(features, responsibilities, pooled_covariance)
    for _ in range(EM_ITERATIONS if component_count > 1 else 0):
        responsibilities = softmax(compute_log_densities(mixture, features), axis=0) * weights
        mixture = _run_m_step(features, responsibilities, pooled_covariance)
    return mixture


def compute_log_densities(components: Records, features: Floats) -> Floats:
    """Return the (components, rows) log of each component's weight times its density (3.3)."""
    roots = components["root"]
    whitened = (features.astype(np.float32) - components["mean"][:, None]) @ roots
    log_normalisers = np.log(np.diagonal(roots, axis1=1, axis2=2) / np.sqrt(2 * np.pi)).sum(axis=1)
    log_densities: Floats = (np.log(components["weight"]) + log_normalisers)[:, None] - (
        whitened**2
    ).sum(axis=2) / 2
    return log_densities


def _run_m_step(features: Floats, responsibilities: Floats, pooled_covariance: Floats) -> Records:
    """Fit a component to each non-negligible row of (components, examples) `responsibilities`."""
    responsibilities = responsibilities[
        responsibilities.sum(axis=1) > 1e-6 * responsibilities.sum()
    ]
    mixture = np.zeros(len(responsibilities), make_component_dtype(len(pooled_covariance)))
    for index, weights in enumerate(responsibilities):
        mean, covariance = _fit_gaussian(features, weights)
        root = _compute_precision_cholesky(
            (1 - SHRINKAGE) * covariance + SHRINKAGE * pooled_covariance
        )
        mixture[index] = weights.sum(), mean, root
    return mixture


def _split_widest_cluster(features: Floats, responsibilities: Floats) -> Floats:
    """Split the cluster with the largest scatter in two, along its principal axis."""
    clusters = [_fit_gaussian(features, weights) for weights in responsibilities]
    widest = np.argmax(
        responsibilities.sum(axis=1) * [np.trace(covariance) for _, covariance in clusters]
    )
    mean, covariance = clusters[widest]
    is_positive_side = (features - mean) @ np.linalg.eigh(covariance)[1][:, -1] > 0
    halves = responsibilities[widest] * [is_positive_side, ~is_positive_side]
    return np.vstack([np.delete(responsibilities, widest, axis=0), halves[halves.any(axis=1)]])


def _fit_gaussian(features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weighted mean (3.4) and covariance (3.5)."""
    fractions = weights / weights.sum()
    mean = fractions @ features
    return mean, (features - mean).T * fractions @ (features - mean)


def _compute_precision_cholesky(covariance: Floats) -> Floats:
    return np.linalg.cholesky(np.linalg.inv(covariance))
