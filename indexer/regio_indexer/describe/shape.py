"""Position and shape features of regions: bounding boxes, moments and Fourier descriptors."""

from dataclasses import dataclass

import numba
import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats, Integers
from regio_indexer.segment.pyramid import Pyramid

RAY_COUNT = 32
HARMONICS = (2, 3, 4, 5)  # oblong, triangular, square, five-pointed
CELL_VARIANCE = 1 / 12  # a cell is a unit square, not a point


@dataclass(frozen=True)
class ShapeFeatures:
    """One row per region. Lengths are fractions of the photo's width and height."""

    cell_counts: Floats
    boxes: Floats  # x0, y0, x1, y1
    centroids: Floats  # the centroid's x and y
    stds: Floats  # the standard deviations of x and y
    correlations: Floats  # the correlation of x with y
    fourier: Floats  # 0 to 1 for each of HARMONICS; invariant to translation, scale and rotation


def measure_shapes(pyramid: Pyramid, aspect_ratio: float) -> ShapeFeatures:
    """`aspect_ratio` is the photo's width / height, which may differ from the leaf grid's."""
    members = pyramid.members
    height, width = pyramid.leaves.shape
    size = np.array([width, height])
    sums, leaf_boxes = _compute_leaf_moments(pyramid.leaves, members.shape[1])
    totals = members @ sums
    cell_counts, means = totals[:, 0], totals[:, 1:] / totals[:, :1]
    stds = np.sqrt(means[:, 2:4] - means[:, :2] ** 2 + CELL_VARIANCE)
    correlations = (means[:, 4] - means[:, 0] * means[:, 1]) / stds.prod(axis=1)
    centroids = means[:, :2] + 0.5
    low = np.where(members[..., None], leaf_boxes[:, :2], size).min(axis=1)
    high = np.where(members[..., None], leaf_boxes[:, 2:], 0).max(axis=1)
    boxes = np.hstack([low, high])
    radii = _compute_radial_signatures(
        pyramid.leaves, members, centroids, boxes, aspect_ratio * height / width
    )
    spectrum = np.abs(np.fft.rfft(radii))
    fourier = spectrum[:, HARMONICS] / np.maximum(spectrum[:, :1], 1e-9)
    return ShapeFeatures(
        cell_counts, boxes / np.tile(size, 2), centroids / size, stds / size, correlations, fourier
    )


@numba.njit(cache=True, nogil=True)
def _compute_leaf_moments(leaves: Bytes, leaf_count: int) -> tuple[Floats, Integers]:
    """Return each leaf's sums of 1, x, y, xx, yy and xy, and its box. Accumulates by runs."""
    height, width = leaves.shape
    sums, boxes = np.zeros((leaf_count, 6)), np.zeros((leaf_count, 4), np.int64)
    boxes[:, 0], boxes[:, 1] = width, height
    for y in range(height):
        start = 0
        for stop in range(1, width + 1):
            leaf = leaves[y, start]
            if stop < width and leaves[y, stop] == leaf:
                continue
            run_length, x = float(stop - start), (start + stop - 1) / 2
            means = (
                1.0,
                x,
                float(y),
                x * x + (run_length * run_length - 1) / 12,
                float(y * y),
                x * y,
            )
            for moment, mean in enumerate(means):
                sums[leaf, moment] += run_length * mean
            boxes[leaf, 0], boxes[leaf, 1] = min(boxes[leaf, 0], start), min(boxes[leaf, 1], y)
            boxes[leaf, 2], boxes[leaf, 3] = max(boxes[leaf, 2], stop), y + 1
            start = stop
    return sums, boxes


@numba.njit(cache=True, nogil=True)
def _compute_radial_signatures(
    leaves: Bytes, members: Bools, centroids: Floats, boxes: Integers, cell_aspect: float
) -> Floats:
    """Return the centroid distance signature: each region's maximum radius along each ray.

    Unlike a traced contour, it is defined for regions with holes or several components.
    `cell_aspect` is a cell's width / height.
    """
    radii = np.zeros((len(members), RAY_COUNT))
    for ray in range(RAY_COUNT):
        angle = 2 * np.pi * ray / RAY_COUNT
        dx, dy = np.cos(angle) / cell_aspect, np.sin(angle)
        for region in range(len(members)):
            x0, y0, x1, y1 = boxes[region]
            step = max((x1 - x0) * cell_aspect, y1 - y0) / 64
            x, y, radius = centroids[region, 0], centroids[region, 1], 0.0
            while x0 <= x < x1 and y0 <= y < y1:
                if members[region, leaves[int(y), int(x)]]:
                    radii[region, ray] = radius + step / 2
                x, y, radius = x + dx * step, y + dy * step, radius + step
    return radii
