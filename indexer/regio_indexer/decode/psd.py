"""Decode Photoshop PSD and PSB files to the composite of their visible layers."""

import io
import logging
import warnings

import numpy as np
from PIL import Image
from psd_tools import PSDImage
from psd_tools.compression import PSDDecompressionWarning
from psd_tools.constants import ColorMode, Resource

from regio_indexer.decode.samples import SamplePlanes, render_samples
from regio_indexer.decode.size import MAX_SAMPLE_BYTES, check_size, compute_preview_size
from regio_indexer.decode.source_image import SourceImage, make_metadata_image
from regio_indexer.metadata.embedded import read_embedded_metadata

_MODES = {
    ColorMode.GRAYSCALE: "L",
    ColorMode.DUOTONE: "L",
    ColorMode.RGB: "RGB",
    ColorMode.CMYK: "CMYK",
    ColorMode.LAB: "LAB",
}
_DTYPE_BY_DEPTH = {8: "u1", 16: ">u2", 32: ">f4"}

logging.getLogger("psd_tools").setLevel(logging.CRITICAL)  # its layer warnings name no file


def read_psd(data: bytes, max_side: int) -> SourceImage:
    document = PSDImage.open(io.BytesIO(data), max_alloc_bytes=2 * MAX_SAMPLE_BYTES)
    check_size(document.size)
    profile = document.image_resources.get_data(Resource.ICC_PROFILE)
    # By default psd_tools only warns about data that it cannot decompress, and renders it black.
    with warnings.catch_warnings(action="error", category=PSDDecompressionWarning):
        if document.has_preview() and document.color_mode in _MODES:
            image = render_samples(
                _read_composite(document, profile), compute_preview_size(document.size, max_side)
            )
        else:  # indexed or bitmap mode, or saved without "maximize compatibility"
            image = document.composite(apply_icc=False)
            image.info["icc_profile"] = profile
    # Layers are displayed as stored, regardless of the EXIF orientation.
    return SourceImage(
        image, document.size, read_embedded_metadata(extract_metadata(document)), is_upright=True
    )


def extract_metadata(document: PSDImage) -> Image.Image:
    """Return a blank image with the EXIF, XMP and IPTC of `document`."""
    get_resource = document.image_resources.get_data
    return make_metadata_image(
        exif=get_resource(Resource.EXIF_DATA_1),
        xmp=get_resource(Resource.XMP_METADATA),
        iptc=get_resource(Resource.IPTC_NAA),
    )


def _read_composite(document: PSDImage, icc_profile: bytes | None) -> SamplePlanes:
    """Read the stored composite. It is matted on white, so alpha and selections are skipped."""
    record, mode = document.low_level, _MODES[document.color_mode]
    buffer = record.image_data.get_data(record.header, False, max_output_bytes=MAX_SAMPLE_BYTES)
    assert isinstance(buffer, bytes)
    shape = (document.channels, document.height, document.width)
    planes = np.frombuffer(buffer, _DTYPE_BY_DEPTH[document.depth]).reshape(shape)[: len(mode)]
    return SamplePlanes(mode, list(~planes if mode == "CMYK" else planes), icc_profile=icc_profile)
