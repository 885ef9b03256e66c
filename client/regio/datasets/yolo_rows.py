"""Parsing of a YOLO label line into a Shape. Its kind is inferred from its length and values."""

from collections.abc import Sequence

from regio.datasets.shapes import build_box_shape
from regio_api.v1.classes_pb2 import Shape

MAX_COORDINATE_OVERSHOOT = 0.5  # a value further outside [0, 1] is assumed to be in pixels
COORDINATE_TOLERANCE = 1e-3  # rounding error of normalized coordinates in label files
KEY_POINT_VISIBLE = 2  # a key point's visibility flag is 0, 1 or this


def parse_shape(line: str, class_numbers: Sequence[int], has_key_points: bool) -> Shape:
    """Parse `line`. The shape's class is the index of its first field in `class_numbers`."""
    class_number, *values = map(float, line.replace(",", ".").split())
    if class_number not in class_numbers:
        raise ValueError(
            f"its class is {class_number:g}, and the list of classes has no such number"
        )
    class_index = class_numbers.index(class_number)
    # After a box there may be key points, or one number: a confidence or a track's id.
    is_box = len(values) in (4, 5) or (len(values) > 5 and (has_key_points or _is_pose(values)))
    if not all(
        -MAX_COORDINATE_OVERSHOOT <= value <= 1 + MAX_COORDINATE_OVERSHOOT
        for value in (values[:4] if is_box else values)
    ):
        raise ValueError("its numbers must be fractions of the photo's sides, from 0 to 1")
    if is_box:
        x, y, width, height = values[:4]
        return build_box_shape(
            class_index, (x - width / 2, x + width / 2), (y - height / 2, y + height / 2)
        )
    if len(values) < 6 or len(values) % 2:
        raise ValueError(
            "it is neither a box (class, x, y, width, height) nor a polygon; if it has key "
            "points, give `kpt_shape` in data.yaml"
        )
    shape = build_box_shape(class_index, values[::2], values[1::2])
    shape.polygons.add(points=values)
    return shape


def is_rectangle(shape: Shape) -> bool:
    """Test for four corners whose diagonals bisect each other; normalization distorts angles."""
    points = shape.polygons[0].points if shape.polygons else []
    return len(points) == 8 and all(
        abs(points[i] + points[i + 4] - points[i + 2] - points[i + 6]) < COORDINATE_TOLERANCE
        for i in (0, 1)
    )


def is_rotated(rectangle: Shape) -> bool:
    x0, y0, x1, y1 = rectangle.polygons[0].points[:4]
    return min(abs(x1 - x0), abs(y1 - y0)) > COORDINATE_TOLERANCE


def _is_pose(values: list[float]) -> bool:
    """Detect key points with no `kpt_shape`, as Label Studio writes them. No polygon matches."""
    points, visibility_flags = values[4:], set(values[6::3])
    has_triples = len(points) % 3 == 0 and visibility_flags <= {0, 1, KEY_POINT_VISIBLE}
    return has_triples and (KEY_POINT_VISIBLE in visibility_flags or not any(points))
