"""Boxes, as arrays whose last axis is x0, y0, x1, y1, and the geometry of objects."""

import math

import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers, Pixels, Records
from regio_indexer.describe.colours import FRACTION_SCALE, sum_leaf_colours
from regio_indexer.describe.geometry import (
    COORDINATE_SCALE,
    NO_LEVEL,
    REGION_DTYPE,
    STD_SCALE,
    is_object,
)
from regio_indexer.describe.topology import pack_bitsets
from regio_indexer.segment.pyramid import NO_PARENT, Pyramid

CENTRE_CROP_FRACTION = 0.7  # of each side; an object's colours are measured in this centre crop
COLOUR_GRID_SIZE = 16  # samples along each side of the centre crop
MATCH_IOU_THRESHOLD = 0.5  # a box matches an object at this IoU, as in detection benchmarks
# An object is within a region that covers more than this fraction of the cells around its box.
MIN_ENCLOSURE_FRACTION = 0.6


def compute_box_areas(boxes: Floats) -> Floats:
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def compute_iou(a: Floats, b: Floats) -> Floats:
    """Return the intersection over union of the boxes `a` and `b`, with broadcasting."""
    corners = np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    intersection = compute_box_areas(np.concatenate(corners, axis=-1))
    return intersection / (compute_box_areas(a) + compute_box_areas(b) - intersection)


def unpack_boxes(rows: Records) -> Floats:
    return np.asarray(rows["box"] / np.float32(COORDINATE_SCALE))


def to_grid_slices(box: Floats, shape: tuple[int, ...], margin: int = 0) -> tuple[slice, slice]:
    """Return the non-empty row and column slices that `box` intersects in a grid of `shape`."""

    def to_slice(start: float, end: float, cell_count: int) -> slice:
        first = min(math.floor(start * cell_count), cell_count - 1)
        return slice(max(first - margin, 0), max(math.ceil(end * cell_count), first + 1) + margin)

    x0, y0, x1, y1 = box.tolist()
    return to_slice(y0, y1, shape[0]), to_slice(x0, x1, shape[1])


def compute_bounding_box(mask: Bools) -> Floats:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    corners = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
    return np.asarray(corners / np.tile(mask.shape[::-1], 2))


def find_matching_object(box: Floats, rows: Records) -> int | None:
    """Return the index of the object in one photo's `rows` that best matches `box`, or None."""
    ious = compute_iou(unpack_boxes(rows), box) * is_object(rows)
    return int(ious.argmax()) if ious.max() >= MATCH_IOU_THRESHOLD else None


def measure_objects(boxes: Floats, pyramid: Pyramid, pixels: Pixels) -> Records:
    """Return REGION_DTYPE records for `boxes`, with the regions each touches and lies within."""
    objects = np.zeros(len(boxes), REGION_DTYPE)
    objects["number"] = len(pyramid.parents) + np.arange(len(boxes))
    objects["parent"], objects["first_level"], objects["last_level"] = NO_PARENT, NO_LEVEL, NO_LEVEL
    centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    objects["box"], objects["centre"] = (
        np.rint(boxes * COORDINATE_SCALE),
        np.rint(centres * COORDINATE_SCALE),
    )
    objects["area"] = np.maximum(np.rint(compute_box_areas(boxes) * COORDINATE_SCALE), 1)
    objects["spread"] = np.ceil(sides / np.sqrt(12) * STD_SCALE)

    centre_crops = np.hstack(
        [centres - CENTRE_CROP_FRACTION * sides / 2, centres + CENTRE_CROP_FRACTION * sides / 2]
    )
    if len(boxes):
        objects["colours"], objects["mean"] = _measure_box_colours(centre_crops, pixels)
        inner, outer = (_count_leaf_cells(boxes, pyramid, margin) for margin in (0, 2))
        members, ring = pyramid.members.T.astype(np.float64), outer - inner
        objects["neighbours"] = pack_bitsets(outer @ members > 0)
        objects["within"] = pack_bitsets(
            ring @ members > MIN_ENCLOSURE_FRACTION * ring.sum(axis=1, keepdims=True)
        )
    return objects


def _measure_box_colours(boxes: Floats, pixels: Pixels) -> tuple[Floats, Integers]:
    """Return each box's colour-name fractions, times FRACTION_SCALE, and its mean RGB."""
    grid = np.zeros((COLOUR_GRID_SIZE, COLOUR_GRID_SIZE), np.uint8)
    totals = (sum_leaf_colours(grid, pixels[to_grid_slices(box, pixels.shape)], 1) for box in boxes)
    colour_counts, sums = map(np.concatenate, zip(*totals, strict=True))
    return np.rint(colour_counts / grid.size * FRACTION_SCALE), sums // grid.size


def _count_leaf_cells(boxes: Floats, pyramid: Pyramid, margin: int) -> Integers:
    """Return (boxes, leaves): the number of cells of each leaf in each box plus `margin`."""
    leaves, leaf_count = pyramid.leaves, pyramid.members.shape[1]
    crops = (leaves[to_grid_slices(box, leaves.shape, margin)] for box in boxes)
    return np.array([np.bincount(crop.ravel(), minlength=leaf_count) for crop in crops])
