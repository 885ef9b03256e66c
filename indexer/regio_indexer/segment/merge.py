"""Reduce oversegmentation: JSEG's merge of adjacent regions, and the thesis's of nearby ones."""

import numba
import numpy as np
from scipy import ndimage

from regio_indexer.arrays import Bytes, Floats, Integers, Pixels
from regio_indexer.describe.pooling import compute_region_means

# Tuned on BSDS500's validation photos, biased towards more regions than annotators, for the ACPV.
MAX_MERGE_COST = 1.2
SIZE_EXPONENT = 0.25

BETA_FACTOR = 10  # 3.1: beta is this times the square root of the photo's area
# 3.2: standard deviations of the regions' colours that select delta.
LOW_COLOUR_STD, HIGH_COLOUR_STD = 0.0654, 0.083
LOW_DELTA, DEFAULT_DELTA, HIGH_DELTA = 1e-4 / 3, 1e-3, 1e-2  # 3.2: delta
THESIS_AREA = 384 * 256  # pixels in the thesis's photos


def merge_by_histogram(
    regions: Integers, class_map: Bytes, gradient: Floats, max_regions: int
) -> Integers:
    """Merge adjacent regions greedily, the pair with the lowest cost first.

    Stops when that cost exceeds MAX_MERGE_COST and at most `max_regions` remain. The cost is the
    Hellinger distance of the class histograms, times the mean `gradient` along the border, times a
    factor that favours small regions.
    """
    region_count, class_count = int(regions.max()) + 1, int(class_map.max()) + 1
    counts = np.bincount(
        (regions * class_count + class_map).ravel(), minlength=region_count * class_count
    )
    histograms = counts.reshape(region_count, class_count) / regions.size
    groups = _agglomerate_regions(
        histograms, *_measure_borders(regions, gradient, region_count), max_regions, MAX_MERGE_COST
    )
    return _renumber_groups(groups)[regions]


@numba.njit(cache=True, nogil=True)
def _measure_borders(
    regions: Integers, gradient: Floats, region_count: int
) -> tuple[Floats, Floats]:
    """Return two (regions, regions) matrices: border lengths, and sums of `gradient` on borders."""
    height, width = regions.shape
    lengths, strengths = (
        np.zeros((region_count, region_count)),
        np.zeros((region_count, region_count)),
    )
    for y, x in np.ndindex(regions.shape):
        for v, u in ((y, min(x + 1, width - 1)), (min(y + 1, height - 1), x)):
            a, b = regions[y, x], regions[v, u]
            if a != b:
                lengths[a, b] += 1
                strengths[a, b] += (gradient[y, x] + gradient[v, u]) / 2
    return lengths + lengths.T, strengths + strengths.T


@numba.njit(cache=True, nogil=True)
def _agglomerate_regions(
    histograms: Floats, lengths: Floats, strengths: Floats, max_regions: int, max_cost: float
) -> Integers:
    region_count = len(histograms)
    groups, costs = np.arange(region_count), np.full((region_count, region_count), np.inf)
    for region in range(region_count):
        _update_merge_costs(costs, region, histograms, lengths[region], strengths[region])
    min_costs = np.array([row.min() for row in costs])
    for remaining in range(region_count, 1, -1):
        target = int(min_costs.argmin())
        source = int(costs[target].argmin())
        if min_costs[target] > max_cost and remaining <= max_regions:
            break
        groups[groups == source] = target
        histograms[target] += histograms[source]
        _merge_borders(lengths, target, source)
        _merge_borders(strengths, target, source)
        costs[source], costs[:, source] = np.inf, np.inf
        _update_merge_costs(costs, target, histograms, lengths[target], strengths[target])
        for region in range(region_count):
            if region in (target, source) or lengths[target, region]:
                min_costs[region] = costs[region].min()
    return groups


@numba.njit(cache=True, nogil=True)
def _merge_borders(borders: Floats, target: int, source: int) -> None:
    for other in range(len(borders)):
        merged = 0 if other in (target, source) else borders[target, other] + borders[source, other]
        borders[target, other] = borders[other, target] = merged
        borders[source, other] = borders[other, source] = 0


@numba.njit(cache=True, nogil=True)
def _update_merge_costs(
    costs: Floats, a: int, histograms: Floats, lengths: Floats, strengths: Floats
) -> None:
    """Set the cost of merging region `a` with each of its neighbours."""
    for b in np.flatnonzero(lengths):
        area_a, area_b = histograms[a].sum(), histograms[b].sum()
        overlap = np.sqrt(histograms[a] * histograms[b] / (area_a * area_b)).sum()
        size_factor = (area_a * area_b / (area_a + area_b)) ** SIZE_EXPONENT
        costs[a, b] = costs[b, a] = (
            np.sqrt(max(1 - overlap, 0)) * strengths[b] / lengths[b] * size_factor
        )


def merge_nearby_regions(regions: Integers, pixels: Pixels) -> Integers:
    """Merge regions, adjacent or not, whose box centres (3.1) and mean colours (3.2) are close."""
    boxes = ndimage.find_objects(regions + 1)
    centres = np.array([[(side.start + side.stop) / 2 for side in box] for box in boxes])
    # Beta scales with the photo's side, not its area, so 3.1 is evaluated at THESIS_AREA.
    centres *= np.sqrt(THESIS_AREA / regions.size)
    colours = compute_region_means(
        pixels.astype(np.float32) / 255, regions, np.eye(len(boxes), dtype=bool)
    )
    colour_std = colours.std(axis=0).mean()
    delta = (
        LOW_DELTA
        if colour_std < LOW_COLOUR_STD
        else HIGH_DELTA
        if colour_std > HIGH_COLOUR_STD
        else DEFAULT_DELTA
    )
    near = _compute_squared_distances(centres) <= BETA_FACTOR * np.sqrt(THESIS_AREA)
    groups = np.arange(len(boxes))
    for a, b in np.argwhere(np.triu(near & (_compute_squared_distances(colours) <= delta), 1)):
        groups[groups == groups[b]] = groups[a]
    return _renumber_groups(groups)[regions]


def _compute_squared_distances(points: Floats) -> Floats:
    squared_distances: Floats = ((points[:, None] - points) ** 2).sum(axis=2)
    return squared_distances


def _renumber_groups(groups: Integers) -> Integers:
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)
