"""JPEG XL decoding with libjxl."""

import struct
from collections.abc import Iterator
from contextlib import suppress

import brotli
import numpy as np
from PIL import Image

from regio_indexer.decode.hdr import Cicp
from regio_indexer.decode.openimageio import read_samples
from regio_indexer.decode.samples import SamplePlanes, render_samples
from regio_indexer.decode.size import compute_preview_size
from regio_indexer.decode.source_image import SourceImage, make_metadata_image
from regio_indexer.metadata.embedded import read_embedded_metadata

MAX_BOX_BYTES = 32 * 2**20  # after decompression


def read_jpeg_xl(data: bytes, max_side: int) -> SourceImage:
    array, header = read_samples(data, ".jxl")
    size, planes = (header.width, header.height), list(np.moveaxis(array, 2, 0))
    mode = "L" if len(planes) < 3 else "RGB"
    profile, cicp = header.getattribute("ICCProfile"), header.getattribute("CICP")
    samples = SamplePlanes(
        mode,
        planes[: len(mode)],
        planes[len(mode)] if len(planes) > len(mode) else None,
        icc_profile=None if profile is None else bytes(profile),
        cicp=Cicp(*cicp[:2]) if cicp else None,
    )
    image = render_samples(samples, compute_preview_size(size, max_side))
    return SourceImage(image, size, read_embedded_metadata(extract_metadata(data)), is_upright=True)


def extract_metadata(data: bytes) -> Image.Image:
    """Return a blank image with the file's EXIF and XMP, which OpenImageIO does not expose."""
    boxes: dict[bytes, bytes] = {}
    with suppress(struct.error, brotli.error):
        for box_type, body in _iter_boxes(data):
            if box_type == b"brob":  # wraps a Brotli-compressed box
                decompressor, box_type = brotli.Decompressor(), bytes(body[:4])
                boxes[box_type] = decompressor.process(body[4:], output_buffer_limit=MAX_BOX_BYTES)
            elif box_type in (b"Exif", b"xml "):
                boxes[box_type] = bytes(body)
    exif = boxes.get(b"Exif", b"")
    return make_metadata_image(exif=exif[4 + int.from_bytes(exif[:4]) :], xmp=boxes.get(b"xml "))


def _iter_boxes(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yield each box's type and payload (ISO/IEC 18181-2). A bare codestream has no boxes."""
    remaining = memoryview(data if data.startswith(b"\0") else b"")
    while remaining:
        (length, box_type), start = struct.unpack_from(">I4s", remaining), 8
        if length == 1:
            (length,), start = struct.unpack_from(">Q", remaining, start), 16
        end = length if length >= start else len(remaining)
        yield box_type, remaining[start:end]
        remaining = remaining[end:]
