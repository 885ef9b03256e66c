"""Select a decoder by file signature, and convert its exceptions to BadInputError."""

import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image, UnidentifiedImageError

from regio_indexer.arrays import Pixels
from regio_indexer.decode import jpeg
from regio_indexer.decode.colour import resize_to_srgb
from regio_indexer.decode.orientation import (
    TRANSPOSED_ORIENTATIONS,
    UPRIGHT,
    apply_orientation,
    compute_relative_orientation,
)
from regio_indexer.decode.pillow_formats import PILLOW_FORMATS, read_with_pillow
from regio_indexer.decode.raw import read_raw
from regio_indexer.decode.size import MAX_FILE_BYTES, MAX_PIXELS, PREVIEW_SIDE, compute_preview_size
from regio_indexer.decode.source_image import SourceImage
from regio_indexer.errors import BadInputError, is_out_of_space
from regio_indexer.metadata.embedded import read_embedded_metadata
from regio_indexer.metadata.model import PhotoMetadata

# Increment it if non-JPEG files decode to different pixels; stored ones then count as outdated.
DECODER_VERSION = 1

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JPEG_XL_SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
PSD_SIGNATURE = b"8BPS"

warnings.filterwarnings("ignore", module=r"PIL\.")  # invalid-metadata warnings name no file


@dataclass(frozen=True)
class DecodedPhoto:
    pixels: Pixels
    width: int  # of the upright original
    height: int
    metadata: PhotoMetadata
    # The EXIF orientation that maps the image, as the file alone displays it, to `pixels`.
    applied_orientation: int = UPRIGHT


def decode_photo(
    data: bytes, orientation: int | None = None, max_side: int = PREVIEW_SIDE
) -> DecodedPhoto:
    """Decode the first image in `data`. Raises BadInputError, whose message states the cause.

    An EXIF `orientation`, such as a sidecar's, overrides the embedded orientation.
    """
    if not data:
        raise BadInputError("the file is empty")
    if len(data) > MAX_FILE_BYTES:
        raise BadInputError(f"the file is past the limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        source = _read_image(data, max_side)
        image = resize_to_srgb(
            source.image,
            min(compute_preview_size(source.original_size, max_side), source.image.size),
        )
    except BadInputError:
        raise
    except UnidentifiedImageError:
        raise BadInputError(
            f"not an image in a known format (JPEG, {', '.join(PILLOW_FORMATS)}, TIFF, JPEG XL, "
            "PSD or camera RAW), or its header is damaged"
        ) from None
    except Image.DecompressionBombError:
        raise BadInputError(f"the image is past the limit of {MAX_PIXELS:,} pixels") from None
    except MemoryError:
        raise BadInputError("the image does not fit in this machine's memory") from None
    except Exception as error:  # each decoder raises its own exception types
        if is_out_of_space(error):
            raise
        cause = "part of it is missing" if "truncated" in str(error).lower() else error
        raise BadInputError(f"the file is damaged: {cause}") from error
    metadata = source.metadata
    target_orientation = orientation or metadata.orientation
    pending_orientation = compute_relative_orientation(
        metadata.orientation if source.is_upright else UPRIGHT, target_orientation
    )
    width, height = (
        source.original_size[::-1]
        if pending_orientation in TRANSPOSED_ORIENTATIONS
        else source.original_size
    )
    pixels, applied_orientation = (
        apply_orientation(np.asarray(image), pending_orientation),
        compute_relative_orientation(metadata.orientation, target_orientation),
    )
    pixels.flags.writeable = False  # in every orientation, so Numba compiles for one array type
    return DecodedPhoto(pixels, width, height, metadata, applied_orientation)


def is_decoder_outdated(data: bytes, decoder_version: int) -> bool:
    """Return whether `decoder_version` may decode `data` differently from DECODER_VERSION."""
    return decoder_version != DECODER_VERSION and not data.startswith(jpeg.SOI_MARKER)


def _read_image(data: bytes, max_side: int) -> SourceImage:
    """Dispatch on the file signature. Libraries for uncommon formats are imported lazily."""
    if data.startswith(jpeg.SOI_MARKER):
        image, size = jpeg.read_jpeg(data, max_side)
        return SourceImage(image, size, read_embedded_metadata(image))
    if data.startswith(TIFF_SIGNATURES):
        from regio_indexer.decode.tiff import read_tiff

        return read_tiff(data, max_side)
    if data.startswith(JPEG_XL_SIGNATURES):
        from regio_indexer.decode.jpeg_xl import read_jpeg_xl

        return read_jpeg_xl(data, max_side)
    if data.startswith(PSD_SIGNATURE):
        from regio_indexer.decode.psd import read_psd

        return read_psd(data, max_side)
    try:
        return read_with_pillow(data)
    except UnidentifiedImageError:
        if raw := read_raw(data, max_side):
            return raw
        raise
