"""Read ground-truth boxes from a COCO JSON file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from regio.datasets import coco
from regio.datasets.paths import resolve_path
from regio.datasets.shapes import ImageRecord
from regio.errors import InvalidError
from regio.results import Box, Image
from regio_api.paths import unescape_path


@dataclass(frozen=True)
class GroundTruthBox:
    box: Box
    is_crowd: bool = False  # COCO's iscrowd: the box covers many instances


@dataclass(frozen=True)
class GroundTruthBoxes:
    image_ids: set[int]  # the ids of the photos that the file covers
    boxes: dict[str, dict[int, list[GroundTruthBox]]]  # by category, then by photo id


def read_ground_truth(path: Path, images: Iterable[Image]) -> GroundTruthBoxes:
    """Read `path` as training does. Entries that match none of `images` are omitted."""
    try:
        dataset = coco.read_dataset([path])
    except OSError as error:
        raise InvalidError(f"cannot read {error.filename}: {error.strerror}") from error
    images_by_base_name, file_names_by_base_name = defaultdict(list), defaultdict(set)
    for image in images:
        images_by_base_name[_split_name(unescape_path(image.key))[-1:]].append(image)
    for record, _ in dataset.list_records():
        file_names_by_base_name[_split_name(record.file_name)[-1:]].add(record.file_name)

    image_ids = set()
    boxes: dict[str, dict[int, list[GroundTruthBox]]] = defaultdict(lambda: defaultdict(list))
    for record, annotation in dataset.list_records():
        base_name = _split_name(record.file_name)[-1:]
        is_unique = len(file_names_by_base_name[base_name]) == 1
        if not (match := _match_image(record, images_by_base_name[base_name], is_unique)):
            continue
        image_ids.add(match.id)
        for shape in annotation.shapes:
            is_swapped = shape.HasField("box_if_size_swapped") and (
                (record.width > record.height) != (match.width > match.height)
            )
            box = shape.box_if_size_swapped if is_swapped else shape.box
            true_box = GroundTruthBox((box.x0, box.y0, box.x1, box.y1), shape.crowd)
            boxes[dataset.class_names[shape.class_number]][match.id].append(true_box)
    if not boxes:
        raise InvalidError(f"{path} has no box in a photo of this collection; index its photos")
    return GroundTruthBoxes(image_ids, {name: dict(boxes[name]) for name in sorted(boxes)})


def _match_image(
    record: ImageRecord, candidates: Sequence[Image], is_base_name_unique: bool
) -> Image | None:
    """Match by the file's location, else by the end of the key, else by base name and size."""
    matches = []
    if record.path.is_file():
        location = resolve_path(record.path)
        matches = [c for c in candidates if c.path and resolve_path(Path(c.path)) == location][:1]
    if not matches:
        parts = _split_name(record.file_name)
        matches = [
            c for c in candidates if _split_name(unescape_path(c.key))[-len(parts) :] == parts
        ]
    if not matches and is_base_name_unique:
        sides = {record.width, record.height}
        matches = [c for c in candidates if {c.width, c.height} == sides]
    if len(matches) > 1:
        raise InvalidError(f"{len(matches)} photos are called {record.file_name!r}")
    return matches[0] if matches else None


def _split_name(name: str) -> tuple[str, ...]:
    return PureWindowsPath(normalize("NFC", name)).parts
