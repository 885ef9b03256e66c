"""Colour quantisation, for JSEG's colour classes and MPEG-7's dominant colours."""

import numba
import numpy as np

from regio_indexer.arrays import Bytes, Floats

LLOYD_ITERATIONS = 4


@numba.njit(cache=True, nogil=True)
def fit_palette(
    colours: Floats, weights: Floats, max_colours: int, min_distance: float
) -> tuple[Floats, Floats]:
    """Run weighted k-means on (n, 3) `colours`, then merge centres closer than `min_distance`.

    Returns at most `max_colours` centres and their fractions of the total weight, largest first.
    Initialisation is deterministic: it repeatedly splits the cluster with the largest scatter.
    """
    assignments = np.zeros(len(colours), np.uint8)
    for cluster_count in range(1, max_colours):
        _, centres, scatter = _summarise_clusters(colours, weights, assignments, cluster_count)
        widest, axis = divmod(scatter.argmax(), 3)
        for index in range(len(colours)):
            if assignments[index] == widest and colours[index, axis] > centres[widest, axis]:
                assignments[index] = cluster_count
    cluster_weights, centres, _ = _summarise_clusters(colours, weights, assignments, max_colours)
    for _iteration in range(LLOYD_ITERATIONS):
        cluster_weights, centres, _ = _summarise_clusters(
            colours, weights, assign_clusters(colours, centres[cluster_weights > 0]), max_colours
        )
    _merge_close_centres(centres, cluster_weights, min_distance)
    order = np.argsort(-cluster_weights, kind="mergesort")[: (cluster_weights > 0).sum()]
    return centres[order], cluster_weights[order] / cluster_weights.sum()


@numba.njit(cache=True, nogil=True)
def assign_clusters(colours: Floats, centres: Floats) -> Bytes:
    """Return the index of each colour's nearest centre."""
    assignments = np.zeros(len(colours), np.uint8)
    for index in range(len(colours)):
        min_squared_distance, nearest = np.inf, 0
        for centre in range(len(centres)):
            squared_distance = _compute_squared_distance(colours, index, centres, centre)
            if squared_distance < min_squared_distance:
                min_squared_distance, nearest = squared_distance, centre
        assignments[index] = nearest
    return assignments


@numba.njit(cache=True, nogil=True, inline="always")
def _compute_squared_distance(points_a: Floats, a: int, points_b: Floats, b: int) -> float:
    squared_distance: float = (
        (points_a[a, 0] - points_b[b, 0]) ** 2
        + (points_a[a, 1] - points_b[b, 1]) ** 2
        + (points_a[a, 2] - points_b[b, 2]) ** 2
    )
    return squared_distance


@numba.njit(cache=True, nogil=True)
def _summarise_clusters(
    colours: Floats, weights: Floats, assignments: Bytes, cluster_count: int
) -> tuple[Floats, Floats, Floats]:
    """Return each cluster's weight, centre, and weighted scatter along each axis."""
    cluster_weights, sums, squares = (
        np.zeros(cluster_count),
        np.zeros((cluster_count, 3)),
        np.zeros((cluster_count, 3)),
    )
    for index in range(len(colours)):
        cluster, weight = assignments[index], np.float64(weights[index])
        cluster_weights[cluster] += weight
        for axis in range(3):
            sums[cluster, axis] += weight * colours[index, axis]
            squares[cluster, axis] += weight * colours[index, axis] * colours[index, axis]
    for cluster in range(cluster_count):
        for axis in range(3):
            if cluster_weights[cluster] > 0:
                squares[cluster, axis] -= sums[cluster, axis] ** 2 / cluster_weights[cluster]
                sums[cluster, axis] /= cluster_weights[cluster]
    return cluster_weights, sums, squares


@numba.njit(cache=True, nogil=True)
def _merge_close_centres(centres: Floats, weights: Floats, min_distance: float) -> None:
    while True:
        min_squared, target, source = min_distance**2, 0, 0
        for a in range(len(weights)):
            for b in range(a + 1, len(weights)):
                squared = _compute_squared_distance(centres, a, centres, b)
                if weights[a] > 0 and weights[b] > 0 and squared < min_squared:
                    min_squared, target, source = squared, a, b
        if target == source:
            return
        weights[target] += weights[source]
        for axis in range(3):
            offset = centres[source, axis] - centres[target, axis]
            centres[target, axis] += offset * weights[source] / weights[target]
        weights[source] = 0
