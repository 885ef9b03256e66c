"""Train from COCO JSON, a YOLO dataset, masks, or one directory of photos per class."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from regio.datasets import coco, yolo
from regio.datasets.class_list import CLASS_LIST_FILE_NAMES, ClassList, read_class_list
from regio.datasets.paths import find_first_path, find_paths, walk_files
from regio.datasets.shapes import Dataset
from regio.errors import InvalidError
from regio.files import read_file
from regio.ingest import Failure, ProgressCallback
from regio.ingest.file_types import has_photo_suffix, is_system_file
from regio.settings import AnyPath
from regio.transport.connection import Connection
from regio_api.paths import escape_path
from regio_api.v1.classes_pb2 import Shapes, TrainRequest

# Directory names that annotation tools use in a dataset. None of them is a class name.
_DATASET_DIRECTORY_PATTERN = re.compile(
    r"images?|imgs?|jpegimages|masks|labels|annotations|segmentation\w*|obj_\w+_data"
    r"|val|valid|validation|(train|val|test)\d+",
    re.IGNORECASE,
)
_ANNOTATION_FILE_PATTERN = re.compile(
    r".*(annotations?|coco|instances).*\.(json|xml|csv)|data\.yaml", re.I
)

TrainingTarget = Path | int | Shapes | None
"""A photo's mask file, class index or annotated shapes; None if its mask is missing."""


@dataclass(frozen=True)
class TrainingSet:
    classes: ClassList
    examples: Dataset | list[tuple[Path, TrainingTarget]]
    failed: Sequence[Failure] = ()  # failures detected before any photo is read


@dataclass(frozen=True)
class TrainingReport:
    """The result of `Collection.train`."""

    images: int
    trained: list[str]
    untrained: list[str]  # the classes with too little training data
    rules: int
    failed: list[Failure]


def read_training_set(dataset_path: AnyPath) -> TrainingSet:
    """Detect the format of the file or directory `dataset_path`, and list its examples."""
    source = Path(dataset_path).expanduser()
    try:
        if source.is_file():
            return _build_shape_training_set(source, _read_dataset_file(source))
        has_masks = bool(find_paths(source, "masks"))
        if not has_masks and (files := coco.find_annotation_files(source)):
            return _build_shape_training_set(source, coco.read_dataset(files))
        if not has_masks and (config_file := yolo.find_config_file(source)):
            return _build_shape_training_set(source, yolo.read_dataset(config_file))
        class_files = find_paths(source, *CLASS_LIST_FILE_NAMES)
        if class_files or has_masks:
            return _build_mask_training_set(
                source,
                read_class_list(
                    class_files[0] if class_files else source / CLASS_LIST_FILE_NAMES[0]
                ),
            )
        groups = list_photos_by_category(source)
        _reject_unsupported_layout(source, list(groups))
    except OSError as error:
        raise InvalidError(f"cannot read {error.filename}: {error.strerror}") from error
    if not groups:
        raise InvalidError(
            f"{source} has neither images/, masks/ and classes.txt, nor a folder of photos for "
            "each class, nor COCO or YOLO labels"
        )
    indexed = enumerate(groups.values())
    return TrainingSet(
        ClassList(list(groups), False),
        [(path, index) for index, paths in indexed for path in paths],
    )


def list_photos_by_category(directory: Path) -> dict[str, list[Path]]:
    """Return the photos under each subdirectory of `directory` that has any, by its name."""
    children = sorted(p for p in directory.iterdir() if p.is_dir() and not is_system_file(p.name))
    return {escape_path(p.name): photos for p in children if (photos := _list_photos(p))}


