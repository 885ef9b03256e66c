"""Which regions touch, overlap and enclose each other (the survey's chapter 3).

A set of regions is a 64-bit bitset with bit n for region n. A region's outline is the region with
its holes filled; a hole is an area with no path to the image border that avoids the region. Cells
are 4-connected.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from regio_indexer.arrays import Bools, Bytes, Floats, Records
from regio_indexer.segment.pyramid import Pyramid

Bitsets = NDArray[np.uint64]


@dataclass(frozen=True)
class Topology:
    """Each field is a (regions, regions) matrix."""

    nested: Bools  # the regions have common cells: they are equal, or one contains the other
    border_lengths: Floats  # between disjoint regions; a side of the photo has length 1
    overlapping: Bools  # their outlines' interiors intersect
    touching: Bools  # their outlines' boundaries intersect
    within: Bools  # the row's outline is a subset of the column's


def compute_topology(pyramid: Pyramid) -> Topology:
    members = pyramid.members.astype(np.float64)
    nested = members @ members.T > 0
    borders = (
        members @ _measure_leaf_borders(pyramid.leaves, members.shape[1]) @ members.T * ~nested
    )
    interiors, boundaries = _collect_outline_bitsets(
        pyramid.leaves, pack_bitsets(pyramid.members.T)
    )
    inner, outer = (
        _unpack_unique_bitsets(interiors, len(nested)),
        _unpack_unique_bitsets(boundaries, len(nested)),
    )
    return Topology(
        nested, borders, inner.T @ inner > 0, outer.T @ outer > 0, inner.T @ (1 - inner) == 0
    )


def pack_bitsets(matrix: Bools) -> Bitsets:
    """Return a bitset of the true columns for each row of `matrix`."""
    bitsets: Bitsets = matrix @ (np.uint64(1) << np.arange(matrix.shape[1], dtype=np.uint64))
    return bitsets


def has_region(bitsets: Bitsets, regions: Records) -> Bools:
    """Return, elementwise, whether `bitsets` contain `regions`. Always false for an object."""
    members: Bitsets = bitsets & (np.uint64(1) << regions["number"])
    return members.astype(bool)


def _unpack_unique_bitsets(bitsets: Bitsets, region_count: int) -> Floats:
    """Return the distinct values of `bitsets` as rows of ones and zeros."""
    return (np.unique(bitsets)[:, None] >> np.arange(region_count, dtype=np.uint64) & 1).astype(
        np.float32
    )


@numba.njit(cache=True, nogil=True)
def _measure_leaf_borders(leaves: Bytes, leaf_count: int) -> Floats:
    height, width = leaves.shape
    lengths = np.zeros((leaf_count, leaf_count))
    for y in range(height):
        for x in range(width):
            if x and leaves[y, x] != leaves[y, x - 1]:
                lengths[leaves[y, x], leaves[y, x - 1]] += 1 / height
            if y and leaves[y, x] != leaves[y - 1, x]:
                lengths[leaves[y, x], leaves[y - 1, x]] += 1 / width
    return lengths + lengths.T


@numba.njit(cache=True, nogil=True)
def _collect_outline_bitsets(leaves: Bytes, leaf_bitsets: Bitsets) -> tuple[Bitsets, Bitsets]:
    """Return the bitsets of outlines with a common cell, and of those with a common cell edge."""
    filled = _fill_holes(leaves, leaf_bitsets)
    interiors, boundaries = [], []
    for y in range(1, filled.shape[0]):
        for x in range(1, filled.shape[1]):
            current, left, above = filled[y, x], filled[y, x - 1], filled[y - 1, x]
            # Append a bitset only at the start of a run, to keep the lists short.
            if current != left and current != above:
                interiors.append(current)
            corner = filled[y - 1, x - 1]
            if current != left and current ^ left != above ^ corner:
                boundaries.append(current ^ left)
            if current != above and current ^ above != left ^ corner:
                boundaries.append(current ^ above)
    return np.array(interiors), np.array(boundaries)


@numba.njit(cache=True, nogil=True)
def _fill_holes(leaves: Bytes, leaf_bitsets: Bitsets) -> Bitsets:
    """Return the bitset of outlines that contain each cell, padded by one cell of zeros.

    Flood-fills the exterior of all regions at once. Every cell starts with all bits set, and clears
    each bit that is clear in a neighbour, except for the regions that the cell belongs to.
    """
    height, width = leaves.shape
    filled = np.zeros((height + 2, width + 2), np.uint64)
    filled[1:-1, 1:-1] = ~np.uint64(0)
    cells, grid, sweep_count, changed = filled, leaves[:, :], 0, True
    while changed or sweep_count < 2:
        changed = False
        for y in range(height):
            left = np.uint64(0)
            for x in range(width):
                previous = cells[y + 1, x + 1]
                left = (previous & left & cells[y, x + 1]) | leaf_bitsets[grid[y, x]]
                changed |= left != previous
                cells[y + 1, x + 1] = left
        cells, grid, sweep_count = cells[::-1, ::-1], grid[::-1, ::-1], sweep_count + 1
    return filled
