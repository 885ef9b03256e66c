"""Transcode any supported image to a large JPEG, because browsers display few of the formats."""

import io

from PIL import Image

from regio_indexer.decode.orientation import apply_orientation
from regio_indexer.decode.photo import decode_photo

OUTPUT_SIDE = 4096
JPEG_QUALITY = 90


def transcode_to_jpeg(data: bytes, applied_orientation: int) -> bytes:
    """`applied_orientation` is the stored photo's `Photo.applied_orientation`."""
    pixels = apply_orientation(decode_photo(data, max_side=OUTPUT_SIDE).pixels, applied_orientation)
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return file.getvalue()
