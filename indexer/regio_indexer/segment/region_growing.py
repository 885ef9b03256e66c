"""JSEG's region growing: seeds in the valleys of a J-image, grown through finer J-images."""

from collections.abc import Sequence

import numba
import numpy as np

from regio_indexer.arrays import Floats, Integers

SEED_THRESHOLD_FACTORS = (-0.6, -0.4, -0.2, 0.0, 0.2, 0.4)  # a, in threshold = mean + a * std
FLOOD_LEVELS = 1024
UNASSIGNED = -1  # not yet in any region


def split_regions(regions: Integers, j_images: Sequence[Floats], min_seed_area: int) -> Integers:
    """Split each region at the scale of `j_images[0]`. The remaining J-images are finer."""
    grown = find_seeds(regions, j_images[0], min_seed_area)
    for j in j_images[:-1]:
        _merge_valleys(grown, regions, j)
    _flood_from_seeds(grown, regions, j_images[-1])
    return grown


@numba.njit(cache=True, nogil=True)
def find_seeds(regions: Integers, j: Floats, min_seed_area: int) -> Integers:
    """Label valleys of at least `min_seed_area` pixels, at the threshold that yields the most.

    Each region has its own threshold. A region with fewer than two valleys is a single seed.
    """
    mean, deviation = _compute_mean_and_std(regions, j, len(np.bincount(regions.ravel())))
    max_counts, best_thresholds = np.ones(len(mean), np.int64), np.full(len(mean), np.inf)
    for factor in SEED_THRESHOLD_FACTORS:
        thresholds = mean + factor * deviation
        _, areas, valley_regions = _label_valleys(regions, j, thresholds)
        counts = np.bincount(valley_regions[areas >= min_seed_area], minlength=len(mean))
        best_thresholds, max_counts = (
            np.where(counts > max_counts, thresholds, best_thresholds),
            np.maximum(counts, max_counts),
        )
    valleys, areas, valley_regions = _label_valleys(regions, j, best_thresholds)
    is_seed = (areas >= min_seed_area) | (max_counts[valley_regions] == 1)
    seed_labels = np.where(is_seed, np.cumsum(is_seed) - 1, UNASSIGNED)
    for y, x in np.ndindex(valleys.shape):
        if valleys[y, x] != UNASSIGNED:
            valleys[y, x] = seed_labels[valleys[y, x]]
    return valleys


