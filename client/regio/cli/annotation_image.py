"""Rendering of a photo's objects and labelled regions, beside a bar chart of its ACPV.

Uses Pillow, because importing matplotlib takes longer than the annotation itself.
"""

import colorsys
import io
import zlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from regio.cli.output import escape_unprintable
from regio.errors import InvalidError
from regio.results import MATCH_THRESHOLD, Annotation, Region

Colour = tuple[int, ...]

MAX_PHOTO_SIZE = 900, 640  # width and height in pixels, the unit of the sizes below
MARGIN, ROW_HEIGHT, MAX_BAR_WIDTH, VALUE_COLUMN_WIDTH, FONT_SIZE, PADDING = 16, 28, 160, 48, 15, 3
MASK_OPACITY = 0.25
LABEL_BACKGROUND_BRIGHTNESS = 0.55  # relative to the class colour
ANCHOR_GRID_SIZE = 96  # cells per side of the grid on which a label's anchor is computed
UNLABELLED = "unlabelled"


def draw_annotation(annotation: Annotation, output_path: Path) -> None:
    photo, chart = _draw_overlay(annotation), _draw_acpv_chart(annotation.acpv)
    size = photo.width + chart.width + 3 * MARGIN, max(photo.height, chart.height) + 2 * MARGIN
    canvas = Image.new("RGB", size, "white")
    canvas.paste(photo, (MARGIN, MARGIN))
    canvas.paste(chart, (photo.width + 2 * MARGIN, MARGIN))
    try:
        canvas.save(output_path, compress_level=1, quality=90)  # PNG and lossy settings
    except (KeyError, ValueError) as error:
        raise InvalidError(
            f"cannot infer the image format of {output_path}; end it in .png"
        ) from error


def _draw_overlay(annotation: Annotation) -> Image.Image:
    photo = Image.open(io.BytesIO(annotation.preview)).convert("RGB")
    photo = photo.resize(_fit_size(photo.size))
    draw, labels = ImageDraw.Draw(photo), []
    # A detected class is drawn as boxes, not regions; a class outside `contents` is not labelled.
    region_classes = {content.label for content in annotation.contents} - {
        o.label for o in annotation.objects
    }
    for region in annotation.regions:
        name = next(iter(region.labels), None)
        name = (
            name
            if name in region_classes and region.candidates[0].probability >= MATCH_THRESHOLD
            else None
        )
        if annotation.objects and not name:
            continue
        mask = region.mask_at(*photo.size)
        photo.paste(
            _compute_class_colour(name), mask=Image.fromarray(mask * np.uint8(255 * MASK_OPACITY))
        )
        photo.paste("white", mask=Image.fromarray(mask & ~_erode_mask(mask)))
        if name:
            labels.append(
                (_find_label_anchor(region) * photo.size, " / ".join(region.labels), name, "mm")
            )
    for detection in annotation.objects:
        box = np.multiply(detection.box, photo.size * 2)
        draw.rectangle(box.tolist(), outline=_compute_class_colour(detection.label), width=3)
        labels.append((box[:2], detection.label, detection.label, "la"))
    for position, text, name, anchor in labels:
        _draw_label(photo, position, escape_unprintable(text), _compute_class_colour(name), anchor)
    return photo


def _fit_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = min(MAX_PHOTO_SIZE[0] / size[0], MAX_PHOTO_SIZE[1] / size[1])
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _draw_acpv_chart(acpv: Mapping[str | None, float]) -> Image.Image:
    names = [escape_unprintable(name or UNLABELLED) for name in acpv]
    left = round(max(map(_load_font().getlength, names), default=0)) + MARGIN
    chart = Image.new(
        "RGB", (left + MAX_BAR_WIDTH + VALUE_COLUMN_WIDTH, ROW_HEIGHT * (len(acpv) + 1)), "white"
    )
    draw, largest = ImageDraw.Draw(chart), max(acpv.values(), default=1)
    draw.text((0, 0), "ACPV: share of the regions", "black", _load_font())
    for row, (text, (name, share)) in enumerate(zip(names, acpv.items(), strict=True), 1):
        top, right = ROW_HEIGHT * row, left + MAX_BAR_WIDTH * share / largest
        draw.rectangle(
            (left, top + PADDING, right, top + ROW_HEIGHT - PADDING), _compute_class_colour(name)
        )
        draw.text((left - 2 * PADDING, top + ROW_HEIGHT / 2), text, "black", _load_font(), "rm")
        draw.text(
            (right + 2 * PADDING, top + ROW_HEIGHT / 2), f"{share:.2f}", "black", _load_font(), "lm"
        )
    return chart


def _erode_mask(mask: np.ndarray) -> np.ndarray:
    """Return the boolean `mask` without its boundary cells (4-neighbour erosion)."""
    padded = np.pad(mask, 1)
    return np.asarray(
        mask & padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    )


def _find_label_anchor(region: Region) -> np.ndarray:
    """Return (x, y) in [0, 1] of the innermost point of `region`; its centroid may be outside."""
    mask = region.mask_at(ANCHOR_GRID_SIZE, ANCHOR_GRID_SIZE)
    while (eroded := _erode_mask(mask)).any():
        mask = eroded
    cells = np.argwhere(mask)
    if not len(cells):
        return np.add(region.box[:2], region.box[2:]) / 2
    return np.asarray((cells[len(cells) // 2, ::-1] + 0.5) / ANCHOR_GRID_SIZE)


def _draw_label(
    photo: Image.Image, position: np.ndarray, text: str, colour: Colour, anchor: str
) -> None:
    """Draw `text` on a filled box at `position` (pixels), shifted to stay inside `photo`."""
    draw = ImageDraw.Draw(photo)
    background_box = np.add(
        _load_font().getbbox(text, anchor=anchor), [-PADDING, -PADDING, PADDING, PADDING]
    )
    position = np.maximum(
        np.minimum(position, photo.size - background_box[2:]), -background_box[:2]
    )
    background_colour = tuple(round(LABEL_BACKGROUND_BRIGHTNESS * channel) for channel in colour)
    draw.rounded_rectangle(
        (background_box + np.tile(position, 2)).tolist(), PADDING, background_colour
    )
    draw.text(position.tolist(), text, "white", _load_font(), anchor)


def _compute_class_colour(class_name: str | None) -> Colour:
    """Return an RGB colour that depends only on `class_name`; grey for None."""
    if class_name is None:
        return 153, 153, 153
    hue = zlib.crc32(class_name.encode()) % 360 / 360
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.7, 0.9))


@cache
def _load_font() -> ImageFont.FreeTypeFont:
    """Load DejaVu Sans: class names may be in any language, and Pillow's font is mostly ASCII."""
    file = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(file), FONT_SIZE)
