import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import fft
from skimage import data
from skimage.filters import gabor_kernel

from regio_indexer.describe import gabor
from regio_indexer.describe.appearance import (
    describe_regions,
    extract_appearance_features,
    resize_to_working_area,
    to_luv,
)
from regio_indexer.describe.dominant_colours import (
    MATCHING_THRESHOLD,
    compute_colour_distances,
    extract_dominant_colours,
)
from regio_indexer.describe.global_descriptor import (
    compute_global_descriptor,
    compute_global_distances,
    view_global_records,
)
from regio_indexer.describe.moments import compute_colour_moments
from regio_indexer.describe.pooling import compute_region_means
from regio_indexer.describe.thermometer import encode_thermometer

ONE_REGION = np.ones((1, 1), bool)
BANKS = [gabor.CLASS_BANK, gabor.MATCH_BANK]


def make_grey_image(levels):
    return np.repeat(np.uint8(levels)[..., None], 3, axis=2)


def test_region_means_upsample_maps_and_weight_leaves_by_area():
    maps, leaves = np.float32([[[10], [20]]]), np.uint8([[0, 0, 0, 1]])
    members = np.array([[True, False], [False, True], [True, True]])
    assert compute_region_means(maps, leaves, members).ravel() == pytest.approx([40 / 3, 20, 15])


def test_equations_3_6_to_3_8_moments():
    # Of 0, 0, 0, 4, the mean is 1 and the central moments are 3, 6 and 21.
    luv = np.float32([[[50, 0, 7], [50, 0, 7], [50, 0, 7], [54, -4, 7]]])
    actual = compute_colour_moments(luv, np.zeros((1, 4), np.uint8), ONE_REGION)[0]
    expected = [[51, -1, 7], [3, 3, 0], [6, -6, 0], [21, 21, 0]]
    assert actual ** np.arange(1, 5)[:, None] == pytest.approx(np.array(expected), abs=1e-6)


@pytest.mark.parametrize(("scale", "orientation"), [(1, 0), (1, 1), (2, 3)])
def test_equations_3_9_to_3_13_gain_is_the_transform_of_a_gabor_kernel(scale, orientation):
    ratio = (gabor.MAX_FREQUENCY / gabor.MIN_FREQUENCY) ** (1 / 3)
    centre, width = gabor.MAX_FREQUENCY / ratio**scale, (ratio - 1) / (ratio + 1)
    half_widths = centre * np.array([width, np.tan(np.pi / 8) * np.sqrt(1 - width**2)])
    sigma_x, sigma_y = np.sqrt(2 * np.log(2)) / (2 * np.pi * half_widths)
    theta = orientation * np.pi / 4
    kernel = gabor_kernel(centre, theta, sigma_x=sigma_x, sigma_y=sigma_y, n_stds=5)
    u = fft.fftfreq(128)
    gains = gabor.compute_filter_gain(u, u[:, None], gabor.CLASS_BANK, scale, orientation)
    assert np.abs(gains - np.abs(fft.fft2(kernel, (128, 128)))).max() < 0.01