@numba.njit(cache=True, nogil=True)
def _compute_mean_and_std(regions: Integers, j: Floats, region_count: int) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of `j` in each region."""
    areas, sums, squares = np.zeros(region_count), np.zeros(region_count), np.zeros(region_count)
    for y, x in np.ndindex(regions.shape):
        if regions[y, x] != UNASSIGNED:
            areas[regions[y, x]] += 1
            sums[regions[y, x]] += j[y, x]
            squares[regions[y, x]] += j[y, x] ** 2
    areas = np.maximum(areas, 1)
    return sums / areas, np.sqrt(np.maximum(squares / areas - (sums / areas) ** 2, 0))


@numba.njit(cache=True, nogil=True)
def _label_valleys(
    regions: Integers, j: Floats, thresholds: Floats
) -> tuple[Integers, Integers, Integers]:
    """Label each region's 4-connected components with `j` at most its entry in `thresholds`.

    Returns the label map, and each valley's area and region.
    """
    height, width = regions.shape
    valleys = np.full((height, width), UNASSIGNED, np.int32)
    parents, run_regions = np.empty(j.size, np.int32), np.empty(j.size, np.int32)
    run_count = 0
    for y in range(height):
        run = last_merged = UNASSIGNED
        for x in range(width):
            region = regions[y, x]
            if region == UNASSIGNED or j[y, x] > thresholds[region]:
                run = UNASSIGNED
                continue
            if run == UNASSIGNED or run_regions[run] != region:
                run, last_merged, run_count = run_count, UNASSIGNED, run_count + 1
                parents[run], run_regions[run] = run, region
            valleys[y, x] = run
            above = valleys[y - 1, x] if y else UNASSIGNED
            if above != UNASSIGNED and above != last_merged and run_regions[above] == region:
                a, b, last_merged = _find_root(parents, run), _find_root(parents, above), above
                parents[max(a, b)] = min(a, b)
    # A run's parent has a lower index, so one pass converts parents to valley labels.
    valley_count = 0
    for run in range(run_count):
        if parents[run] == run:
            parents[run], run_regions[valley_count], valley_count = (
                valley_count,
                run_regions[run],
                valley_count + 1,
            )
        else:
            parents[run] = parents[parents[run]]
    areas = np.zeros(valley_count, np.int32)
    for y, x in np.ndindex(valleys.shape):
        if valleys[y, x] != UNASSIGNED:
            valleys[y, x] = parents[valleys[y, x]]
            areas[valleys[y, x]] += 1
    return valleys, areas, run_regions[:valley_count]


@numba.njit(cache=True, nogil=True, inline="always")
def _find_root(parents: Integers, run: int) -> int:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


@numba.njit(cache=True, nogil=True)
def _merge_valleys(grown: Integers, regions: Integers, j: Floats) -> None:
    """Add each unassigned valley of below-average `j` to its adjacent seed, if that is unique."""
    height, width = grown.shape
    unassigned = np.where(grown == UNASSIGNED, regions, np.int32(UNASSIGNED))
    valleys, areas, _ = _label_valleys(
        unassigned, j, _compute_mean_and_std(unassigned, j, regions.max() + 1)[0]
    )
    min_seeds, max_seeds = np.full(len(areas), j.size), np.full(len(areas), UNASSIGNED)
    for y, x in np.ndindex(grown.shape):
        valley = valleys[y, x]
        if valley != UNASSIGNED:
            for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                inside = 0 <= v < height and 0 <= u < width and regions[v, u] == regions[y, x]
                if inside and grown[v, u] != UNASSIGNED:
                    min_seeds[valley] = min(min_seeds[valley], grown[v, u])
                    max_seeds[valley] = max(max_seeds[valley], grown[v, u])
    for y, x in np.ndindex(grown.shape):
        valley = valleys[y, x]
        if valley != UNASSIGNED and min_seeds[valley] == max_seeds[valley]:
            grown[y, x] = min_seeds[valley]


@numba.njit(cache=True, nogil=True)
def _flood_from_seeds(grown: Integers, regions: Integers, j: Floats) -> None:
    """Assign the remaining pixels to adjacent seeds by priority flood, lowest `j` first."""
    height, width = grown.shape
    # A FIFO linked list of pixels for each level of J. The seeds start at level 0.
    heads, tails = np.full(FLOOD_LEVELS, UNASSIGNED), np.full(FLOOD_LEVELS, UNASSIGNED)
    next_pixels = np.full(j.size, UNASSIGNED, np.int32)
    for pixel in np.flatnonzero(grown.ravel() != UNASSIGNED):
        _enqueue_pixel(heads, tails, next_pixels, 0, int(pixel))
    level = 0
    while level < FLOOD_LEVELS:
        pixel = heads[level]
        if pixel == UNASSIGNED:
            level += 1
            continue
        heads[level] = next_pixels[pixel]
        y, x = divmod(pixel, width)
        for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
            inside = 0 <= v < height and 0 <= u < width
            if inside and grown[v, u] == UNASSIGNED and regions[v, u] == regions[y, x]:
                grown[v, u] = grown[y, x]
                pixel_level = int((FLOOD_LEVELS - 1) * j[v, u] / (1 + j[v, u]))
                _enqueue_pixel(heads, tails, next_pixels, pixel_level, v * width + u)
                level = min(level, pixel_level)


@numba.njit(cache=True, nogil=True, inline="always")
def _enqueue_pixel(
    heads: Integers, tails: Integers, next_pixels: Integers, level: int, pixel: int
) -> None:
    if heads[level] == UNASSIGNED:
        heads[level] = pixel
    else:
        next_pixels[tails[level]] = pixel
    tails[level] = pixel
