"""The eleven basic colour names (Berlin and Kay, 1969), and their fractions in each region."""

from functools import cache

import cv2
import numba
import numpy as np

from regio_indexer.arrays import Bytes, Floats, Integers, Pixels, Records

COLOUR_NAMES = (
    *("black", "grey", "white", "red", "orange", "yellow"),
    *("green", "blue", "purple", "pink", "brown"),
)
FRACTION_SCALE = 255  # fractions of a region are stored as multiples of 1 / FRACTION_SCALE
LOOKUP_STEP = 8  # bin width of each channel in the lookup table


def classify_colours(rgb: Bytes) -> Bytes:
    """Return the index in COLOUR_NAMES of each sRGB colour in the (..., 3) array `rgb`."""
    bins = rgb // LOOKUP_STEP
    colour_indices: Bytes = _build_lookup_table()[bins[..., 0], bins[..., 1], bins[..., 2]]
    return colour_indices


def sum_leaf_colours(leaves: Bytes, pixels: Pixels, leaf_count: int) -> tuple[Integers, Integers]:
    """Return each leaf's cell count per colour name, and its sums of red, green and blue."""
    sampled = cv2.resize(pixels, leaves.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return _accumulate_colours(
        leaves, np.asarray(sampled, np.uint8), _build_lookup_table(), leaf_count
    )


def compute_colour_fractions(regions: Records) -> Floats:
    """Return each colour's fraction of one photo's `regions`, in the order of COLOUR_NAMES."""
    leaves = regions[regions["first_level"] == 0]
    areas: Floats = leaves["area"].astype(np.float64) @ leaves["colours"]
    return areas / float(areas.sum())


def to_lab(rgb: Bytes) -> Floats:
    """Convert (n, 3) sRGB colours to CIELAB, where a distance of about 2 is just noticeable."""
    packed = cv2.cvtColor(np.ascontiguousarray(rgb)[None], cv2.COLOR_RGB2Lab)[0]
    offsets, scales = np.array([[0, 128, 128], [100 / 255, 1, 1]], np.float32)
    colours: Floats = (packed - offsets) * scales
    return colours


@cache
def _build_lookup_table() -> Bytes:
    """Map RGB bins to indices in COLOUR_NAMES, by the first rule that matches.

    The rules were checked against the xkcd colour survey. Grey is wide to allow for daylight tints.
    """
    side = 256 // LOOKUP_STEP
    rgb = (np.indices((side,) * 3).reshape(3, -1).T * LOOKUP_STEP + LOOKUP_STEP // 2).astype(
        np.uint8
    )
    hue, saturation, value = cv2.cvtColor(rgb[None] / np.float32(255), cv2.COLOR_RGB2HSV)[0].T
    chroma = saturation * value
    neutral = (chroma < 0.1) | (saturation < 0.15)
    reddish = (hue < 14) | (hue >= 340)
    rules = [
        ("black", (value < 0.15) | ((value < 0.25) & neutral)),
        ("white", neutral & (value > 0.75)),
        ("grey", neutral),
        ("pink", reddish & (saturation < 0.55) & (value > 0.65)),
        ("brown", (hue < 14) & (saturation < 0.55)),
        ("red", reddish),
        ("orange", (hue < 40) & (saturation > 0.55) & (value > 0.72)),
        ("brown", (hue < 40) | ((hue < 52) & (value < 0.62))),
        ("yellow", (hue < 66) & (value >= 0.62)),
        ("green", hue < 175),
        ("blue", hue < 255),
        ("purple", (hue < 298) | (value < 0.7)),
    ]
    colour_indices = np.select(
        [condition for _, condition in rules],
        [COLOUR_NAMES.index(name) for name, _ in rules],
        COLOUR_NAMES.index("pink"),
    )
    return colour_indices.astype(np.uint8).reshape((side,) * 3)


@numba.njit(cache=True, nogil=True)
def _accumulate_colours(
    leaves: Bytes, pixels: Pixels, lookup_table: Bytes, leaf_count: int
) -> tuple[Integers, Integers]:
    colour_counts, sums = (
        np.zeros((leaf_count, len(COLOUR_NAMES)), np.int64),
        np.zeros((leaf_count, 3), np.int64),
    )
    for y in range(leaves.shape[0]):
        for x in range(leaves.shape[1]):
            leaf, red, green, blue = leaves[y, x], pixels[y, x, 0], pixels[y, x, 1], pixels[y, x, 2]
            colour_counts[
                leaf, lookup_table[red // LOOKUP_STEP, green // LOOKUP_STEP, blue // LOOKUP_STEP]
            ] += 1
            sums[leaf, 0] += red
            sums[leaf, 1] += green
            sums[leaf, 2] += blue
    return colour_counts, sums
