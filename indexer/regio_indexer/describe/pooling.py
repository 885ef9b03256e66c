"""Averages of per-pixel values over regions."""

import numba
import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers


def compute_region_means(maps: Floats, leaves: Integers, members: Bools) -> Floats:
    """Return (regions, channels) means of (height, width, channels) `maps`, resized to `leaves`.

    `members` is (regions, leaves): the leaves that make up each region.
    """
    sums = members @ _sum_over_leaves(maps, leaves, members.shape[1])
    means: Floats = sums[:, :-1] / sums[:, -1:]
    return means


@numba.njit(cache=True, nogil=True)
def _sum_over_leaves(maps: Floats, leaves: Integers, leaf_count: int) -> Floats:
    """Return (leaves, channels + 1) sums. The last column is the pixel count."""
    height, width = leaves.shape
    channels = maps.shape[2]
    columns = (2 * np.arange(width) + 1) * maps.shape[1] // (2 * width)
    sums = np.zeros((leaf_count, channels + 1))
    for y in range(height):
        row = (2 * y + 1) * maps.shape[0] // (2 * height)
        for x in range(width):
            leaf, column = leaves[y, x], columns[x]
            for channel in range(channels):
                sums[leaf, channel] += maps[row, column, channel]
            sums[leaf, channels] += 1
    return sums
