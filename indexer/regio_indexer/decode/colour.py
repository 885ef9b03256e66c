"""Convert an image of any Pillow mode and size to a resized sRGB image."""

import io
import itertools
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from regio_indexer.arrays import Floats
from regio_indexer.decode import hdr
from regio_indexer.decode.size import Size

BAND_PIXELS = 4_000_000
_RESAMPLABLE_MODES = ("L", "RGB", "CMYK", "I", "F")  # no palette or alpha; Pillow can resample them
_COLOUR_CUBE = np.array([list(itertools.product(range(0, 256, 51), repeat=3))], np.uint8)
SRGB_TOLERANCE = 2  # 8-bit levels; variants of the sRGB profile differ by up to this much


def resize_to_srgb(image: Image.Image, size: Size) -> Image.Image:
    profile, cicp = image.info.get("icc_profile"), image.info.get("cicp")
    factor = max(1, min(image.width // size[0], image.height // size[1]) // 2)
    box = (0, 0, image.width / factor, image.height / factor)
    image = _downsample_image(image, factor).resize(size, Image.Resampling.BICUBIC, box)
    if image.mode in ("I", "F"):
        image = _stretch_contrast(image)
    if isinstance(cicp, hdr.Cicp):
        if not cicp.is_srgb:
            code_values = np.asarray(image.convert("RGB"), np.float32) / 255
            return to_pil_image(hdr.to_srgb(code_values, cicp), "RGB")
    elif isinstance(profile, bytes) and (transform := _build_srgb_transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def to_pil_image(levels: Floats, mode: str) -> Image.Image:
    """Convert (height, width, channels) `levels` from 0 to 1 to an 8-bit image in `mode`."""
    planes = np.moveaxis(np.rint(levels.clip(0, 1) * 255).astype(np.uint8), 2, 0)
    return Image.merge(mode, [Image.fromarray(plane) for plane in planes])


def _downsample_image(image: Image.Image, factor: int) -> Image.Image:
    """Average `factor` x `factor` blocks of pixels, and return an image in a resamplable mode.

    The mode is converted in horizontal bands, so that a large image is never copied in full.
    """
    if image.mode in _RESAMPLABLE_MODES and not image.has_transparency_data:
        return image.reduce(factor) if factor > 1 else image
    band_height = factor * max(1, BAND_PIXELS // (image.width * factor))
    bands = [
        _flatten_to_8_bit(
            image.crop((0, top, image.width, min(top + band_height, image.height)))
        ).reduce(factor)
        for top in range(0, image.height, band_height)
    ]
    downsampled = Image.new(bands[0].mode, (bands[0].width, sum(band.height for band in bands)))
    for index, band in enumerate(bands):
        downsampled.paste(band, (0, index * band_height // factor))
    return downsampled


def _flatten_to_8_bit(image: Image.Image) -> Image.Image:
    """Convert `image` to 8 bits per channel, and composite transparent pixels over white."""
    if image.mode.startswith("I;16"):
        levels = np.asarray(image)
        transparent = levels == image.info.get("transparency", -1)
        return Image.fromarray(np.where(transparent, 255, levels >> 8).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if not image.has_transparency_data:
        return image.convert(mode)
    layer = image.convert("RGBA")
    background = Image.new("RGB", image.size, "white")
    background.paste(layer, mask=layer)
    return background.convert(mode)


def _stretch_contrast(image: Image.Image) -> Image.Image:
    """Scale the value range of `image` to 0-255. Measurement data has no defined white level."""
    levels = np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0)
    levels = (levels - levels.min()) / (np.ptp(levels) or 1)
    return Image.fromarray(np.rint(levels * 255).astype(np.uint8))


@lru_cache(maxsize=16)
def _build_srgb_transform(icc_profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `icc_profile` is invalid, does not match `mode`, or is equivalent to sRGB."""
    try:
        srgb = ImageCms.createProfile("sRGB")
        source = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode == "RGB":
        differences = np.asarray(transform.apply(Image.fromarray(_COLOUR_CUBE)), int) - _COLOUR_CUBE
        if np.abs(differences).max() <= SRGB_TOLERANCE:
            return None
    return transform
