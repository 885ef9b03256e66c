import itertools

import numpy as np
import pytest
from hypothesis import given
from scipy import ndimage

from regio_indexer.describe.geometry import BORDER_LENGTH_SCALE
from regio_indexer.describe.topology import has_region
from regio_indexer.segment.pyramid import NO_PARENT, from_levels
from tests.synthetic_regions import (
    classify_relation,
    compute_geometry,
    generate_pyramids,
    parse_pyramid,
)

CONVERSES = {"inside": "contains", "contains": "inside", "covers": "covered by"}
CONVERSES |= {"covered by": "covers"}
LAKE = "aaaab acaab aaaab ddddd eeeee"


@pytest.mark.parametrize(
    ("picture", "levels", "a", "b", "relation"),
    [
        (LAKE, [], 0, 4, "disjoint"),
        (LAKE, [], 0, 1, "meets"),
        (LAKE, [], 2, 0, "inside"),
        (LAKE, [], 0, 2, "contains"),
        (LAKE, ["ab c d e"], 1, 5, "covered by"),
        (LAKE, ["ab c d e"], 5, 1, "covers"),
        (LAKE, ["ac b d e"], 0, 5, "equals"),
        ("aaac abac aaab", [], 1, 0, "overlaps"),  # b is in two pieces, and one is in a's hole
        ("ab ca", [], 1, 2, "disjoint"),  # a corner is not a border
        ("aba aaa", [], 1, 0, "meets"),  # a concavity open to the image border is not a hole
    ],
)
def test_known_relations(picture, levels, a, b, relation):
    assert (
        classify_relation(compute_geometry(parse_pyramid(picture, *levels)).regions, a, b)
        == relation
    )


def test_exterior_fill_follows_spiral():
    spiral = "aaaaaaaaa bbbbbbbba aaaaaaaba abbbbbaba abaacbaba abaaaaaba abbbbbbba aaaaaaaaa"
    assert classify_relation(compute_geometry(parse_pyramid(spiral)).regions, 2, 0) == "meets"


def test_the_last_of_64_regions_has_its_bit():
    cells = np.arange(64).reshape(8, 8)
    regions = compute_geometry(from_levels(cells, np.arange(64)[None], 0)).regions
    assert [classify_relation(regions, a, 63) for a in (54, 62, 63)] == [
        "disjoint",
        "meets",
        "equals",
    ]


def compute_boundary_edges(mask):
    """Return which cell edges separate `mask` from its complement or the image border."""
    padded = np.pad(mask, 1)
    return np.concatenate([np.diff(padded, axis=0).ravel(), np.diff(padded, axis=1).ravel()])


def classify_reference_relation(a, b):
    touch = (compute_boundary_edges(a) & compute_boundary_edges(b)).any()
    if (a == b).all():
        return "equals"
    if not (a & b).any():
        return "meets" if touch else "disjoint"
    if not (a & ~b).any():
        return "covered by" if touch else "inside"
    if not (b & ~a).any():
        return "covers" if touch else "contains"
    return "overlaps"


def compute_reference_border(a, b):
    height, width = a.shape
    vertical_edges = (a[:, 1:] & b[:, :-1]).sum() + (b[:, 1:] & a[:, :-1]).sum()
    horizontal_edges = (a[1:] & b[:-1]).sum() + (b[1:] & a[:-1]).sum()
    return 0 if (a & b).any() else vertical_edges / height + horizontal_edges / width


@given(generate_pyramids())
def test_relations_match_filled_mask_reference(pyramid):
    regions = compute_geometry(pyramid).regions
    outlines = [ndimage.binary_fill_holes(pyramid.compute_mask(row)) for row in range(len(regions))]
    for a, b in itertools.combinations_with_replacement(range(len(regions)), 2):
        relation = classify_reference_relation(outlines[a], outlines[b])
        assert classify_relation(regions, a, b) == relation
        assert classify_relation(regions, b, a) == CONVERSES.get(relation, relation)


@given(generate_pyramids())
def test_sharing_neighbours_and_borders_match_mask_reference(pyramid):
    geometry = compute_geometry(pyramid)
    regions = geometry.regions
    masks = [pyramid.compute_mask(row) for row in range(len(regions))]
    lengths = np.array([[compute_reference_border(a, b) for b in masks] for a in masks])
    sharing = [[(a & b).any() for b in masks] for a in masks]
    assert has_region(regions["sharing"][:, None], regions).tolist() == sharing
    assert (has_region(regions["neighbours"][:, None], regions) == (lengths > 0)).all()
    expected = {
        (a, b): lengths[a, b]
        for level in range(pyramid.level_ranges.max() + 1)
        for a, b in itertools.combinations(np.flatnonzero(pyramid.select_level(level)), 2)
        if lengths[a, b]
    }
    actual = {(a, b): length / BORDER_LENGTH_SCALE for a, b, length in geometry.borders.tolist()}
    assert actual == pytest.approx(expected, abs=1 / BORDER_LENGTH_SCALE)


@given(generate_pyramids())
def test_enclosure_survives_contraction(pyramid):
    regions = compute_geometry(pyramid).regions
    for inner, outer in itertools.permutations(range(len(regions)), 2):
        parent = int(pyramid.parents[outer])
        if parent != NO_PARENT and classify_relation(regions, inner, outer) == "inside":
            assert classify_relation(regions, inner, parent) == "inside"
