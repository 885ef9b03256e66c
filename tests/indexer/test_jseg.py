import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage import data

from regio_indexer.describe.appearance import resize_to_working_area, to_luv
from regio_indexer.segment.j_image import compute_j_image
from regio_indexer.segment.jseg import quantise_colours, segment_jseg
from regio_indexer.segment.merge import (
    MAX_MERGE_COST,
    SIZE_EXPONENT,
    merge_by_histogram,
    merge_nearby_regions,
)
from regio_indexer.segment.region_growing import (
    SEED_THRESHOLD_FACTORS,
    UNASSIGNED,
    find_seeds,
    split_regions,
)

RED, GREEN, BLUE, YELLOW = (200, 30, 30), (30, 160, 40), (30, 50, 200), (230, 220, 40)


def compute_reference_j(window):
    def compute_scatter(points):
        return ((points - points.mean(axis=0)) ** 2).sum()

    total = compute_scatter(np.argwhere(np.ones_like(window)))
    within = sum(compute_scatter(np.argwhere(window == value)) for value in np.unique(window))
    return (total - within) / max(within, 1)


def is_same_partition(a, b):
    pairs = set(zip(a.ravel().tolist(), b.ravel().tolist(), strict=True))
    return len(pairs) == len(np.unique(a)) == len(np.unique(b))


def test_j_of_a_boundary_and_of_a_texture():
    # One column of a class beside two of another: S_T = 12 and S_W = 2 + 5.5.
    assert compute_j_image(np.uint8([[0, 1, 1]] * 3), 1)[1, 1] == pytest.approx(4.5 / 7.5)
    assert compute_j_image(np.uint8([[0, 1, 0], [1, 0, 1], [0, 1, 0]]), 1)[1, 1] == 0


@given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 3)),
    st.integers(1, 4),
)
def test_j_image_follows_its_definition(classes, radius):
    expected = [
        compute_reference_j(
            classes[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1]
        )
        for y, x in np.ndindex(classes.shape)
    ]
    assert compute_j_image(classes, radius).ravel() == pytest.approx(expected, rel=1e-3, abs=1e-5)


def test_quantisation_merges_shades_and_separates_hues():
    pixels = np.uint8([[RED, (202, 31, 30), GREEN, BLUE]]).repeat(8, 0).repeat(8, 1)
    assert is_same_partition(quantise_colours(to_luv(pixels))[0, ::8], np.array([0, 0, 1, 2]))


@pytest.mark.parametrize("seed", range(5))
def test_seeds_use_threshold_with_most_large_valleys(seed):
    j = ndimage.gaussian_filter(np.random.default_rng(seed).random((40, 50), np.float32), 1.5)
    options = []
    for level in SEED_THRESHOLD_FACTORS:
        valleys, _ = ndimage.label(j <= j.mean() + level * j.std())
        options.append(np.where(np.bincount(valleys.ravel())[valleys] >= 12, valleys, 0))
    expected = max(options, key=lambda valleys: len(np.unique(valleys)))
    seeds = find_seeds(np.zeros(j.shape, np.int32), j, 12)
    assert is_same_partition(seeds, expected)
    assert ((seeds == UNASSIGNED) == (expected == 0)).all()


def test_seeds_grow_to_ridge_within_their_region():
    j = np.float32([[0, 0, 0, 1, 2, 3, 9, 8, 0, 0, 0, 0, 0, 0]] * 2)
    regions = np.int32([[0] * 11 + [1] * 3] * 2)
    assert split_regions(regions, [j], 4)[0].tolist() == [0] * 7 + [1] * 4 + [2] * 3


def test_jseg_separates_textures_without_oversegmenting():
    speckle = np.random.default_rng(0).integers(0, 2, (96, 128))
    truth = np.broadcast_to(np.arange(128) >= 50, speckle.shape)
    regions = segment_jseg(to_luv(np.uint8([RED, GREEN, BLUE, YELLOW])[speckle + 2 * truth]), 32)
    left, right = regions[48, 20], regions[48, 100]
    assert (regions == np.where(truth, right, left)).mean() > 0.95
    assert left != right


@pytest.mark.parametrize("most", [1, 5, 32])
def test_jseg_gives_connected_regions_up_to_the_limit(most):
    regions = segment_jseg(to_luv(resize_to_working_area(data.astronaut())), most)
    assert min(most, 10) <= regions.max() + 1 <= most
    assert all(ndimage.label(regions == n)[1] == 1 for n in range(regions.max() + 1))


def merge_reference(regions, classes, edges, max_regions):
    regions = regions.copy()

    def compute_cost(a, b):
        edge_strengths = [
            (edges[p] + edges[q]) / 2
            for p in np.ndindex(regions.shape)
            for q in ((p[0] + 1, p[1]), (p[0], p[1] + 1))
            if q[0] < len(regions) and q[1] < len(regions) and {regions[p], regions[q]} == {a, b}
        ]
        if not edge_strengths:
            return np.inf
        histogram_a, histogram_b = (np.bincount(classes[regions == n], minlength=4) for n in (a, b))
        overlap = np.sqrt(histogram_a / histogram_a.sum() * histogram_b / histogram_b.sum()).sum()
        size = (
            histogram_a.sum()
            * histogram_b.sum()
            / (histogram_a.sum() + histogram_b.sum())
            / regions.size
        )
        return np.sqrt(max(1 - overlap, 0)) * np.mean(edge_strengths) * size**SIZE_EXPONENT

    while len(remaining := np.unique(regions).tolist()) > 1:
        min_cost, a, b = min(
            (compute_cost(a, b), a, b) for a in remaining for b in remaining if a < b
        )
        if min_cost > MAX_MERGE_COST and len(remaining) <= max_regions:
            break
        regions[regions == b] = a
    return regions


@pytest.mark.parametrize(("seed", "most"), [(0, 16), (1, 16), (2, 16), (3, 2)])
def test_histogram_merge_takes_the_cheapest_pair_first(seed, most):
    rng = np.random.default_rng(seed)
    regions = np.arange(16, dtype=np.int32).reshape(4, 4).repeat(3, 0).repeat(3, 1)
    classes = rng.integers(0, 4, regions.shape, np.uint8)
    edges = 30 * rng.random(regions.shape, np.float32)
    merged = merge_by_histogram(regions, classes, edges, most)
    assert 1 < merged.max() + 1 < 16
    assert is_same_partition(merged, merge_reference(regions, classes, edges, most))


def are_squares_merged(offset, colours):
    """Return whether two squares `offset` pixels apart merge at the thesis's size, 384 x 256."""
    regions = np.zeros((256, 384), np.int32)
    regions[:20, :20], regions[:20, offset : offset + 20] = 1, 2
    merged = merge_nearby_regions(regions, np.uint8(colours)[regions])
    return merged[0, 0] == merged[0, offset]


def test_equation_3_1_joins_regions_within_the_root_of_beta():
    # The root of 10 * sqrt(384 * 256) is 55.99.
    assert are_squares_merged(55, [BLUE, RED, RED])
    assert not are_squares_merged(56, [BLUE, RED, RED])


@pytest.mark.parametrize(
    ("background", "largest_step"),
    [(100, 1), (60, 8), (0, 25)],  # 255 times the root of each delta is 1.5, 8.1 and 25.5
)
def test_equation_3_2_threshold_grows_with_image_variance(background, largest_step):
    def make_colours(step):
        return [(background,) * 3, (100, 100, 100), (100 + step, 100, 100)]

    assert are_squares_merged(30, make_colours(largest_step))
    assert not are_squares_merged(30, make_colours(largest_step + 1))