def train_collection(
    connection: Connection,
    collection_name: str,
    training_set: TrainingSet,
    progress: ProgressCallback | None,
) -> TrainingReport:
    """Stream `training_set` to the server. Unusable examples are reported, not raised."""
    failed = list(training_set.failed)

    def generate_requests() -> Iterator[TrainRequest]:
        names, may_have_title = training_set.classes.names, training_set.classes.may_have_title
        start = TrainRequest.Start(
            collection=collection_name, classes=names, may_have_title=may_have_title
        )
        yield TrainRequest(start=start)
        for path, target in training_set.examples:
            try:
                yield TrainRequest(example=_build_example(path, target))
            except InvalidError as error:
                failed.append(Failure("", str(path), str(error)))

    for response in connection.read_stream(connection.classes.Train(generate_requests())):
        if response.HasField("failure"):
            failed.append(Failure("", response.failure.path, response.failure.reason))
        elif progress and response.HasField("progress"):
            done = response.progress.done
            progress(response.progress.step, done, len(training_set.examples) if done else 0)
    result = response.result
    return TrainingReport(
        result.images, list(result.trained), list(result.untrained), result.rules, failed
    )


def _build_example(path: Path, target: TrainingTarget) -> TrainRequest.Example:
    if target is None:
        raise InvalidError("it has no mask of the same name")
    example = TrainRequest.Example(name=escape_path(str(path)), data=read_file(path))
    if isinstance(target, int):
        example.class_number = target
    elif isinstance(target, Shapes):
        example.shapes.CopyFrom(target)
    else:
        example.mask = read_file(target)
    return example


def _reject_unsupported_layout(directory: Path, subdirectories: list[str]) -> None:
    """Raise InvalidError for a dataset layout whose `subdirectories` are not class names."""
    files = chain(directory.iterdir(), directory.glob("*/*"))
    markers = [path.name for path in files if _ANNOTATION_FILE_PATTERN.fullmatch(path.name)]
    markers += [f"{name}/" for name in subdirectories if _DATASET_DIRECTORY_PATTERN.fullmatch(name)]
    if {"train", "test"} <= set(subdirectories):
        markers.append("train/ and test/")
    if markers:
        raise InvalidError(
            f"{directory} holds {markers[0]}, so its folders are not classes; Regio trains on a "
            "COCO file that you name, on YOLO with data.yaml or classes.txt, on images/, masks/ "
            "and classes.txt, or on a folder of photos for each class"
        )


def _read_dataset_file(file: Path) -> Dataset:
    if yolo.is_config_file(file):
        return yolo.read_dataset(file)
    if file.suffix.lower() == ".json":
        return coco.read_dataset([file])
    raise InvalidError(
        f"cannot train on {file}; give a folder, a COCO .json file or a YOLO .yaml file, and "
        "unpack an archive first"
    )


def _build_shape_training_set(source: Path, dataset: Dataset) -> TrainingSet:
    if not dataset.has_shapes:
        raise InvalidError(f"{source} has no box or outline to train on")
    if not any(path.is_file() for path, _ in dataset):
        raise InvalidError(
            f"none of the photos of {source} was found, such as {next(iter(dataset))[0]}; put them "
            "beside it, or in images/"
        )
    if invalid_names := [
        name for name in dataset.class_names if re.search("[\ud800-\udfff]", name)
    ]:
        raise InvalidError(f"the class name {invalid_names[0]!r} in {source} is not valid Unicode")
    failed = [
        Failure("", str(path), "no photo has its name") for path in dataset.unpaired_label_files
    ]
    return TrainingSet(ClassList(dataset.class_names, False), dataset, failed)


def _build_mask_training_set(directory: Path, classes: ClassList) -> TrainingSet:
    images, masks = (
        find_first_path(directory, name) or directory / name for name in ("images", "masks")
    )
    masks_by_stem = {
        _compute_relative_stem(path, masks): path
        for path in _list_photos(masks)
        if path.suffix.lower() == ".png"
    }
    photos = [
        (path, masks_by_stem.get(_compute_relative_stem(path, images)))
        for path in _list_photos(images)
    ]
    if not any(mask for _, mask in photos):
        raise InvalidError(f"no photo in {images} has a PNG of the same name in {masks}")
    return TrainingSet(classes, list(photos))


def _list_photos(directory: Path) -> list[Path]:
    files = walk_files(directory) if directory.is_dir() else ()
    return sorted(path for path in files if has_photo_suffix(path.name))


def _compute_relative_stem(path: Path, directory: Path) -> str:
    return unicodedata.normalize("NFC", str(path.relative_to(directory).with_suffix("")))
