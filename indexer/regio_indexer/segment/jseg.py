"""JSEG: segmentation by colour and texture (Deng and Manjunath, 2001; thesis, section 3.1)."""

import cv2
import numpy as np

from regio_indexer.arrays import Bytes, Floats, Integers
from regio_indexer.describe.palette import assign_clusters, fit_palette
from regio_indexer.segment.j_image import compute_j_image
from regio_indexer.segment.merge import merge_by_histogram
from regio_indexer.segment.region_growing import split_regions

COLOUR_SAMPLE_COUNT = 2000  # pixels that the colour classes are fitted to
ROUGHNESS_SCALE = 10.0  # a pixel at this LUV distance from its local median has weight 1/e

# Tuned on BSDS500's validation photos.
MAX_COLOUR_CLASSES = 16
MIN_CLASS_DISTANCE = 6.0  # in LUV units
SCALES = ((4, 32), (2, 12))  # (window radius, minimum seed area), coarsest first


def segment_jseg(luv: Floats, max_regions: int) -> Integers:
    """Label (height, width, 3) CIE LUV pixels with up to `max_regions` connected regions from 0."""
    class_map = quantise_colours(luv)
    j_images = [compute_j_image(class_map, radius) for radius, _ in SCALES]
    regions: Integers = np.zeros(class_map.shape, np.int32)
    for scale, (_, min_seed_area) in enumerate(SCALES):
        regions = split_regions(regions, j_images[scale:], min_seed_area)
    return merge_by_histogram(regions, class_map, _compute_gradient_magnitude(luv), max_regions)


def quantise_colours(luv: Floats) -> Bytes:
    """Return the class map. Smooth areas have more weight, as colour is more perceptible there."""
    smooth = np.asarray(cv2.medianBlur(luv, 3), np.float32)
    step = luv[..., 0].size // COLOUR_SAMPLE_COUNT | 1  # odd, so samples rarely align in columns
    colours = np.ascontiguousarray(smooth.reshape(-1, 3)[::step])
    roughness = np.linalg.norm(luv.reshape(-1, 3)[::step] - colours, axis=1)
    centres, _ = fit_palette(
        colours, np.exp(-roughness / ROUGHNESS_SCALE), MAX_COLOUR_CLASSES, MIN_CLASS_DISTANCE
    )
    class_map: Bytes = assign_clusters(luv.reshape(-1, 3), centres).reshape(luv.shape[:2])
    return class_map


def _compute_gradient_magnitude(luv: Floats) -> Floats:
    """Return the magnitude of the colour gradient, in LUV units per pixel."""
    smooth = cv2.GaussianBlur(luv, (0, 0), 1)
    dx, dy = (cv2.Sobel(smooth, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    magnitude: Floats = np.sqrt((dx * dx + dy * dy) @ np.ones(3, np.float32))
    return magnitude
