"""Geometric verification: warp one photo onto another and compare all pixels, not only keypoints.

A shared watermark matches only in one corner. In a second shot of a scene, the framing, the
foreground or the subject has moved.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats, Records
from regio_indexer.duplicates.borders import has_border
from regio_indexer.duplicates.keypoints import (
    REPROJECTION_THRESHOLD,
    decode_preview,
    downscale,
    estimate_transform,
    match_keypoints,
)
from regio_indexer.duplicates.registration import blur, register, warp
from regio_indexer.duplicates.text_changes import measure_difference

MIN_SCALE = 0.1
MIN_AREA_RATIO = 0.15  # area of a crop, relative to the larger image
MIN_CONTAINMENT = 0.985  # fraction of the smaller image that lies inside the larger
BLUR_SIGMA = 1.0  # pixels; suppresses compression noise
BLOCK_SIDE = 12  # pixels
MIN_BLOCK_STD = 4.0  # grey levels; blocks with a lower standard deviation are not compared
MIN_BLOCK_CORRELATION = 0.85  # for a matching block; invariant to brightness and contrast
MIN_MATCHING_FRACTION = 0.6  # of the compared blocks; a caption may cover the others
MIN_MATCHING_BLOCKS = 6
DISPLACED_KEYPOINT_THRESHOLD = 4  # this many displaced matches indicate that an object has moved


@dataclass(frozen=True)
class DuplicateCandidate:
    preview: bytes
    keypoints: Records


@dataclass(frozen=True)
class PairResult:
    """The result of comparing two images with the same layout."""

    is_copy: bool  # false if their text differs
    difference: float  # see Difference.peak
    has_border: tuple[bool, bool]  # for each image, whether it adds a border to the other


def compare_pair(first: DuplicateCandidate, second: DuplicateCandidate) -> PairResult | None:
    """Return None if the layouts differ. A copy may be resized, cropped, retouched or captioned."""
    if (estimate := estimate_transform(first.keypoints, second.keypoints)) is None:
        return None
    full = decode_preview(first.preview), decode_preview(second.preview)
    small = downscale(full[0]), downscale(full[1])
    if not _have_same_layout(first, second, small, estimate):
        return None
    forward = np.vstack([estimate, [0, 0, 1]])
    backward = np.linalg.inv(forward)
    borders = has_border(small[0], small[1], backward), has_border(small[1], small[0], forward)
    transform = _build_scaling(small[1], full[1]) @ forward @ _build_scaling(full[0], small[0])
    if _compute_scale(transform) > 1:
        full, transform = (full[1], full[0]), np.linalg.inv(transform)
    difference = measure_difference(register(*full, transform))
    return PairResult(not difference.has_text_change, difference.peak, borders)


def _have_same_layout(
    first: DuplicateCandidate,
    second: DuplicateCandidate,
    pixels: tuple[Bytes, Bytes],
    transform: Floats,
) -> bool:
    fine, coarse = pixels
    source, target = match_keypoints(first.keypoints, second.keypoints)
    if _compute_scale(transform) > 1:
        fine, coarse, source, target = coarse, fine, target, source
        transform = np.asarray(cv2.invertAffineTransform(transform), np.float64)
    scale = _compute_scale(transform)
    smaller, larger = sorted([fine.size * scale**2, coarse.size])
    if scale < MIN_SCALE or smaller < MIN_AREA_RATIO * larger:
        return False
    covered = warp(np.ones(fine.shape, np.float32), transform, coarse, cv2.BORDER_CONSTANT)
    if covered.sum() < MIN_CONTAINMENT * smaller:
        return False
    warped = warp(blur(fine, BLUR_SIGMA / scale), transform, coarse)
    matching, mismatched = _compare_blocks(warped, blur(coarse, BLUR_SIGMA), covered)
    if matching.sum() < max(
        MIN_MATCHING_BLOCKS, MIN_MATCHING_FRACTION * (matching.sum() + mismatched.sum())
    ):
        return False
    return (
        _count_displaced_keypoints(
            source @ transform[:, :2].T + transform[:, 2], target, mismatched
        )
        < DISPLACED_KEYPOINT_THRESHOLD
    )


def _compare_blocks(a: Floats, b: Floats, coverage: Floats) -> tuple[Bools, Bools]:
    """Return masks of the matching and the mismatched blocks. Flat blocks are in neither."""
    x, y = (blocks - blocks.mean(axis=2, keepdims=True) for blocks in map(_split_blocks, (a, b)))
    stds = x.std(axis=2), y.std(axis=2)
    is_comparable = (_split_blocks(coverage).min(axis=2) > 0.99) & (
        np.maximum(*stds) > MIN_BLOCK_STD
    )
    is_correlated = (x * y).mean(axis=2) > MIN_BLOCK_CORRELATION * stds[0] * stds[1]
    return is_comparable & is_correlated, is_comparable & ~is_correlated


def _count_displaced_keypoints(expected: Floats, actual: Floats, mismatched_blocks: Bools) -> int:
    """Count displaced matches with both ends in `mismatched_blocks`.

    False matches within a repeated pattern lie in matching blocks, and are not counted.
    """
    displaced = np.linalg.norm(actual - expected, axis=1) > 2 * REPROJECTION_THRESHOLD
    for positions in (expected, actual):
        columns, rows = (positions // BLOCK_SIDE).astype(int).T
        inside = (
            (rows >= 0)
            & (rows < len(mismatched_blocks))
            & (columns >= 0)
            & (columns < mismatched_blocks.shape[1])
        )
        displaced &= inside & mismatched_blocks[rows * inside, columns * inside]
    return len(np.unique(actual[displaced], axis=0))


def _compute_scale(transform: Floats) -> float:
    return float(np.hypot(*transform[0, :2]))


def _build_scaling(source: Bytes, target: Bytes) -> Floats:
    """Return the (3, 3) transform between the pixel centres of two sizes of one image."""
    y, x = np.divide(target.shape, source.shape)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _split_blocks(pixels: Floats) -> Floats:
    """Reshape `pixels` to (block rows, block columns, BLOCK_SIDE ** 2)."""
    rows, columns = (side // BLOCK_SIDE for side in pixels.shape)
    grid = pixels[: rows * BLOCK_SIDE, : columns * BLOCK_SIDE].reshape(
        rows, BLOCK_SIDE, columns, BLOCK_SIDE
    )
    return grid.swapaxes(1, 2).reshape(rows, columns, BLOCK_SIDE**2)
