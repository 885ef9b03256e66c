"""Distinguish an image with an added border, such as a screenshot, from the original of a crop."""

import numpy as np

from regio_indexer.arrays import Bytes, Floats

SAMPLE_OFFSET = 3.0  # pixels to either side of the inner image's edge
FLAT_TOLERANCE = 8  # grey levels
MIN_FLAT_SHARE = 0.8  # of the samples outside an edge
MIN_STEP_SHARE = 0.5  # of the samples along an edge


def has_border(outer: Bytes, inner: Bytes, transform: Floats) -> bool:
    """Whether `outer` is flat around `inner`, with a step in brightness along one of its edges.

    The (3, 3) `transform` maps `inner` to `outer`. An original continues across a crop's edges.
    """
    height, width = inner.shape
    corners = np.array([(0, 0, 1), (width, 0, 1), (width, height, 1), (0, height, 1)])
    corners = corners @ transform[:2].T
    has_step = False
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        normal = (start + end) / 2 - corners.mean(axis=0)
        offset = SAMPLE_OFFSET * normal / np.linalg.norm(normal)
        edge = np.linspace(start, end, 60)[5:-5]
        points = np.rint([edge + offset, edge - offset]).astype(int)
        if (points < 0).any() or (points >= outer.shape[::-1]).any():
            continue  # `outer` has no margin on this side
        outside, inside = outer[points[..., 1], points[..., 0]].astype(int)
        if (np.abs(outside - np.median(outside)) <= FLAT_TOLERANCE).mean() < MIN_FLAT_SHARE:
            return False
        has_step |= (np.abs(outside - inside) > 2 * FLAT_TOLERANCE).mean() >= MIN_STEP_SHARE
    return bool(has_step)
