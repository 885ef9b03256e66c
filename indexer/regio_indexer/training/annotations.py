"""Converts a training photo's annotated boxes and outlines into region and object targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from regio_indexer.arrays import Bools, Box, Floats, Integers
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.boxes import (
    MATCH_IOU_THRESHOLD,
    compute_box_areas,
    compute_iou,
    to_grid_slices,
    unpack_boxes,
)

IGNORE_IOU_THRESHOLD = 0.3  # intersection over union
RASTER_SIZE = 512  # the side length, in cells, of the grid on which shapes are rasterised


@dataclass(frozen=True)
class AnnotatedShape:
    class_index: int
    box: Box
    polygons: Sequence[Sequence[float]] = ()  # x, y, x, y and so on, in fractions
    run_lengths: Sequence[int] = ()  # column-major RLE: alternating outside and inside pixel counts
    is_crowd: bool = False
    box_if_size_swapped: Box | None = None  # used if the annotation's size ignores EXIF orientation

    @property
    def has_outline(self) -> bool:
        return bool(self.polygons or self.run_lengths)


@dataclass(frozen=True)
class ShapeAnnotation:
    shapes: Sequence[AnnotatedShape]
    width: int = 0  # of the annotated photo; 0 if unknown
    height: int = 0
    sha256: str = ""  # of the file that was labelled, if it is known
    has_sidecar_orientation: bool = False


def rasterise_shapes(
    shapes: Sequence[AnnotatedShape], width: int, height: int, fill_value: int
) -> Integers:
    """Return (RASTER_SIZE, RASTER_SIZE) class indices, with `fill_value` outside all `shapes`.

    Where shapes overlap, the smaller takes precedence, then the earlier.
    """
    raster, min_areas = (
        np.full((RASTER_SIZE, RASTER_SIZE), fill_value),
        np.full((RASTER_SIZE, RASTER_SIZE), np.inf),
    )
    for shape in shapes:
        cells = _rasterise_shape(shape, width, height)
        is_visible = cells & (min_areas > cells.sum())
        raster[is_visible], min_areas[is_visible] = shape.class_index, cells.sum()
    return raster


def assign_object_targets(
    shapes: Sequence[AnnotatedShape], photo: RegionBatch, class_count: int
) -> Floats:
    """Return (objects, classes) targets: 1 for each box's best object, 0 if no box is near.

    An object in a crowd, or one that overlaps a box less well, is ambiguous and gets NaN.
    """
    boxes = unpack_boxes(photo.regions[photo.is_object])
    targets = np.zeros((len(boxes), class_count), np.float32)
    for shape in sorted(shapes, key=lambda shape: not shape.is_crowd):
        box = np.array(shape.box)
        if shape.is_crowd:
            intersection = compute_box_areas(boxes.clip(np.tile(box[:2], 2), np.tile(box[2:], 2)))
            targets[
                intersection >= MATCH_IOU_THRESHOLD * compute_box_areas(boxes), shape.class_index
            ] = np.nan
        else:
            iou, class_targets = compute_iou(boxes, box), targets[:, shape.class_index]
            class_targets[(iou > IGNORE_IOU_THRESHOLD) & (class_targets == 0)] = np.nan
            class_targets[(iou >= MATCH_IOU_THRESHOLD) & (iou == iou.max(initial=0))] = 1
    return targets


def _rasterise_shape(shape: AnnotatedShape, width: int, height: int) -> Bools:
    if shape.run_lengths:
        xs, ys = (
            ((np.arange(RASTER_SIZE) + 0.5) * side / RASTER_SIZE).astype(int)
            for side in (width, height)
        )
        runs = np.searchsorted(
            np.cumsum(shape.run_lengths), xs * height + ys[:, None], side="right"
        )
        return np.asarray(runs % 2 == 1)
    canvas = Image.new("1", (RASTER_SIZE, RASTER_SIZE))
    for points in shape.polygons:
        ImageDraw.Draw(canvas).polygon([RASTER_SIZE * value for value in points], fill=1)
    cells = np.array(canvas)
    if not shape.polygons:
        cells[to_grid_slices(np.array(shape.box), cells.shape)] = True
    return cells