@pytest.mark.parametrize("bank", BANKS)
@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 1), (2, 2), (3, 3)])
def test_grating_response_peaks_at_matching_filter_with_half_amplitude(bank, scale, orientation):
    frequency = np.geomspace(gabor.MAX_FREQUENCY, gabor.MIN_FREQUENCY, bank.scale_count)[scale]
    angle, (y, x) = orientation * np.pi / bank.orientation_count, np.indices((264, 264))
    wave = 100 * np.cos(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle)))
    responses = gabor.compute_responses(fft.fft2(wave, norm="forward"), bank)
    middle = responses[len(responses) // 2, len(responses) // 2]
    assert middle.argmax() == scale * bank.orientation_count + orientation
    assert middle.max() == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize("bank", BANKS)
def test_banded_filtering_matches_filtering_the_whole_spectrum(bank):
    spectrum = gabor.compute_spectrum(data.astronaut())
    u, v = fft.fftfreq(spectrum.shape[1]), fft.fftfreq(spectrum.shape[0])[:, None]
    window = slice(gabor.PADDING, -gabor.PADDING, bank.stride)
    actual = gabor.compute_responses(spectrum, bank)
    for index, tuning in enumerate(np.ndindex(bank.scale_count, bank.orientation_count)):
        full_response = fft.ifft2(
            spectrum * gabor.compute_filter_gain(u, v, bank, *tuning), norm="forward"
        )
        expected = np.abs(full_response[window, window])
        error = np.abs(actual[..., index] - expected).mean() / expected.mean()
        assert error < (0.2 if tuning[0] == 0 else 0.01)  # the finest bands' tails are truncated


def test_texture_distance_is_manhattan():
    actual = gabor.compute_texture_distances(np.float32([[1, 2], [0, 0]]), np.float32([[4, -2]]))
    assert actual.tolist() == [[7], [6]]


def test_appearance_features_are_mirror_invariant():
    def extract_features(pixels):
        luv = to_luv(resize_to_working_area(pixels))
        return extract_appearance_features(
            describe_regions(pixels, luv, np.zeros(luv.shape[:2], np.uint8), ONE_REGION)
        )

    pixels = data.coffee()
    assert extract_features(pixels[:, ::-1].copy()) == pytest.approx(
        extract_features(pixels), abs=0.05
    )


def test_equation_3_17_dominant_colours_merge_only_within_the_threshold():
    luv = np.float32([[[50, 0, 0]] * 3 + [[54, 0, 0]] * 3 + [[70, 0, 0]] * 3 + [[50, 60, -9]]])
    actual = extract_dominant_colours(luv, np.zeros((1, 10), np.uint8), ONE_REGION)[0]
    expected = [[52, 0, 0, 0.6], [70, 0, 0, 0.3], [50, 60, -9, 0.1], [0] * 4, [0] * 4]
    assert actual == pytest.approx(np.array(expected))


def test_equation_3_19_colour_distance():
    query, candidates = np.zeros((1, 5, 4)), np.zeros((3, 5, 4))
    query[0, 0] = candidates[0, 0] = 50, 0, 0, 1
    candidates[1, 0] = 50, MATCHING_THRESHOLD, 1, 1
    candidates[2, :2] = (50, MATCHING_THRESHOLD / 2, 0, 0.4), (50, 0, 90, 0.6)
    assert compute_colour_distances(query, candidates)[0] == pytest.approx(
        [-1, 1, 1 - 2 * 0.5 * 0.4]
    )


@given(arrays(np.float32, (6, 5, 4), elements=st.floats(0, 1, width=32)))
def test_colour_distances_match_reference_sum(values):
    colours = values * np.float32([60, 60, 60, 0.2])
    distances = np.linalg.norm(colours[:2, None, :, None, :3] - colours[:, None, :, :3], axis=-1)
    similarities = np.maximum(1 - distances / MATCHING_THRESHOLD, 0)
    expected = 1 - 2 * np.einsum("qdij,qi,dj->qd", similarities, colours[:2, :, 3], colours[..., 3])
    assert compute_colour_distances(colours[:2], colours) == pytest.approx(expected, abs=1e-4)


def test_equations_2_3_to_2_10_co_occurrence_measures():
    # The diagonal pairs of levels are (0, 0), (0, 2), (2, 2) and (2, 2).
    record = view_global_records(
        compute_global_descriptor(make_grey_image([[0, 0, 32, 32, 32]] * 2))
    )[0]
    assert record["texture"] == pytest.approx([1, 3 / 4 + 1 / 12, 1.5 * np.log(2)], rel=1e-3)
    assert record["peak"].tolist() == [2, 2]


def test_equations_2_1_2_2_and_2_11_for_uniform_images():
    black, dark = (
        compute_global_descriptor(make_grey_image(np.full((40, 60), level))) for level in (0, 16)
    )
    histogram = np.sqrt(3 * (1 / 2**2 + 1 / 18**2))  # the first bin and the fifth
    expected = [histogram, 3 * 32 * 32 * 16, 0, 0, 0, 2]
    assert compute_global_distances(black, dark[None])[0] == pytest.approx(expected)


def test_equations_2_5_2_7_and_2_9_are_absolute_differences():
    plain, stepped = (
        compute_global_descriptor(make_grey_image([[0] * 5] * 2)),
        make_grey_image([[0, 0, 32, 32, 32]] * 2),
    )
    actual = compute_global_distances(plain, compute_global_descriptor(stepped)[None])[0, 2:5]
    assert actual == pytest.approx([1, 1 / 6, 1.5 * np.log(2)], abs=1e-3)


@given(arrays(np.float64, (2, 5), elements=st.floats(0, 10)))
def test_thermometer_hamming_distance_is_manhattan_to_within_a_step(values):
    a, b = encode_thermometer(values, 0, 10, 20)
    assert (a != b).sum() == pytest.approx(2 * np.abs(values[0] - values[1]).sum(), abs=5)
