import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_server.search.match.regions import (
    DEFAULT_LAYOUT_WEIGHT,
    compute_colour_similarity,
    compute_shape_similarity,
    match_regions,
)
from tests.synthetic_regions import (
    build_batch,
    build_box_regions,
    compute_geometry,
    generate_pyramids,
)

A, B, C = (0.05, 0.1, 0.25, 0.3), (0.7, 0.2, 0.9, 0.4), (0.3, 0.7, 0.5, 0.9)


def compute_reference_score(similarity, supply, demand):
    supply, demand, score = list(supply), list(demand), 0
    for a, b in sorted(np.ndindex(similarity.shape), key=lambda pair: -similarity[pair]):
        amount = min(supply[a], demand[b])
        supply[a], demand[b] = supply[a] - amount, demand[b] - amount
        score += amount * similarity[a, b]
    return score


@given(st.lists(generate_pyramids(), min_size=2, max_size=4), st.integers(0, 2**32))
def test_both_rules_agree_with_their_definitions(pyramids, seed):
    query, *photos = (compute_geometry(pyramid).regions for pyramid in pyramids)
    batch = build_batch(photos)
    similarity = np.random.default_rng(seed).normal(size=(len(query), len(batch.regions)))
    nearest, integrated = (
        match_regions(similarity, query, batch, r, 0) for r in ("nearest", "integrated")
    )
    supply = query["area"] * query["counted"]
    for index, photo_similarity in enumerate(np.split(similarity, batch.row_offsets[1:-1], axis=1)):
        demand = photos[index]["area"] * photos[index]["counted"] / COORDINATE_SCALE
        expected = compute_reference_score(photo_similarity, supply / supply.sum(), demand)
        assert integrated.scores[index] == pytest.approx(expected)
        assert nearest.scores[index] == pytest.approx(
            np.average(photo_similarity.max(axis=1), weights=query["area"])
        )
        assert (nearest.region_indices[index] == photo_similarity.argmax(axis=1)).all()


def match_by_colour(query, photos, rule, layout):
    batch = build_batch(photos)
    similarity = np.array(
        [compute_colour_similarity(query[[index]], batch.regions) for index in range(len(query))]
    )
    return match_regions(similarity, query, batch, rule, layout)


def test_only_integrated_rule_depends_on_area():
    query, small_region = (
        build_box_regions(("red", (0, 0, width, 1)))[:2] for width in (0.5, 0.05)
    )
    nearest, integrated = (
        match_by_colour(query, [query, small_region], r, 0) for r in ("nearest", "integrated")
    )
    assert nearest.scores[0] == pytest.approx(nearest.scores[1])
    assert integrated.scores[0] > integrated.scores[1] + 1


@pytest.mark.parametrize("rule", ["nearest", "integrated"])
def test_layout_ranks_photo_above_mirror_and_permutations(rule):
    mirrored = [(1 - x1, y0, 1 - x0, y1) for x0, y0, x1, y1 in (A, B, C)]
    layouts = [*itertools.permutations((A, B, C)), mirrored]
    photos = [
        build_box_regions(*zip(("red", "green", "blue"), boxes, strict=True))[:4]
        for boxes in layouts
    ]
    assert np.ptp(match_by_colour(photos[0], photos, rule, 0).scores) < 1e-3
    result = match_by_colour(photos[0], photos, rule, DEFAULT_LAYOUT_WEIGHT)
    assert result.scores[0] > result.scores[1:].max() + DEFAULT_LAYOUT_WEIGHT / 10
    assert (result.region_indices == np.arange(4)).all()


@pytest.mark.parametrize("rule", ["nearest", "integrated"])
def test_layout_weight_has_no_effect_on_single_region(rule):
    photo = build_box_regions(("red", A), ("blue", B))
    for selected in photo[[1]], photo[[-1]]:
        with_layout, without_layout = (
            match_by_colour(selected, [photo], rule, layout) for layout in (1, 0)
        )
        assert np.isfinite(with_layout.scores).all()
        assert with_layout.scores == without_layout.scores


def test_colour_similarity_ranks_shade_above_other_hue():
    regions = build_box_regions(("red", A), ((160, 10, 20), B), ("blue", C))
    same, darker, blue = compute_colour_similarity(regions[[1]], regions[1:4])
    assert same > darker > 0 > blue


def test_shape_similarity_ignores_size_and_position():
    wide, small_wide, tall = (0, 0, 0.8, 0.2), (0.5, 0.8, 0.9, 0.9), (0, 0.3, 0.15, 0.9)
    regions = build_box_regions(
        ("red", wide), ("blue", small_wide), ("red", tall), ("red", (0.4, 0.4, 0.6, 0.6))
    )
    same, smaller, upright, square = compute_shape_similarity(regions[[1]], regions[1:5])
    assert same - 0.5 < smaller <= same
    assert max(upright, square) < smaller - 1
