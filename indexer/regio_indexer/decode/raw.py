"""Camera RAW decoding with LibRaw."""

import io
import math
from contextlib import suppress
from dataclasses import replace

import rawpy
from PIL import Image

from regio_indexer.decode.jpeg import read_jpeg
from regio_indexer.decode.size import Size, check_size, compute_preview_size
from regio_indexer.decode.source_image import SourceImage
from regio_indexer.metadata.dates import parse_date
from regio_indexer.metadata.embedded import read_embedded_metadata
from regio_indexer.metadata.model import make_date_metadata, merge_metadata
from regio_indexer.metadata.xmp import find_packet

_ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
ASPECT_RATIO_TOLERANCE = 0.03  # allows for trimmed sensor margins, but not a crop or letterboxing


def read_raw(data: bytes, max_side: int, excluded_size: Size | None = None) -> SourceImage | None:
    """Return the image in sensor orientation, or None if `data` is not a RAW file.

    LibRaw misdetects many 16-bit TIFFs as sensor data. `excluded_size` is the size of an ordinary
    image in the file; sensor data of that size is rejected as such a misdetection.
    """
    tiff = None
    with suppress(Exception):  # most RAW formats are TIFF files whose first image is a thumbnail
        tiff = Image.open(io.BytesIO(data), formats=["TIFF"])
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(data))
        except rawpy.LibRawError:
            return None
        sizes = raw.sizes
        if excluded_size and sorted(excluded_size) == sorted([sizes.raw_width, sizes.raw_height]):
            return None
        aspect = sizes.pixel_aspect
        size = round(sizes.width * max(aspect, 1)), round(sizes.height / min(aspect, 1))
        check_size(size)
        image = _extract_embedded_jpeg(raw, size, max_side) or _demosaic_raw(raw, size, max_side)
        header_metadata = make_date_metadata(parse_date(str(raw.other.timestamp)), "raw")
    if not tiff and (packet := find_packet(data)):
        image.info["xmp"] = packet
    metadata = merge_metadata(read_embedded_metadata(tiff or image), header_metadata)
    return SourceImage(
        image, size, replace(metadata, orientation=_ORIENTATION_OF_FLIP[sizes.flip & 7])
    )


def _extract_embedded_jpeg(raw: rawpy.RawPy, size: Size, max_side: int) -> Image.Image | None:
    """Return the embedded JPEG if it is large enough and uncropped. It decodes much faster."""
    with suppress(rawpy.LibRawError, OSError, SyntaxError):
        thumbnail = raw.extract_thumb()
        if isinstance(thumbnail.data, bytes):
            image, (width, height) = read_jpeg(thumbnail.data, max_side)
            has_same_aspect = math.isclose(
                width / height, size[0] / size[1], rel_tol=ASPECT_RATIO_TOLERANCE
            )
            if has_same_aspect and width >= compute_preview_size(size, max_side)[0]:
                return image
    return None


def _demosaic_raw(raw: rawpy.RawPy, size: Size, max_side: int) -> Image.Image:
    srgb_curve = (2.4, 12.92)
    half_size = max(size) >= 2 * max_side
    pixels = raw.postprocess(half_size=half_size, use_camera_wb=True, user_flip=0, gamma=srgb_curve)
    return Image.fromarray(pixels)
