"""JPEG decoding at reduced size, which tolerates a missing EOI marker but rejects truncated data.

With an EOI marker, libjpeg silently fills missing data with grey. Without one it may fail on a
complete image, because it reads ahead. So the end of each file is rewritten for its scan layout.
"""

import io
import re
from collections.abc import Iterator

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from regio_indexer.decode.size import (
    MAX_JPEG_PIXELS,
    MAX_PROGRESSIVE_PIXELS,
    Size,
    check_size,
    compute_preview_size,
)

SOI_MARKER, EOI_MARKER = b"\xff\xd8", b"\xff\xd9"
SOS_CODE = 0xDA
MARKER_PATTERN = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # a segment's marker, or EOI
_DCT_COEFFICIENT_COUNT = 64
READ_AHEAD_BYTES = 16
MAX_TRUNCATED_FRACTION = 0.005  # of the file size; some encoders omit the last few blocks
MIN_DRAFT_SCALE = 7 / 8  # allows a 4,000-pixel phone photo to be decoded directly to 500 pixels


def read_jpeg(data: bytes, max_side: int) -> tuple[Image.Image, Size]:
    """Return the image, at MIN_DRAFT_SCALE of its preview size or more, and its original size."""
    image = JpegImageFile(io.BytesIO(data))
    size, component_count = image.size, len(image.getbands())
    scan_header = next(
        (header for marker, header in _iter_segments(data) if marker == SOS_CODE), b""
    )
    is_single_scan = "progressive" not in image.info and scan_header[:1] == bytes([component_count])
    check_size(size, MAX_JPEG_PIXELS if is_single_scan else MAX_PROGRESSIVE_PIXELS)
    image.fp = io.BytesIO(_repair_end_marker(data, component_count, is_single_scan))
    width, height = (
        max(1, int(side * MIN_DRAFT_SCALE)) for side in compute_preview_size(size, max_side)
    )
    image.draft(None, (width, height))
    image.load()
    return image, size


def _repair_end_marker(data: bytes, component_count: int, is_single_scan: bool) -> bytes:
    data = data.rstrip(b"\0")  # an interrupted copy may leave the rest of the file as zeros
    complete_coefficients: set[tuple[int, int]] = set()
    for marker, header in _iter_segments(data):
        if marker == EOI_MARKER[1]:
            return data
        if marker != SOS_CODE or len(header) < 4:
            continue
        if is_single_scan:
            # Without a following marker, libjpeg fails if the scan data is truncated.
            body = memoryview(data)[: -len(EOI_MARKER) if data.endswith(EOI_MARKER) else None]
            return b"".join(
                [body, bytes(READ_AHEAD_BYTES + int(len(data) * MAX_TRUNCATED_FRACTION))]
            )
        first, last, approximation = header[-3:]
        if approximation & 0xF == 0:  # this scan contains the coefficients' least significant bit
            complete_coefficients.update(
                (c, k) for c in header[1:-3:2] for k in range(first, last + 1)
            )
    if len(complete_coefficients) < component_count * _DCT_COEFFICIENT_COUNT:
        raise OSError("image file is truncated")
    return data + EOI_MARKER


def _iter_segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each marker code and payload (ITU-T T.81, annex B), skipping entropy-coded data."""
    position = len(SOI_MARKER)
    while match := MARKER_PATTERN.search(data, position):
        position = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        yield match[0][1], data[match.end() + 2 : position]
