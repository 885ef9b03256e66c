"""Convert an image file to an upright JPEG or PNG file without metadata."""

import re
from collections.abc import Iterator

from regio_indexer.decode import jpeg
from regio_indexer.decode.orientation import UPRIGHT
from regio_indexer.decode.photo import decode_photo
from regio_indexer.decode.transcode import transcode_to_jpeg

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# The chunks that define pixels and their colour space.
_PNG_CHUNK_TYPES = b"IHDR PLTE tRNS IDAT gAMA cHRM sRGB iCCP cICP sBIT".split()
_PNG_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_PNG_CHUNK_OVERHEAD = 12  # bytes of length, type and checksum

_JPEG_METADATA_MARKERS = {*range(0xE0, 0xF0), 0xFE}  # APP0 to APP15, and COM
# The segments among them that define the colour space: JFIF without a thumbnail, ICC and Adobe.
_JPEG_COLOUR_SEGMENT = re.compile(
    rb"\xff(\xe0\0\x10JFIF\0|\xe2..ICC_PROFILE\0|\xee\0\x0eAdobe)", re.DOTALL
)


def sanitize_image(data: bytes, applied_orientation: int) -> bytes:
    """Strip an upright JPEG or PNG file losslessly, and re-encode any other file as JPEG.

    `applied_orientation` is the EXIF orientation to apply after the embedded one, for a sidecar.
    """
    is_jpeg = data.startswith(jpeg.SOI_MARKER)
    is_strippable = is_jpeg or data.startswith(PNG_SIGNATURE)
    if is_strippable and applied_orientation == decode_photo(data).metadata.orientation == UPRIGHT:
        return b"".join(_filter_jpeg_segments(data) if is_jpeg else _filter_png_chunks(data))
    return transcode_to_jpeg(data, applied_orientation)


def _filter_jpeg_segments(data: bytes) -> Iterator[bytes]:
    """Also drop what follows the end marker: embedded images and videos have their own GPS tags."""
    yield jpeg.SOI_MARKER
    position, is_in_scan = len(jpeg.SOI_MARKER), False
    while match := jpeg.MARKER_PATTERN.search(data, position):
        if is_in_scan:
            yield data[position : match.start()]
        if match[0] == jpeg.EOI_MARKER:
            break
        position = match.end() + int.from_bytes(data[match.end() : match.end() + 2])
        marker, segment = match[0][1], data[match.start() : position]
        if marker not in _JPEG_METADATA_MARKERS or _JPEG_COLOUR_SEGMENT.match(segment):
            yield segment
        is_in_scan = marker == jpeg.SOS_CODE
    else:
        yield data[position:]
    yield jpeg.EOI_MARKER


def _filter_png_chunks(data: bytes) -> Iterator[bytes]:
    yield PNG_SIGNATURE
    start = len(PNG_SIGNATURE)
    while (chunk_type := data[start + 4 : start + 8]) not in (b"IEND", b""):
        end = start + _PNG_CHUNK_OVERHEAD + int.from_bytes(data[start : start + 4])
        if chunk_type in _PNG_CHUNK_TYPES:
            yield data[start:end]
        start = end
    yield _PNG_END
