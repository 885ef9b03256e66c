"""The vision tower: from a photo to a token for each of its patches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.special import softmax

from regio_indexer.arrays import Floats, Integers, Pixels
from regio_indexer.inference.runners import GraphRunner

TILING_DISTORTION_RATIO = 2  # a photo is tiled only if that reduces its distortion by this factor


@dataclass(frozen=True)
class PatchFeatures:
    """The per-patch outputs of one forward pass, in the model's patch order."""

    layout: Integers  # (rows, columns): the patch index at each position in the photo
    logits: Floats  # (patches, heads): the pooling head's attention logits
    values: Floats  # (patches, width): the pooling head's attention values
    # (patches, width), if requested: tokens at a third of the depth, which are still local
    early: Floats = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def pooled(self) -> Floats:
        """(width,): the values, pooled as the model pools a whole photo."""
        weights, by_head = softmax(self.logits, axis=0), self.values.reshape(*self.logits.shape, -1)
        return np.asarray(np.einsum("ph,phd->hd", weights, by_head).ravel())


def encode_images(
    runner: GraphRunner, images: Sequence[Pixels], output_names: Sequence[str]
) -> list[PatchFeatures]:
    side, grid = runner.shapes["pixels"][0], math.isqrt(runner.shapes["values"][0])
    squares, layouts = zip(*(tile_strip(pixels, side, grid) for pixels in images), strict=True)
    return [
        PatchFeatures(layout, **dict(zip(output_names, arrays, strict=True)))
        for layout, *arrays in zip(layouts, *runner.run(squares, output_names), strict=True)
    ]


def tile_strip(pixels: Pixels, side: int, grid_size: int) -> tuple[Pixels, Integers]:
    """Return `pixels` as a `side` x `side` square, and the layout of its `grid_size`**2 patches.

    A photo of ordinary aspect ratio is resized to a square, as in training. A long strip is split
    into segments, which are stacked.
    """
    height, width = pixels.shape[:2]
    aspect = max(height, width) / min(height, width)
    segment_count = min(
        (count for count in range(1, grid_size + 1) if grid_size % count == 0),
        key=lambda count: abs(math.log(aspect / TILING_DISTORTION_RATIO / count**2)),
    )
    long_axis, short_axis = (1, 0) if width >= height else (0, 1)
    size = (side * segment_count, side // segment_count)[:: 1 if long_axis else -1]
    square = np.concatenate(
        np.split(resize_image(pixels, *size), segment_count, long_axis), short_axis
    )
    patch_indices = np.arange(grid_size * grid_size).reshape(grid_size, grid_size)
    return square, np.concatenate(np.split(patch_indices, segment_count, short_axis), long_axis)


def resize_image(pixels: Pixels, width: int, height: int) -> Pixels:
    shrinks = width <= pixels.shape[1] and height <= pixels.shape[0]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method))
