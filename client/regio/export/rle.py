"""COCO's run-length encoding (RLE) of a region's mask, at the upright photo's size."""

from typing import Any

import numpy as np

from regio.results import Region


def encode_segmentation(region: Region, width: int, height: int) -> dict[str, Any]:
    runs = _compute_column_runs(region, width, height)
    rle = {"size": [height, width], "counts": _compress_runs(runs)}
    return {"area": int(runs[1::2].sum()), "segmentation": rle}


def _compute_column_runs(region: Region, width: int, height: int) -> np.ndarray:
    """Return column-major run lengths, without allocating the `height` x `width` mask."""
    rows = region.grid_size[1]
    cells = region.mask_at(width, rows).T.ravel()
    column, row = np.divmod(np.flatnonzero(np.diff(cells, prepend=False)), rows)
    first_pixel = (2 * row * height + rows - 1) // (2 * rows)  # the first centred in that grid row
    return np.asarray(np.diff(column * height + first_pixel, prepend=0, append=width * height))


def _compress_runs(runs: np.ndarray) -> str:
    """Encode `runs` as COCO text: 5 bits per character; from index 3, runs[i] - runs[i - 2]."""
    values = runs.astype(np.int64)
    values[3:] -= runs[1:-2]
    shifted = values[:, None] >> (5 * np.arange(8))
    digits = shifted & 0x1F
    continues = (shifted >> 5) != np.where(digits & 0x10, -1, 0)
    is_used = np.arange(8) <= continues.argmin(axis=1)[:, None]
    characters: np.ndarray = (digits + 0x20 * continues + 48)[is_used]
    return characters.astype(np.uint8).tobytes().decode()
