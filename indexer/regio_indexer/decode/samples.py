"""Render samples without a Pillow mode (high bit depth, float, Lab) as a resized sRGB image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from regio_indexer.arrays import Floats
from regio_indexer.decode import hdr
from regio_indexer.decode.colour import resize_to_srgb, to_pil_image
from regio_indexer.decode.size import Size

Plane = NDArray[Any]
"""(height, width). Unsigned integers use their type's full range; for floats, 1 is white."""


@dataclass(frozen=True)
class SamplePlanes:
    mode: str  # Pillow mode: L, RGB, CMYK, or LAB with a and b neutral at mid-range
    planes: Sequence[Plane]  # one for each letter of the mode
    alpha: Plane | None = None
    is_premultiplied: bool = False
    icc_profile: bytes | None = None
    cicp: hdr.Cicp | None = None  # takes precedence over icc_profile


def render_samples(samples: SamplePlanes, size: Size) -> Image.Image:
    levels = np.dstack([_resize_plane(plane, size) for plane in samples.planes])
    if samples.alpha is None:
        return _convert_to_srgb(levels, samples)
    alpha = _resize_plane(samples.alpha, size).clip(0, 1)[..., None]
    if samples.is_premultiplied:
        levels /= np.maximum(alpha, 1e-4)
    background = Image.new("RGB", size, "white")
    background.paste(_convert_to_srgb(levels, samples), mask=to_pil_image(alpha, "L"))
    return background


def _resize_plane(plane: Plane, size: Size) -> Floats:
    levels = plane.astype(np.float32)
    if plane.dtype.kind == "f":
        np.nan_to_num(levels, copy=False, posinf=0, neginf=0)
    else:
        levels /= np.iinfo(plane.dtype).max
    return np.array(Image.fromarray(levels).resize(size, Image.Resampling.BICUBIC, reducing_gap=2))


def _convert_to_srgb(levels: Floats, samples: SamplePlanes) -> Image.Image:
    mode, cicp, is_float = samples.mode, samples.cicp, samples.planes[0].dtype.kind == "f"
    if mode == "LAB":
        return to_pil_image(levels, mode).convert("RGB")
    if _is_measurement_data(levels, samples):
        return to_pil_image((levels - levels.min()) / (np.ptp(levels) or 1), mode).convert("RGB")
    if is_float and mode == "RGB" and not (cicp or samples.icc_profile):
        cicp = hdr.Cicp(hdr.SRGB_PRIMARIES, hdr.LINEAR)
    if cicp:
        rgb = np.broadcast_to(levels, (*levels.shape[:2], 3))
        return to_pil_image(hdr.to_srgb(rgb, cicp), "RGB")
    image = to_pil_image(hdr.compress_highlights(levels) if is_float else levels, mode)
    image.info["icc_profile"] = samples.icc_profile
    return resize_to_srgb(image, image.size)


def _is_measurement_data(levels: Floats, samples: SamplePlanes) -> bool:
    """Detect data such as heights or counts, which has no defined white level to scale by."""
    dtype = samples.planes[0].dtype
    if samples.icc_profile or samples.cicp or (dtype.kind == "u" and dtype.itemsize <= 2):
        return False
    return dtype.kind != "f" or samples.mode == "L" or bool(np.median(levels) > 1)
