"""Pool the colours of an instance that has no detected object and spans several regions."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from regio_indexer.arrays import Bools, Integers, Records
from regio_indexer.batch import RegionBatch


def pool_colours(batch: RegionBatch, is_part: Bools) -> Records:
    """Return `batch.regions` with each part's colours replaced by those of its whole instance.

    The region most similar to a car may be its tyres. `is_part` marks the finest-level regions that
    have the class's label; each connected component of them is one instance.
    """
    regions = batch.regions.copy()
    areas = np.where(is_part, regions["area"], 0.0)
    neighbours = _link_parts(batch, regions["neighbours"] * is_part, is_part)
    _, components = connected_components(neighbours, directed=False)
    totals = np.zeros((len(regions), regions["colours"].shape[1]))
    np.add.at(totals, components, areas[:, None] * regions["colours"])
    pooled = totals[components] / np.bincount(components, areas)[components, None].clip(1)
    weights = _link_parts(batch, regions["sharing"] * ~batch.is_object, is_part)
    covered = weights @ areas
    has_parts = covered > 0
    amounts = weights @ (areas[:, None] * pooled)
    regions["colours"][has_parts] = np.rint(amounts[has_parts] / covered[has_parts, None])
    return regions


def _link_parts(batch: RegionBatch, region_sets: Integers, is_part: Bools) -> csr_array:
    """Return a (rows, rows) matrix with 1 where a row's 64-bit region set contains a part."""
    packed = region_sets.astype("<u8").view(np.uint8).reshape(-1, 8)
    rows, bit_indices = np.nonzero(np.unpackbits(packed, axis=1, bitorder="little"))
    columns = batch.row_offsets[batch.photo_indices[rows]] + bit_indices
    rows, columns = rows[is_part[columns]], columns[is_part[columns]]
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(is_part),) * 2)
