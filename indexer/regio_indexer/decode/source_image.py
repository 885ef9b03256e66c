"""The result type of the format readers."""

from dataclasses import dataclass

from PIL import Image

from regio_indexer.decode.size import Size
from regio_indexer.metadata.model import PhotoMetadata


@dataclass(frozen=True)
class SourceImage:
    image: Image.Image  # loaded, possibly downscaled; `info` may have "icc_profile" or "cicp"
    original_size: Size  # before downscaling
    metadata: PhotoMetadata
    is_upright: bool = False  # the decoder has already applied `metadata.orientation`


def make_metadata_image(**info: bytes | None) -> Image.Image:
    """Return a blank image with `info` ("exif", "xmp", "iptc") from a file Pillow cannot open."""
    image = Image.new("L", (1, 1))
    image.info.update({name: value for name, value in info.items() if value})
    return image
