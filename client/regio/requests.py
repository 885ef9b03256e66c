"""Convert Python arguments to protobuf request messages."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, TypedDict

from regio.errors import InvalidError
from regio.ingest.sources.s3 import S3_SCHEME
from regio.settings import AnyPath
from regio_api.paths import escape_path
from regio_api.v1 import common_pb2, search_pb2
from regio_api.v1.common_pb2 import ImageRef

Mark = int | tuple[int, int]
"""A photo id, or (photo id, region id)."""

SketchBox = tuple[Sequence[float], str] | tuple[Sequence[float], str, str]
"""(box, word) or (box, word, colour). The word may be empty."""


class Filters(TypedDict, total=False):
    """The keyword arguments that restrict a search, a listing or an export to some photos."""

    labels: str | Sequence[str]  # each of these classes labels some region
    folder: AnyPath | None  # a directory, or a key prefix
    folder_name: str | None  # a directory name: "coco" matches Pictures/coco; no match is an error
    taken_from: date | str | None  # both bounds are inclusive; "2024" and "2024-07" are valid
    taken_to: date | str | None
    metadata: Mapping[str, Any] | None  # the photo's metadata contains this
    keywords: str | Sequence[str]  # the photo has all of these
    min_rating: int | None  # stars


@contextmanager
def translate_argument_errors() -> Iterator[None]:
    """Raise InvalidError for a value that protobuf rejects, such as a negative limit."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise InvalidError(f"bad argument: {error}") from error


def to_filter(filters: Filters) -> common_pb2.Filter:
    if unknown := filters.keys() - Filters.__optional_keys__:
        raise TypeError(f"unexpected keyword {min(unknown)!r}")
    prefix, metadata = os.fspath(filters.get("folder") or ""), filters.get("metadata")
    if prefix.startswith(("/", ".", "~")) or isinstance(filters.get("folder"), os.PathLike):
        prefix = escape_path(str(Path(prefix).expanduser().resolve()))
    elif prefix.startswith(S3_SCHEME):
        prefix = escape_path(prefix)
    return common_pb2.Filter(
        labels=to_sequence(filters.get("labels", ())),
        folder=prefix,
        taken_from=str(filters.get("taken_from") or ""),
        taken_to=str(filters.get("taken_to") or ""),
        metadata_json=json.dumps(metadata) if metadata else "",
        keywords=to_sequence(filters.get("keywords", ())),
        min_rating=filters.get("min_rating"),
        folder_name=escape_path(filters.get("folder_name") or ""),
    )


def to_box(edges: Sequence[float]) -> common_pb2.Box:
    if len(edges) != 4:
        raise InvalidError(f"a box is four numbers, x0, y0, x1, y1, not {len(edges)}")
    x0, y0, x1, y1 = map(float, edges)
    return common_pb2.Box(x0=x0, y0=y0, x1=x1, y1=y1)


def to_image_ref(image: int | str) -> ImageRef:
    with translate_argument_errors():
        return ImageRef(key=image) if isinstance(image, str) else ImageRef(id=image)


def to_marks(marks: Iterable[Mark]) -> list[search_pb2.Mark]:
    pairs = (mark if isinstance(mark, tuple) else (mark, None) for mark in marks)
    return [
        search_pb2.Mark(image_id=image_id, region_id=region_id) for image_id, region_id in pairs
    ]


def to_sketch(boxes: Iterable[SketchBox]) -> list[search_pb2.SketchBox]:
    return [
        search_pb2.SketchBox(box=to_box(box), word=word, colour="".join(colour))
        for box, word, *colour in boxes
    ]


def to_enum_name(parameter_name: str, value: str, choices: Sequence[str]) -> str:
    """Return the protobuf enum name for `value`, which must be one of `choices`."""
    if value not in choices:
        raise InvalidError(
            f"there is no {parameter_name} {value!r}; choose from {', '.join(choices)}"
        )
    return f"{parameter_name}_{value}".upper()


def to_sequence(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts
