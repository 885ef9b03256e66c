"""A pyramid of superpixels, merged by their colour and by the model's patch tokens."""

import math

import cv2
import numpy as np

from regio_indexer.arrays import Floats, Integers, Pixels
from regio_indexer.segment.pyramid import Pyramid, build_pyramid
from regio_indexer.segment.resample import resize_nearest
from regio_indexer.segment.superpixels import compute_superpixels

WORKING_AREA = 160 * 160  # maximum size of the label map, in pixels
SUPERPIXEL_COUNT = 300
# The finest level captures small objects, so it gets most of the 64 regions. Tuned on COCO.
LEVEL_SIZES, PARTITION_LEVEL = (48, 12, 4), 1
LATE_TOKEN_WEIGHT = 0.4  # the early tokens have 1 minus this weight; tuned on COCO
COLOUR_WEIGHT = 0.02  # of one Lab unit, relative to unit-norm tokens; tuned on MSRC


def segment_by_tokens(
    pixels: Pixels, early_tokens: Floats, late_tokens: Floats, layout: Integers
) -> tuple[Pyramid, Floats]:
    """Return the pyramid, and (regions, patches): the fraction of each patch in each region.

    `early_tokens` and `late_tokens` have a row per patch. `layout` is the grid of row indices.
    """
    lab = _resize_to_lab(pixels)
    cells = compute_superpixels(lab, SUPERPIXEL_COUNT)
    coverage = compute_patch_coverage(cells, layout)
    token_features = (
        coverage
        / coverage.sum(axis=1, keepdims=True)
        @ _compute_patch_features(early_tokens, late_tokens)
    )
    areas = np.bincount(cells.ravel())
    colours = [
        np.bincount(cells.ravel(), lab[..., channel].ravel()) / areas for channel in range(3)
    ]
    features = np.column_stack([token_features, COLOUR_WEIGHT * np.transpose(colours)])
    pyramid = build_pyramid(cells, features, LEVEL_SIZES, PARTITION_LEVEL)
    leaves = np.empty(len(areas), np.uint8)
    leaves[cells] = pyramid.leaves
    return pyramid, pyramid.members[:, leaves].astype(np.float32) @ coverage


def _compute_patch_features(early_tokens: Floats, late_tokens: Floats) -> Floats:
    """Return (patches, patches) features with the pairwise distances of the concatenated tokens.

    Early tokens encode texture, and are normalised individually. Late tokens keep their relative
    norms: a small object that the model recognises is then an outlier, and keeps its own region.
    """
    early_tokens, late_tokens = (
        early_tokens - early_tokens.mean(axis=0),
        late_tokens - late_tokens.mean(axis=0),
    )
    early_tokens /= np.linalg.norm(early_tokens, axis=1, keepdims=True) + 1e-6
    late_tokens /= np.linalg.norm(late_tokens) / math.sqrt(len(late_tokens)) + 1e-6
    gram = (1 - LATE_TOKEN_WEIGHT) * (early_tokens @ early_tokens.T) + LATE_TOKEN_WEIGHT * (
        late_tokens @ late_tokens.T
    )
    return np.asarray(np.linalg.cholesky(gram + 1e-3 * np.eye(len(early_tokens))), np.float32)


def _resize_to_lab(pixels: Pixels) -> Floats:
    height, width = pixels.shape[:2]
    scale = min(math.sqrt(WORKING_AREA / (height * width)), 1)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small / np.float32(255), cv2.COLOR_RGB2Lab))


def compute_patch_coverage(cells: Integers, layout: Integers) -> Floats:
    """Return (cells, patches): the fraction of each patch in each cell."""
    shape = tuple(map(max, cells.shape, layout.shape))
    pairs = resize_nearest(cells, shape).astype(np.int64) * layout.size + resize_nearest(
        layout, shape
    )
    counts = np.bincount(pairs.ravel(), minlength=(int(cells.max()) + 1) * layout.size)
    coverage = counts.reshape(-1, layout.size).astype(np.float32)
    return np.asarray(coverage / coverage.sum(axis=0))
