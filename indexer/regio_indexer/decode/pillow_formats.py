"""Formats that Pillow decodes at full size: PNG, WebP, AVIF, HEIC and others."""

import io
from contextlib import suppress
from dataclasses import replace

import pillow_heif
from PIL import Image, PngImagePlugin

from regio_indexer.decode.hdr import Cicp
from regio_indexer.decode.orientation import ORIENTATIONS
from regio_indexer.decode.size import MAX_PIXELS, check_size
from regio_indexer.decode.source_image import SourceImage
from regio_indexer.metadata.embedded import read_embedded_metadata

# An allowlist: Pillow supports many more formats, and runs external programs for some of them.
PILLOW_FORMATS = ("PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000", "PPM")
_PNG_CICP_HEADER = b"\0\0\0\4cICP"

pillow_heif.register_heif_opener(decode_threads=1, thumbnails=False, depth_images=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
PngImagePlugin.MAX_TEXT_CHUNK = 32 * 2**20  # edit histories can exceed Pillow's default of 1 MiB


def read_with_pillow(data: bytes) -> SourceImage:
    image = Image.open(io.BytesIO(data), formats=PILLOW_FORMATS)
    check_size(image.size)
    image.load()
    image.info["cicp"] = _read_cicp(image, data)
    metadata = read_embedded_metadata(image)
    # libheif applies the orientation, and its plugin then resets the orientation tag.
    if (orientation := image.info.get("original_orientation", 0)) in ORIENTATIONS:
        return SourceImage(
            image, image.size, replace(metadata, orientation=orientation), is_upright=True
        )
    return SourceImage(image, image.size, metadata)


def _read_cicp(image: Image.Image, data: bytes) -> Cicp | None:
    if image.format == "PNG":  # Pillow ignores the cICP chunk, which precedes IDAT
        offset = data.find(_PNG_CICP_HEADER, 0, data.find(b"IDAT"))
        return Cicp(*data[offset + len(_PNG_CICP_HEADER) :][:2]) if offset > 0 else None
    if image.info.get("icc_profile"):
        return None
    nclx = image.info.get("nclx_profile")
    if image.format == "AVIF":  # Pillow does not expose the nclx box, but libheif can read it
        with suppress(ValueError, RuntimeError, EOFError, SyntaxError):
            nclx = pillow_heif.open_heif(data).info.get("nclx_profile")
    return Cicp(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None
