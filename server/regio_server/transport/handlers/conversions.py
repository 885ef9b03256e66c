"""Conversions to and from protobuf messages, shared by several services."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TypeVar

from google.protobuf.message import Message

from regio_api.limits import MAX_PAGE_SIZE
from regio_api.v1 import common_pb2 as pb
from regio_indexer.arrays import Box
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_server.edit.collections import StepProgress
from regio_server.edit.effects import EditEffect
from regio_server.errors import InvalidArgumentError
from regio_server.images.filters import ImageFilter
from regio_server.images.lookup import StoredImage

Request = TypeVar("Request", bound=Message)


def from_box(box: pb.Box) -> Box:
    edges = box.x0, box.y0, box.x1, box.y1
    if not (0 <= box.x0 < box.x1 <= 1 and 0 <= box.y0 < box.y1 <= 1):
        raise InvalidArgumentError(
            f"the box {edges} is not x0, y0, x1, y1 in fractions of the photo, "
            "from 0 to 1, with x0 < x1 and y0 < y1"
        )
    return edges


def from_image_ref(ref: pb.ImageRef) -> int | str:
    if not ref.WhichOneof("by"):
        raise InvalidArgumentError("name the photo by its id or its key")
    return ref.id if ref.HasField("id") else ref.key


def from_filter(message: pb.Filter) -> ImageFilter:
    return ImageFilter(
        message.labels,
        message.folder,
        message.taken_from,
        message.taken_to,
        message.metadata_json,
        message.keywords,
        message.min_rating,
        message.folder_name,
    )


def resolve_page_size(requested_size: int, default_size: int) -> int:
    if requested_size > MAX_PAGE_SIZE:
        raise InvalidArgumentError(
            f"a page holds up to {MAX_PAGE_SIZE} photos; follow next_page_token for more"
        )
    return requested_size or default_size


def receive_start_message(requests: Iterator[Request]) -> Request:
    first = next(requests, None)
    if first is None or not first.HasField("start"):
        raise InvalidArgumentError("the stream must open with a start message")
    return first


def to_box(edges: list[int]) -> pb.Box:
    x0, y0, x1, y1 = edges
    return pb.Box(
        x0=x0 / COORDINATE_SCALE,
        y0=y0 / COORDINATE_SCALE,
        x1=x1 / COORDINATE_SCALE,
        y1=y1 / COORDINATE_SCALE,
    )


def to_image(image: StoredImage) -> pb.Image:
    return pb.Image(
        id=image.id,
        key=image.key,
        path=image.path,
        width=image.width,
        height=image.height,
        taken=image.taken.isoformat() if image.taken else None,
        camera=image.camera,
        metadata_json=image.metadata,
        version=image.version,
        taken_source=image.taken_source,
        title=image.title,
        caption=image.caption,
        keywords=image.keywords,
        rating=image.rating,
        turned_by_sidecar=image.turned_by_sidecar,
        sha256=image.sha256,
    )


def to_progress(progress: StepProgress) -> pb.Progress:
    return pb.Progress(step=progress[0], done=progress[1], total=progress[2])


def to_effect(effect: EditEffect | None) -> pb.Effect | None:
    return pb.Effect(**asdict(effect)) if effect else None
