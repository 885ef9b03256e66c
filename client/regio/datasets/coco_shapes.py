"""Parsing of a COCO annotation into a Shape: a box, with optional polygons or run lengths."""

import math
from typing import Any

from regio.datasets.shapes import build_box_shape
from regio_api.v1.classes_pb2 import Shape

JsonObject = dict[str, Any]

MAX_RUN_LENGTH = 2**32 - 1  # Shape.runs is uint32
MAX_COORDINATE = 2**32  # pixels


def parse_integer(value: Any, name: str, max_value: int) -> int:
    if not 0 <= float(value) <= max_value:
        raise ValueError(f"{name} is {str(value)[:30]}, and must be from 0 to {max_value:,}")
    return int(float(value))


def _parse_coordinate(value: Any) -> float:
    if not abs(float(value)) <= MAX_COORDINATE:
        raise ValueError(f"the coordinate {str(value)[:30]} is out of range")
    return float(value)


def parse_shape(annotation: JsonObject, class_index: int, width: int, height: int) -> Shape:
    if not (width and height):
        raise ValueError(f"image {annotation['image_id']} has labels, but no width and height")
    segmentation = annotation.get("segmentation") or []
    polygons = [
        [
            _parse_coordinate(value) / (height if index % 2 else width)
            for index, value in enumerate(polygon)
        ]
        for polygon in _parse_polygons(segmentation)
    ]
    if polygons and not annotation.get("bbox"):
        points = [value for polygon in polygons for value in polygon]
        shape = build_box_shape(class_index, points[::2], points[1::2])
    else:
        xs, ys = _parse_box_edges(annotation)
        shape = build_box_shape(class_index, [x / width for x in xs], [y / height for y in ys])
    shape.polygons.extend(Shape.Polygon(points=polygon) for polygon in polygons)
    if isinstance(segmentation, dict):
        counts = segmentation["counts"]
        runs = decode_rle(counts) if isinstance(counts, str) else counts
        name = f"a run length of image {annotation['image_id']}"
        shape.runs.extend(parse_integer(run, name, MAX_RUN_LENGTH) for run in runs)
        if sum(shape.runs) != width * height:
            raise ValueError(f"a mask of image {annotation['image_id']} is not of the image's size")
    # CVAT, the only tool that writes `attributes`, sets iscrowd on every mask, even of one object.
    is_cvat_mask = bool(shape.runs) and "attributes" in annotation
    shape.crowd = bool(float(annotation.get("iscrowd") or 0)) and not is_cvat_mask
    return shape


def decode_rle(text: str) -> list[int]:
    """Decode COCO's compressed RLE string `text`; `regio.export.rle` describes it."""
    runs: list[int] = []
    value = bits = 0
    for char in text:
        digit = ord(char) - 48
        value, bits = value | (digit & 0x1F) << bits, bits + 5
        if bits > 64:
            raise ValueError("a compressed run length is out of range")
        if not digit & 0x20:
            signed = value - (1 << bits) if digit & 0x10 else value
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs


def _parse_polygons(segmentation: Any) -> list[list[Any]]:
    if not segmentation or not isinstance(segmentation, list):
        return []
    nested = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return [polygon for polygon in nested if len(polygon) >= 6]


def _parse_box_edges(annotation: JsonObject) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return ((x0, x1), (y0, y1)) in pixels, the axis-aligned bounds of the annotation's box.

    CVAT stores a rotated box unrotated, with `attributes.rotation` in degrees.
    """
    try:
        x, y, width, height = map(_parse_coordinate, annotation["bbox"])
    except (TypeError, ValueError):
        image_id = annotation["image_id"]
        raise ValueError(f"a bbox of image {image_id} is not x, y, width and height") from None
    attributes = annotation.get("attributes")
    angle = math.radians(
        _parse_coordinate(attributes.get("rotation", 0)) if isinstance(attributes, dict) else 0
    )
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    dx, dy = width * (cos - 1) + height * sin, height * (cos - 1) + width * sin
    return (x - dx / 2, x + width + dx / 2), (y - dy / 2, y + height + dy / 2)
