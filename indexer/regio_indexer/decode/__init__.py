"""Decode an image file to upright sRGB pixels at preview size."""

from regio_indexer.decode.photo import (
    DECODER_VERSION,
    DecodedPhoto,
    decode_photo,
    is_decoder_outdated,
)
from regio_indexer.decode.size import MAX_FILE_BYTES, MAX_PIXELS, PREVIEW_SIDE

__all__ = [
    "DECODER_VERSION",
    "MAX_FILE_BYTES",
    "MAX_PIXELS",
    "PREVIEW_SIDE",
    "DecodedPhoto",
    "decode_photo",
    "is_decoder_outdated",
]
