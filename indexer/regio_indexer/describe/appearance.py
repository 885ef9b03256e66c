"""The classic profile's region descriptor: colour moments, Gabor texture and dominant colours."""

import cv2
import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats, Integers, Pixels, Records
from regio_indexer.describe import gabor
from regio_indexer.describe.dominant_colours import DOMINANT_COLOUR_COUNT, extract_dominant_colours
from regio_indexer.describe.moments import compute_colour_moments
from regio_indexer.describe.pooling import compute_region_means

WORKING_AREA = 192 * 128  # pixels
APPEARANCE_DIMENSION = 36

APPEARANCE_DTYPE = np.dtype(
    [
        ("moments", "<f2", (4, 3)),
        ("class_texture", "<f2", (2, 4, 4)),  # mean and standard deviation by scale and orientation
        ("match_texture", "<f2", 48),  # square roots of the means, so strong edges do not dominate
        ("colours", "<f2", (DOMINANT_COLOUR_COUNT, 4)),
    ]
)


def resize_to_working_area(pixels: Pixels) -> Pixels:
    """Downscale `pixels` to at most about WORKING_AREA, for segmentation and colour features."""
    scale = min(np.sqrt(WORKING_AREA / pixels[..., 0].size), 1)
    height, width = (max(round(side * scale), 1) for side in pixels.shape[:2])
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def to_luv(pixels: Pixels) -> Floats:
    return np.asarray(cv2.cvtColor(pixels.astype(np.float32) / 255, cv2.COLOR_RGB2Luv), np.float32)


def describe_regions(pixels: Pixels, luv: Floats, leaves: Integers, members: Bools) -> Bytes:
    """Return an APPEARANCE_DTYPE record, as bytes, for each row of `members`.

    `luv` has the same height and width as `leaves`.
    """
    records = np.zeros(len(members), APPEARANCE_DTYPE)
    records["moments"] = compute_colour_moments(luv, leaves, members)
    records["colours"] = extract_dominant_colours(luv, leaves, members)
    spectrum = gabor.compute_spectrum(pixels)
    responses = gabor.compute_responses(spectrum, gabor.CLASS_BANK)
    mean, mean_square = (
        compute_region_means(maps, leaves, members) for maps in (responses, responses**2)
    )
    deviation = np.sqrt(np.abs(mean_square - mean**2))
    records["class_texture"] = np.hstack([mean, deviation]).reshape(-1, 2, 4, 4)
    responses = gabor.compute_responses(spectrum, gabor.MATCH_BANK)
    records["match_texture"] = np.sqrt(compute_region_means(responses, leaves, members))
    return records[:, None].view(np.uint8)


def view_appearance_records(descriptors: Bytes) -> Records:
    return np.ascontiguousarray(descriptors).view(APPEARANCE_DTYPE).reshape(-1)


def extract_appearance_features(descriptors: Bytes) -> Floats:
    """Return the (rows, APPEARANCE_DIMENSION) features of section 3.2.2.

    They are transformed to be approximately Gaussian, with similar variances.
    """
    records = view_appearance_records(descriptors)
    mean, deviation, third, fourth = records["moments"].astype(np.float64).transpose(1, 0, 2)
    deviation, fourth = deviation + 0.5, fourth + 0.5  # less than 0.5 is imperceptible
    texture = np.log(records["class_texture"].astype(np.float64) + 0.05).reshape(-1, 8, 4)
    return np.hstack(
        [
            mean[:, :1] / 10,
            2 * np.arcsinh(mean[:, 1:] / 10),  # separates near-greys as much as saturated colours
            2 * np.log(deviation),
            third / deviation,
            4 * np.log(fourth / deviation),
            texture[..., 0],
            texture[..., 2],
            (texture[..., 1] + texture[..., 3]) / 2,  # mirroring swaps the two diagonals
        ]
    )
