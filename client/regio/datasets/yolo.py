"""YOLO reader: a class list, and one text file of boxes or polygons per image."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from regio.datasets.class_list import read_class_list
from regio.datasets.paths import find_first_path
from regio.datasets.shapes import Dataset, ImageRecord
from regio.datasets.splits import DatasetSplits, list_training_images
from regio.datasets.yolo_label_index import LabelIndex
from regio.datasets.yolo_rows import is_rectangle, is_rotated, parse_shape
from regio.errors import InvalidError
from regio.files import read_text
from regio_api.v1.classes_pb2 import Shape

_YAML_SUFFIXES = ".yaml", ".yml"
_YAML_NULLS = "", "~", "null", "Null", "NULL"
_HELD_OUT_KEYS = "val", "valid", "validation", "test"
_GENERATED_CLASS_FILES = "obj.names", "_darknet.labels"  # from CVAT and Roboflow; never hand-edited
_CONFIG_PATHS = (
    *("data.yaml", "data.yml", "dataset.yaml", *_GENERATED_CLASS_FILES, "classes.txt"),
    *("train/_darknet.labels", "labels/classes.txt"),
)


@dataclass(frozen=True)
class _YoloConfig:
    names: dict[int, str]  # by the class number used in label files
    may_have_title: bool = False
    has_key_points: bool = False
    splits: DatasetSplits = field(default_factory=DatasetSplits)


def is_config_file(file: Path) -> bool:
    return file.name.lower() in _CONFIG_PATHS or file.suffix.lower() in _YAML_SUFFIXES


def find_config_file(directory: Path) -> Path | None:
    return find_first_path(directory, *_CONFIG_PATHS)


def read_dataset(config_file: Path) -> Dataset:
    """Read the training split of the data set whose classes `config_file` lists."""
    config = _read_config(config_file)
    root = Path(os.path.normpath(config_file.absolute().parent))
    root = root.parent if root.name.lower() == "labels" else root
    label_index = LabelIndex(root)
    dataset, used_classes = Dataset(list(config.names.values())), set()
    only_rectangles, any_rotated = True, False
    for paths in list_training_images(root, config.splits):
        image_path, label_file = paths[0], label_index.find_label_file(paths)
        dataset.add_image(str(image_path), ImageRecord(image_path))
        for shape in _read_shapes(label_file, config) if label_file else ():
            dataset.add_shape(str(image_path), shape)
            used_classes.add(shape.class_number)
            only_rectangles = only_rectangles and is_rectangle(shape)
            any_rotated = any_rotated or (only_rectangles and is_rotated(shape))
    dataset.unpaired_label_files = label_index.list_unpaired_label_files()
    dataset.has_outlines = not (only_rectangles and any_rotated)  # these are oriented boxes
    if not used_classes:
        raise InvalidError(
            f"no photo in {root} has boxes in a YOLO text file of the same name, nor a mask in "
            f"{root / 'masks'}; export the photos with their labels"
        )
    if config.may_have_title and len(dataset.class_names) - 1 not in used_classes:
        raise InvalidError(
            f"no box is of the last class, {dataset.class_names[-1]!r}, so the first line of "
            f"{config_file} may be a title that would shift every class. If it is, delete it; "
            "if not, start each line with its number, from 0"
        )
    return dataset


def _read_shapes(file: Path, config: _YoloConfig) -> Iterator[Shape]:
    for line_number, line in enumerate(read_text(file).splitlines(), start=1):
        try:
            if line.strip():
                yield parse_shape(line, list(config.names), config.has_key_points)
        except ValueError as error:
            raise InvalidError(f"line {line_number} of {file}: {error}") from error


def _read_config(file: Path) -> _YoloConfig:
    if file.suffix.lower() in _YAML_SUFFIXES:
        return _read_yaml_config(file)
    if file.name.lower() in _GENERATED_CLASS_FILES:
        return _YoloConfig(dict(enumerate(map(str.strip, read_text(file).strip().splitlines()))))
    if notes_file := find_first_path(file.parent, "notes.json"):
        # From Label Studio, whose classes.txt is not in id order if a user assigned any ids.
        try:
            categories = json.loads(read_text(notes_file))["categories"]
            return _YoloConfig(
                dict(
                    sorted((int(category["id"]), str(category["name"])) for category in categories)
                )
            )
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InvalidError(
                f"{notes_file} does not list categories, each with id and name"
            ) from error
    class_list = read_class_list(file)
    return _YoloConfig(dict(enumerate(class_list.names)), class_list.may_have_title)


def _read_yaml_config(file: Path) -> _YoloConfig:
    import yaml  # slow to import, and seldom needed

    try:
        # BaseLoader parses every scalar as a string, so a class may be named "no".
        content = yaml.load(read_text(file), yaml.BaseLoader)
    except RecursionError:
        raise InvalidError(f"{file} is nested too deeply to be a YOLO data.yaml") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InvalidError(f"{file} is not YAML: {error}") from error
    content = (
        {key.lower(): value for key, value in content.items()} if isinstance(content, dict) else {}
    )
    names = content.get("names")
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InvalidError(f"{file} needs `names`: a list, or names numbered from 0 with no gap")

    def parse_paths(key: str) -> list[str]:
        value = content.get(key, "")
        entries = value if isinstance(value, list) else [value]
        if not all(isinstance(entry, str) and "\0" not in entry for entry in entries):
            raise InvalidError(f"`{key}` in {file} must be a path or a list of paths")
        return [entry for entry in entries if entry not in _YAML_NULLS]

    held_out = [paths for key in _HELD_OUT_KEYS if (paths := parse_paths(key))]
    splits = DatasetSplits(next(iter(parse_paths("path")), ""), parse_paths("train"), held_out)
    has_key_points = bool(content.get("kpt_shape"))
    return _YoloConfig(dict(enumerate(names)), has_key_points=has_key_points, splits=splits)
