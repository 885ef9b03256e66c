"""Limits on file and image size, and the size of previews."""

import math

from regio_indexer.errors import BadInputError

MAX_FILE_BYTES = 256 * 2**20
MAX_PIXELS = 300_000_000
MAX_SIDE = 500_000
MAX_SAMPLE_BYTES = 2 * 2**30  # decompressed; limits images with high bit depth or many channels
MAX_JPEG_PIXELS = 2_000_000_000  # a JPEG is decoded at 1/8 scale
MAX_PROGRESSIVE_PIXELS = 500_000_000  # also 1/8 scale, but all DCT coefficients stay in memory

PREVIEW_SIDE = 512
STRIP_SHORT_SIDE = 128  # an elongated image's preview may exceed PREVIEW_SIDE to approach this
STRIP_LONG_SIDE = 4096

Size = tuple[int, int]
"""Width and height."""


def check_size(size: Size, max_pixels: int = MAX_PIXELS) -> None:
    width, height = size
    if width * height > max_pixels or max(size) > MAX_SIDE:
        raise BadInputError(
            f"the image is {width:,} x {height:,} pixels, past the limit of {max_pixels:,} "
            f"in total or {MAX_SIDE:,} per side"
        )


def compute_preview_size(size: Size, max_side: int = PREVIEW_SIDE) -> Size:
    """Scale `size` to at most about `max_side` ** 2 pixels. Keep the aspect; never upscale."""
    short, long = sorted(size)
    strip_scale = min(
        STRIP_SHORT_SIDE / short, STRIP_LONG_SIDE / long, max_side / math.sqrt(short * long)
    )
    scale = min(1, max(max_side / long, strip_scale))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
