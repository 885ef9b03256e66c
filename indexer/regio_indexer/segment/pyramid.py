"""The survey's irregular pyramid: a region adjacency graph, contracted level by level."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats, Integers

MAX_REGIONS = 64  # so that a set of regions fits one 64-bit word
NO_PARENT = 255


@dataclass(frozen=True)
class Pyramid:
    """Nested partitions of one photo. Level 0 is the finest.

    A region that survives a contraction unchanged is listed once, with a range of levels. The
    regions of level 0 come first, and a parent comes after its children.
    """

    leaves: Bytes  # (height, width): each cell's level-0 region; the grid covers the whole photo
    parents: Bytes  # (regions,)
    level_ranges: Bytes  # (regions, 2): the first and last level that each region is on
    partition_level: int  # the level that `annotate` returns and the ACPV counts

    def select_level(self, level: int) -> Bools:
        return (self.level_ranges[:, 0] <= level) & (level <= self.level_ranges[:, 1])

    @cached_property
    def members(self) -> Bools:
        """(regions, leaves): the regions of level 0 that make up each region."""
        members = np.eye(len(self.parents), int(self.select_level(0).sum()), dtype=bool)
        for region, parent in enumerate(self.parents.tolist()):
            if parent != NO_PARENT:
                members[parent] |= members[region]
        return members

    def compute_mask(self, region_index: int) -> Bools:
        mask: Bools = self.members[region_index][self.leaves]
        return mask


def build_pyramid(
    cells: Integers, features: Floats, level_sizes: Sequence[int], partition_level: int
) -> Pyramid:
    """Merge adjacent cells by Ward linkage, recording a level at each of `level_sizes` regions.

    `cells` is (height, width), labelled consecutively from 0, and `features` has a row per cell.
    `level_sizes` is descending. If there are fewer cells than a size, that level keeps them all.
    """
    areas = np.bincount(cells.ravel()).astype(np.float64)
    values = features.astype(np.float64)
    levels = _run_ward_linkage(
        _compute_adjacency(cells, len(areas)), values @ values.T, areas, np.array(level_sizes)
    )
    return from_levels(cells, levels, partition_level)


def cluster_vectors(features: Floats, cluster_count: int) -> Integers:
    """Return a cluster label for each row of `features`, by unconstrained Ward linkage."""
    row_count, gram = len(features), (features @ features.T.copy()).astype(np.float64)
    return np.asarray(
        _run_ward_linkage(
            np.ones((row_count, row_count), bool),
            gram,
            np.ones(row_count),
            np.array([cluster_count]),
        )[0]
    )


def from_levels(cells: Integers, levels: Integers, partition_level: int) -> Pyramid:
    """Build a pyramid from the (levels, cells) group labels `levels`, ordered fine to coarse."""
    _, first_cells, cell_to_leaf = np.unique(levels[0], return_index=True, return_inverse=True)
    parents, level_ranges = [NO_PARENT] * len(first_cells), [[0, 0] for _ in first_cells]
    current = np.arange(len(first_cells))
    for level, groups in enumerate(levels[1:, first_cells], start=1):
        for group in np.unique(groups):
            children = set(current[groups == group].tolist())
            if len(children) == 1:
                level_ranges[children.pop()][1] = level
                continue
            for child in children:
                parents[child] = len(parents)
            current[groups == group] = len(parents)
            parents.append(NO_PARENT)
            level_ranges.append([level, level])
    if len(parents) > MAX_REGIONS:
        raise ValueError(f"a pyramid holds at most {MAX_REGIONS} regions, not {len(parents)}")
    leaves = cell_to_leaf.astype(np.uint8)[cells]
    return Pyramid(
        leaves, np.array(parents, np.uint8), np.array(level_ranges, np.uint8), partition_level
    )


def _compute_adjacency(cells: Integers, cell_count: int) -> Bools:
    adjacency = np.zeros((cell_count, cell_count), bool)
    adjacency[cells[:, :-1], cells[:, 1:]] = True
    adjacency[cells[:-1], cells[1:]] = True
    return adjacency | adjacency.T


@numba.njit(cache=True, nogil=True)
def _run_ward_linkage(
    adjacency: Bools, gram: Floats, areas: Floats, level_sizes: Integers
) -> Integers:
    """Return (levels, nodes) group labels. `gram` makes a merge's cost independent of dimension."""
    node_count = len(areas)
    edges = np.argwhere(np.triu(adjacency, 1))
    edge_count, groups = len(edges), np.arange(node_count)
    levels = np.empty((len(level_sizes), node_count), np.int64)
    group_count = node_count
    for level, size in enumerate(level_sizes):
        while group_count > size:
            min_cost, target, source = np.inf, 0, 0
            for edge in range(edge_count):
                a, b = edges[edge, 0], edges[edge, 1]
                squared_distance = gram[a, a] + gram[b, b] - 2 * gram[a, b]
                weighted, total_area = squared_distance * areas[a] * areas[b], areas[a] + areas[b]
                if weighted < min_cost * total_area:
                    min_cost, target, source = weighted / total_area, a, b
            edge_count = _contract_edge(edges[:edge_count], target, source, node_count)
            fraction = areas[source] / (areas[target] + areas[source])
            for other in range(node_count):
                gram[target, other] += fraction * (gram[source, other] - gram[target, other])
            for other in range(node_count):
                gram[other, target] += fraction * (gram[other, source] - gram[other, target])
                if groups[other] == source:
                    groups[other] = target
            areas[target] += areas[source]
            group_count -= 1
        levels[level] = groups
    return levels


@numba.njit(cache=True, nogil=True)
def _contract_edge(edges: Integers, target: int, source: int, node_count: int) -> int:
    """Move the edges of `source` to `target` in place, deduplicated. Return the new edge count."""
    seen, edge_count = np.zeros(node_count, np.bool_), 0
    seen[target] = True
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        a, b = target if a == source else a, target if b == source else b
        if target in (a, b):
            if seen[a + b - target]:
                continue
            seen[a + b - target] = True
        edges[edge_count, 0], edges[edge_count, 1] = a, b
        edge_count += 1
    return edge_count
