import numpy as np
import pytest
from hypothesis import given
from matplotlib.colors import XKCD_COLORS, to_rgb
from skimage import draw

from regio_indexer.describe.colours import (
    COLOUR_NAMES,
    FRACTION_SCALE,
    classify_colours,
    compute_colour_fractions,
)
from regio_indexer.describe.geometry import (
    COORDINATE_SCALE,
    CORRELATION_SCALE,
    REGION_DTYPE,
    STD_SCALE,
    measure_regions,
)
from regio_indexer.describe.shape import HARMONICS
from regio_indexer.segment.pyramid import from_levels
from tests.synthetic_regions import RGB_BY_COLOUR_NAME, build_box_regions, generate_pyramids


def test_region_dtype_offsets_match_sql_views():
    offsets = [offset for _, offset in REGION_DTYPE.fields.values()]
    assert offsets == [0, 1, 2, 3, 4, 6, 14, 18, 19, 30, 33, 35, 36, 40, 48, 56, 64, 72]


@given(generate_pyramids())
def test_region_measurements_match_pixel_reference(pyramid):
    size = np.array(pyramid.leaves.shape[::-1])
    pixels = np.random.default_rng(0).integers(0, 256, (*pyramid.leaves.shape, 3), np.uint8)
    for region in measure_regions(pyramid, pixels).regions:
        mask = pyramid.compute_mask(region["number"])
        points = np.argwhere(mask)[:, ::-1]
        box = np.concatenate([points.min(axis=0) / size, (points.max(axis=0) + 1) / size])
        covariance = np.cov(points.T, bias=True) + np.eye(2) / 12
        deviations = np.sqrt(covariance.diagonal())
        colour_fractions = (
            np.bincount(classify_colours(pixels[mask]), minlength=len(COLOUR_NAMES)) / mask.sum()
        )
        assert region["area"] == pytest.approx(mask.mean() * COORDINATE_SCALE, abs=1)
        assert region["box"] == pytest.approx(box * COORDINATE_SCALE, abs=1)
        assert region["centre"] == pytest.approx(
            (points.mean(axis=0) + 0.5) / size * COORDINATE_SCALE, abs=1
        )
        assert region["spread"] == pytest.approx(deviations / size * STD_SCALE, abs=1)
        assert region["slant"] == pytest.approx(
            covariance[0, 1] / deviations.prod() * CORRELATION_SCALE, abs=1
        )
        assert region["colours"] == pytest.approx(colour_fractions * FRACTION_SCALE, abs=1)
        assert region["mean"] == pytest.approx(pixels[mask].mean(axis=0), abs=1)


def compute_fourier_descriptor(corners, radius=40, rotation=0.0, grid=(100, 100)):
    """Return the Fourier descriptor of a regular polygon, rotated by `rotation` radians."""
    angles = rotation + np.arange(corners) * 2 * np.pi / corners
    points = (50 + radius * np.stack([np.sin(angles), np.cos(angles)], axis=1)) * grid / 100
    cells = draw.polygon2mask(grid, points).astype(int)
    pyramid = from_levels(cells, np.array([[0, 1]]), 0)
    return (
        measure_regions(pyramid, np.zeros((50, 50, 3), np.uint8)).regions["fourier"][1]
        / FRACTION_SCALE
    )


@pytest.mark.parametrize("corners", [3, 4, 5])
def test_fourier_descriptor_is_scale_and_rotation_invariant(corners):
    assert HARMONICS[compute_fourier_descriptor(corners).argmax()] == corners
    assert compute_fourier_descriptor(corners, radius=25, rotation=0.4) == pytest.approx(
        compute_fourier_descriptor(corners), abs=0.02
    )


def test_a_disc_is_round_on_a_stretched_grid():
    assert compute_fourier_descriptor(60, grid=(100, 200)).max() < 0.02


def test_reference_colours_are_classified():
    names = classify_colours(np.array(list(RGB_BY_COLOUR_NAME.values()), np.uint8))
    assert [COLOUR_NAMES[name] for name in names] == list(RGB_BY_COLOUR_NAME)


def test_names_mostly_agree_with_the_xkcd_colour_survey():
    survey_names = {hex_code: name[5:].split()[-1] for name, hex_code in XKCD_COLORS.items()}
    survey_names = {
        hex_code: name for hex_code, name in survey_names.items() if name in COLOUR_NAMES
    }
    names = classify_colours(
        np.rint([np.multiply(to_rgb(hex_code), 255) for hex_code in survey_names]).astype("u1")
    )
    assert np.mean(np.array(COLOUR_NAMES)[names] == list(survey_names.values())) > 0.8


def test_colour_fractions_count_each_pixel_once():
    fractions = compute_colour_fractions(
        build_box_regions(("red", (0, 0, 0.5, 1)), ("blue", (0.5, 0, 1, 0.4)))
    )
    expected = dict.fromkeys(COLOUR_NAMES, 0) | {"red": 0.5, "blue": 0.2, "grey": 0.3}
    assert dict(zip(COLOUR_NAMES, fractions, strict=True)) == pytest.approx(expected, abs=1e-3)
