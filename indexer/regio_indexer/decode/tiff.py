"""TIFF decoding: LibRaw for camera RAW, Pillow for simple variants, OpenImageIO for the rest."""

import io
import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image, TiffImagePlugin, UnidentifiedImageError
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from regio_indexer.decode.openimageio import read_samples
from regio_indexer.decode.orientation import ORIENTATIONS, UPRIGHT
from regio_indexer.decode.raw import read_raw
from regio_indexer.decode.samples import SamplePlanes, render_samples
from regio_indexer.decode.size import check_size, compute_preview_size
from regio_indexer.decode.source_image import SourceImage, make_metadata_image
from regio_indexer.metadata.embedded import read_embedded_metadata
from regio_indexer.metadata.model import PhotoMetadata

_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.ICCLAB: "LAB",
}
_ALPHA_SAMPLE_TYPES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_PILLOW_ONLY_COMPRESSIONS = (COMPRESSION.LZMA, COMPRESSION.ZSTD)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its tag warnings name no file


def read_tiff(data: bytes, max_side: int) -> SourceImage:
    try:
        page = TiffFile(io.BytesIO(data)).pages.first
    except Exception as error:
        if raw := read_raw(data, max_side):
            return raw
        raise UnidentifiedImageError from error
    size = page.imagewidth, page.imagelength
    # Most RAW files are TIFF containers whose first page is a thumbnail.
    is_ordinary_image = (
        page.photometric in _MODES and page.compression in TiffImagePlugin.COMPRESSION_INFO
    )
    if raw := read_raw(data, max_side, excluded_size=size if is_ordinary_image else None):
        return raw
    check_size(size)
    metadata = _read_metadata(data, page)
    if page.photometric in _MODES and not _is_supported_by_pillow(page):
        return SourceImage(
            render_samples(_read_planes(data, page), compute_preview_size(size, max_side)),
            size,
            metadata,
        )
    image = Image.open(io.BytesIO(data), formats=["TIFF"])
    image.load()
    return SourceImage(image, image.size, metadata, is_upright=True)


def _is_supported_by_pillow(page: TiffPage) -> bool:
    """Pillow rejects the other TIFF variants, or decodes them scrambled or inverted."""
    if page.planarconfig == PLANARCONFIG.SEPARATE and page.samplesperpixel > 1:
        return False
    if page.compression in _PILLOW_ONLY_COMPRESSIONS and page.photometric != PHOTOMETRIC.MINISWHITE:
        return True
    return (
        np.max(page.bitspersample) <= 8
        and _MODES[page.photometric] != "LAB"
        and (page.photometric == PHOTOMETRIC.RGB or not page.extrasamples)
    )


def _read_metadata(data: bytes, page: TiffPage) -> PhotoMetadata:
    with suppress(Exception):
        return read_embedded_metadata(Image.open(io.BytesIO(data), formats=["TIFF"]))
    iptc = page.tags.get("IPTCNAA")  # read as raw bytes, because Photoshop declares a numeric type
    block = data[iptc.valueoffset : iptc.valueoffset + iptc.valuebytecount] if iptc else None
    # EXIF uses the TIFF structure, so the whole file can be parsed as EXIF.
    metadata = read_embedded_metadata(
        make_metadata_image(exif=data, xmp=page.tags.valueof("XMP"), iptc=block)
    )
    orientation = page.tags.valueof("Orientation")  # from tifffile: EXIF cannot be a BigTIFF
    return replace(
        metadata, orientation=int(orientation) if orientation in ORIENTATIONS else UPRIGHT
    )


def _read_planes(data: bytes, page: TiffPage) -> SamplePlanes:
    mode, (samples, _) = _MODES[page.photometric], read_samples(data, ".tif")
    colours, extras = np.split(np.moveaxis(samples, 2, 0), [len(mode)])
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        # OpenImageIO inverts all channels at up to 8 bits per sample, and none at higher depths.
        inverted = extras if samples.itemsize == 1 else colours
        inverted[:] = 1 - inverted if samples.dtype.kind == "f" else ~inverted
    if page.photometric == PHOTOMETRIC.CIELAB and samples.dtype.kind == "f":
        colours[0] /= 100
        colours[1:] = (colours[1:] + 128) / 255
    elif page.photometric == PHOTOMETRIC.CIELAB:  # a and b are signed
        colours = colours.view(f"u{samples.itemsize}")
        colours[1:] ^= 1 << (8 * samples.itemsize - 1)
    extra_planes = zip(extras, page.extrasamples, strict=False)
    alpha, sample_type = next(
        (
            (plane, sample_type)
            for plane, sample_type in extra_planes
            if sample_type in _ALPHA_SAMPLE_TYPES
        ),
        (None, None),
    )
    return SamplePlanes(
        mode, list(colours), alpha, sample_type == EXTRASAMPLE.ASSOCALPHA, page.iccprofile
    )
