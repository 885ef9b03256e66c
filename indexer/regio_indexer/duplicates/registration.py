"""Sub-pixel registration of two previews at their full resolution."""

from dataclasses import dataclass

import cv2
import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats

BASE_SIGMA = 0.6  # pixels of Gaussian blur, against aliasing and JPEG artefacts
EXTRA_SIGMAS = (0.4, 0.55, 0.75, 1.0)  # tried on the sharper image
MIN_EDGE_CONTRAST = 15.0  # grey levels
MAX_TRACKING_ERROR = 0.4  # pixels
BORDER_WIDTH = 4  # pixels of the overlap that are not compared


@dataclass(frozen=True)
class RegisteredPair:
    """Two grey images on one pixel grid, with equal sharpness and contrast."""

    first: Floats
    second: Floats
    overlap: Bools


def register(fine: Bytes, coarse: Bytes, transform: Floats) -> RegisteredPair:
    """Warp `fine` onto `coarse`. The (3, 3) `transform` between them may be off by a few pixels."""
    scale = min(1, np.sqrt(np.linalg.det(transform)))
    source, second = blur(fine, BASE_SIGMA / scale), blur(coarse, BASE_SIGMA)
    transform = _estimate_correction(warp(source, transform, second), second) @ transform
    covered = warp(np.ones_like(source), transform, second, cv2.BORDER_CONSTANT) > 0.99
    kernel = np.ones((2 * BORDER_WIDTH + 1,) * 2)
    overlap = cv2.erode(covered.astype(np.uint8), kernel, borderValue=[0]) > 0
    first = warp(source, transform, second)
    edges = overlap & (np.minimum(*map(compute_contrast, (first, second))) > MIN_EDGE_CONTRAST)
    if edges.any():
        first, second = _match_sharpness(first, second, edges)
        gain = np.sqrt(np.median(compute_contrast(second)[edges] / compute_contrast(first)[edges]))
        first, second = first * gain, second / gain
    return RegisteredPair(first, second, overlap)


def compute_contrast(pixels: Floats) -> Floats:
    """Return the range of grey levels in each pixel's 7 x 7 neighbourhood."""
    return np.asarray(cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((7, 7))), np.float32)


def blur(pixels: Bytes | Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), sigma), np.float32)


def warp(
    pixels: Floats, transform: Floats, onto: Bytes | Floats, border: int = cv2.BORDER_REPLICATE
) -> Floats:
    """Warp `pixels` to the grid of `onto`, by the first two rows of `transform`."""
    size = onto.shape[::-1]
    warped = cv2.warpAffine(pixels, transform[:2], size, flags=cv2.INTER_CUBIC, borderMode=border)
    return np.asarray(warped, np.float32)


def _estimate_correction(first: Floats, second: Floats) -> Floats:
    """Return the residual (3, 3) affine transform, by Lucas-Kanade corner tracking and RANSAC."""
    source, target = _normalize_contrast(first), _normalize_contrast(second)
    corners = cv2.goodFeaturesToTrack(source, maxCorners=200, qualityLevel=0.05, minDistance=8)
    if corners is None or len(corners) < 3:
        return np.eye(3)
    tracked, _, _ = cv2.calcOpticalFlowPyrLK(
        source, target, corners, corners.copy(), winSize=(15, 15), maxLevel=0
    )
    correction, _ = cv2.estimateAffine2D(corners, tracked, ransacReprojThreshold=MAX_TRACKING_ERROR)
    return np.eye(3) if correction is None else np.vstack([correction, [0, 0, 1]])


def _normalize_contrast(pixels: Floats) -> Bytes:
    """Normalize the local mean and variance, as uint8. Tracking assumes constant brightness."""
    detail = pixels - blur(pixels, 4)
    normalized = detail / np.sqrt(blur(detail**2, 4) + 25)
    return np.asarray((128 + 40 * normalized).clip(0, 255), np.uint8)


def _match_sharpness(first: Floats, second: Floats, edges: Bools) -> tuple[Floats, Floats]:
    """Blur the sharper image until both have the same ratio of fine to coarse detail at `edges`."""

    def measure_sharpness(pixels: Floats) -> float:
        fine, coarse = (np.abs(pixels - blur(pixels, sigma))[edges].sum() for sigma in (1, 2))
        return float(fine / (coarse + 1))

    target = measure_sharpness(second)
    if measure_sharpness(first) < target:
        return _match_sharpness(second, first, edges)[::-1]
    candidates = [first, *(blur(first, sigma) for sigma in EXTRA_SIGMAS)]
    return min(candidates, key=lambda pixels: abs(measure_sharpness(pixels) - target)), second
