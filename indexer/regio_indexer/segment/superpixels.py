"""SLIC superpixels (Achanta et al., 2012): small connected cells of uniform colour."""

import math

import numba
import numpy as np

from regio_indexer.arrays import Floats, Integers

COMPACTNESS = 12.0  # the Lab distance equivalent to a spatial distance of one cell width
ITERATIONS = 3


def compute_superpixels(lab: Floats, target_count: int) -> Integers:
    """Label (height, width, 3) `lab` with about `target_count` 4-connected cells, from 0."""
    height, width = lab.shape[:2]
    step = max(math.sqrt(height * width / target_count), 1)
    rows, columns = max(round(height / step), 1), max(round(width / step), 1)
    clusters = _cluster_pixels(lab, rows, columns, np.float32((COMPACTNESS / step) ** 2))
    cells: Integers = _enforce_connectivity(clusters, lab, int(step * step / 4))
    return cells


@numba.njit(cache=True, nogil=True, fastmath=True)
def _cluster_pixels(
    lab: Floats, row_count: int, column_count: int, spatial_weight: np.float32
) -> Integers:
    """Run k-means on colour and position, initialised on a grid, with a local search window."""
    height, width = lab.shape[:2]
    clusters = np.empty((height, width), np.int32)
    for y in range(height):
        for x in range(width):
            clusters[y, x] = y * row_count // height * column_count + x * column_count // width
    search_radius = max(height // row_count, width // column_count) + 1
    for _ in range(ITERATIONS):
        sums = np.zeros((row_count * column_count, 6), np.float32)
        for y in range(height):
            for x in range(width):
                for channel, value in enumerate((lab[y, x, 0], lab[y, x, 1], lab[y, x, 2])):
                    sums[clusters[y, x], channel] += value
                sums[clusters[y, x], 3] += y
                sums[clusters[y, x], 4] += x
                sums[clusters[y, x], 5] += 1
        min_distances = np.full((height, width), 1e30, np.float32)
        for cluster in np.flatnonzero(sums[:, 5]):
            lightness, a, b, cy, cx, _ = sums[cluster] / sums[cluster, 5]
            for y in range(
                max(int(cy) - search_radius, 0), min(int(cy) + search_radius + 1, height)
            ):
                for x in range(
                    max(int(cx) - search_radius, 0), min(int(cx) + search_radius + 1, width)
                ):
                    distance = (lab[y, x, 0] - lightness) ** 2 + (lab[y, x, 1] - a) ** 2
                    distance += (lab[y, x, 2] - b) ** 2
                    distance += spatial_weight * (
                        (np.float32(y) - cy) ** 2 + (np.float32(x) - cx) ** 2
                    )
                    is_closer = distance < min_distances[y, x]
                    clusters[y, x] = cluster if is_closer else clusters[y, x]
                    min_distances[y, x] = min(distance, min_distances[y, x])
    return clusters


@numba.njit(cache=True, nogil=True)
def _enforce_connectivity(clusters: Integers, lab: Floats, min_area: int) -> Integers:
    """Label the connected components of `clusters`.

    A component under `min_area` pixels is merged into its most similar labelled neighbour.
    """
    height, width = clusters.shape
    cells = np.full((height, width), -1, np.int32)
    component = np.empty((height * width, 2), np.int64)
    cell_count = 0
    for start in range(height * width):
        y, x = divmod(start, width)
        if cells[y, x] >= 0:
            continue
        cells[y, x], component[0, 0], component[0, 1] = cell_count, y, x
        head, size, neighbour, min_distance = 0, 1, -1, np.inf
        while head < size:
            y, x = component[head, 0], component[head, 1]
            head += 1
            for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                if not (0 <= v < height and 0 <= u < width):
                    continue
                if cells[v, u] < 0 and clusters[v, u] == clusters[y, x]:
                    cells[v, u], component[size, 0], component[size, 1] = cell_count, v, u
                    size += 1
                elif 0 <= cells[v, u] < cell_count:
                    distance = 0.0
                    for channel in range(3):
                        distance += abs(lab[v, u, channel] - lab[y, x, channel])
                    if distance < min_distance:
                        neighbour, min_distance = cells[v, u], distance
        if size < min_area and neighbour >= 0:
            for index in range(size):
                cells[component[index, 0], component[index, 1]] = neighbour
        else:
            cell_count += 1
    return cells
