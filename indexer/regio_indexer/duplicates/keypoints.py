"""SIFT keypoints (Lowe, 2004), and estimation of the similarity transform between two photos."""

from collections.abc import Sequence

import cv2
import numpy as np

from regio_indexer.arrays import Bytes, Floats, Records

WORKING_SIDE = 320  # pixels; photos are compared at about this size, or less
MAX_KEYPOINTS = 300  # the strongest keypoints of each photo
CONTRAST_THRESHOLD = 0.02  # half of OpenCV's default, so that a faded copy keeps its keypoints
LOWE_RATIO = 0.75  # of the distances to the nearest and the second nearest keypoint
REPROJECTION_THRESHOLD = 2.0  # pixels
MIN_INLIERS = 6

KEYPOINT_DTYPE = np.dtype([("position", "<f4", 2), ("code", "u1", 16)])
"""The code has a bit for each of SIFT's 128 bins: whether it is above their median."""


def decode_preview(preview: bytes) -> Bytes:
    """Decode the JPEG `preview` to greyscale at its full size."""
    pixels = cv2.imdecode(np.frombuffer(preview, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert pixels is not None
    return np.asarray(pixels)


def downscale(pixels: Bytes) -> Bytes:
    """Resize `pixels` to the working size, to which keypoint positions refer."""
    scale = min(1, WORKING_SIDE * np.sqrt(0.75 / pixels.size))
    size = [max(1, round(side * scale)) for side in pixels.shape[::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def detect_keypoints(preview: bytes) -> Records:
    sift = cv2.SIFT.create(
        MAX_KEYPOINTS, contrastThreshold=CONTRAST_THRESHOLD, enable_precise_upscale=True
    )
    points, descriptors = sift.detectAndCompute(downscale(decode_preview(preview)), None)
    keypoints = np.zeros(len(points), KEYPOINT_DTYPE)
    if points:
        keypoints["position"] = cv2.KeyPoint.convert(points)
        keypoints["code"] = np.packbits(
            descriptors > np.median(descriptors, axis=1, keepdims=True), axis=1
        )
    return keypoints[:MAX_KEYPOINTS]


def match_keypoints(a: Records, b: Records) -> tuple[Floats, Floats]:
    """Return the positions in `a` and `b` of mutual nearest neighbours that pass the ratio test."""
    if min(len(a), len(b)) < MIN_INLIERS:
        return np.zeros((0, 2)), np.zeros((0, 2))
    signs_a, signs_b = (
        np.unpackbits(keypoints["code"], axis=1) - np.float32(0.5) for keypoints in (a, b)
    )
    distances = 64 - 2 * signs_a @ signs_b.T  # Hamming distances
    rows, nearest = np.arange(len(a)), distances.argmin(axis=1)
    min_distances = distances[rows, nearest]
    is_mutual = min_distances == distances.min(axis=0)[nearest]
    distances[rows, nearest] = np.inf
    is_match = is_mutual & (min_distances < LOWE_RATIO * distances.min(axis=1))
    return a["position"][is_match], b["position"][nearest[is_match]]


def estimate_transform(a: Records, b: Records) -> Floats | None:
    """Return the (2, 3) similarity transform from `a` to `b` by RANSAC, or None if none fits."""
    source, target = match_keypoints(a, b)
    if len(source) < MIN_INLIERS:
        return None
    transform, inliers = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=REPROJECTION_THRESHOLD, maxIters=300
    )
    if transform is None or len(np.unique(target[inliers.ravel() > 0], axis=0)) < MIN_INLIERS:
        return None
    return np.asarray(transform, np.float64)


def check_alignments(keypoints: Records, candidates: Sequence[Records]) -> list[bool]:
    return [estimate_transform(keypoints, candidate) is not None for candidate in candidates]
