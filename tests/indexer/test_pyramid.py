import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_indexer.segment.pyramid import MAX_REGIONS, NO_PARENT, build_pyramid, from_levels
from tests.synthetic_regions import generate_pyramids, parse_pyramid


def test_a_region_that_survives_a_level_is_listed_once():
    pyramid = parse_pyramid("abc", "ab c", "abc")
    assert pyramid.parents.tolist() == [3, 3, 4, 4, NO_PARENT]
    assert pyramid.level_ranges.tolist() == [[0, 0], [0, 0], [0, 1], [1, 1], [2, 2]]


def test_only_touching_cells_merge():
    pyramid = build_pyramid(np.array([[0, 1, 2]]), np.array([[0.0], [9.0], [1.0]]), [2], 0)
    assert pyramid.leaves.tolist() == [[0, 1, 1]]


def test_too_many_regions_are_refused():
    cells = np.arange(MAX_REGIONS + 1)[None]
    with pytest.raises(ValueError, match="at most 64"):
        from_levels(cells, cells, 0)


@given(generate_pyramids())
def test_each_level_partitions_the_photo(pyramid):
    for level in range(pyramid.level_ranges.max() + 1):
        masks = [
            pyramid.compute_mask(region) for region in np.flatnonzero(pyramid.select_level(level))
        ]
        assert all(mask.any() for mask in masks)
        assert (np.sum(masks, axis=0) == 1).all()


@given(generate_pyramids())
def test_parent_is_union_of_children_at_next_level(pyramid):
    for parent in set(pyramid.parents.tolist()) - {NO_PARENT}:
        children = np.flatnonzero(pyramid.parents == parent)
        assert len(children) > 1
        assert children.max() < parent
        assert (
            np.sum([pyramid.compute_mask(c) for c in children], axis=0)
            == pyramid.compute_mask(parent)
        ).all()
        assert (pyramid.level_ranges[children, 1] + 1 == pyramid.level_ranges[parent, 0]).all()
    assert (
        (pyramid.parents == NO_PARENT) == pyramid.select_level(pyramid.level_ranges.max())
    ).all()


def cluster_ward_reference(cells, features, size):
    groups = cells.copy()

    def compute_scatter(*group_ids):
        values = features[cells[np.isin(groups, group_ids)]]
        return ((values - values.mean(axis=0)) ** 2).sum()

    while len(np.unique(groups)) > size:
        adjacent_cells = itertools.chain(
            zip(groups[1:].flat, groups[:-1].flat, strict=True),
            zip(groups[:, 1:].flat, groups[:, :-1].flat, strict=True),
        )
        pairs = {(a, b) for a, b in adjacent_cells if a != b}
        a, b = min(
            pairs,
            key=lambda pair: (
                compute_scatter(*pair) - compute_scatter(pair[0]) - compute_scatter(pair[1])
            ),
        )
        groups[groups == b] = a
    return groups


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_contraction_matches_ward_reference(seed, size):
    rng = np.random.default_rng(seed)
    cells = np.arange(12).reshape(3, 4).repeat([1, 3, 2], axis=0).repeat([2, 1, 1, 3], axis=1)
    features = rng.random((12, 4))
    actual, expected = (
        build_pyramid(cells, features, [size], 0).leaves,
        cluster_ward_reference(cells, features, size),
    )
    assert len(set(zip(actual.flat, expected.flat, strict=True))) == len(np.unique(actual)) == size
