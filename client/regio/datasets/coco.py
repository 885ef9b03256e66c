"""COCO JSON reader. A file is streamed once per top-level list, so their order is irrelevant."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from regio.datasets.coco_shapes import JsonObject, parse_integer, parse_shape
from regio.datasets.disk_table import DiskTable
from regio.datasets.json_stream import read_chunks, read_items, validate_json
from regio.datasets.paths import find_paths
from regio.datasets.shapes import Dataset, ImageRecord
from regio.datasets.splits import select_held_out_paths
from regio.errors import InvalidError
from regio.ingest.file_types import has_photo_suffix

# Match only these names, since a directory-per-class data set may contain an unrelated export.
_FILE_STEM_PATTERNS = "*annotation*", "*coco*", "instances*", "labels", "result"
_FILE_PATTERNS = (
    *(f"{name}.json" for name in _FILE_STEM_PATTERNS),
    "annotations/*.json",
    "*/*annotation*.json",
)
MAX_SIDE = 2**20  # pixels


def find_annotation_files(directory: Path) -> list[Path]:
    """Return the COCO files to train on; only instances* if any, as keypoints and captions
    files list the same photos."""
    files = {file for file in find_paths(directory, *_FILE_PATTERNS) if file.is_file()}
    files = {file for file in files if file.name.lower().startswith("instances")} or files
    files_by_path = {
        file.relative_to(directory).as_posix(): file for file in files if _is_coco_file(file)
    }
    return [
        files_by_path[path]
        for path in sorted(files_by_path.keys() - select_held_out_paths(files_by_path))
    ]


def read_dataset(files: Sequence[Path]) -> Dataset:
    dataset = Dataset([])
    for file in files:
        try:
            validate_json(file)
            class_indices = _assign_class_indices(file, dataset.class_names)
            _add_images(file.absolute(), dataset)
            _add_shapes(file.absolute(), dataset, class_indices)
        except KeyError as error:
            raise InvalidError(f"{file} is not a COCO file: it lacks {error}") from error
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise InvalidError(f"{file} is not a COCO file: {error}") from error
    return dataset


def _is_coco_file(file: Path) -> bool:
    return any(
        '"categories"' in previous + chunk
        for previous, chunk in pairwise(chain([""], read_chunks(file, "replace")))
    )


def _add_images(file: Path, dataset: Dataset) -> None:
    images, names_by_base_name = DiskTable[JsonObject](), DiskTable[str]()
    for image in read_items(file, "images.item"):
        images.add(f"{file} {image['id']}", image)
        base_name = PureWindowsPath(image["file_name"]).name
        known_names = names_by_base_name.get(base_name)
        # Two distinct names are enough to mark the base name as ambiguous.
        if len(known_names) < 2 and image["file_name"] not in known_names:
            names_by_base_name.add(base_name, image["file_name"])
    if not images:
        raise ValueError("it lists no `images`")
    image_directories = [path.name for path in find_paths(_find_dataset_root(file), "images")]
    for key, image in images.items():
        if dataset.find_image_size(key):
            raise InvalidError(f"two images in {file} have the id {image['id']}")
        # Label Studio leaves the size of a photo with no labels empty, if it could not open it.
        width, height = (
            parse_integer(image[side] or 0, f"the {side} of image {image['id']}", MAX_SIDE)
            for side in ("width", "height")
        )
        path, sha256 = (
            _find_image_file(image, file, names_by_base_name, image_directories),
            str(image.get("sha256") or ""),
        )
        is_rotated = image.get("turned_by_sidecar") is True
        dataset.add_image(
            key, ImageRecord(path, width, height, image["file_name"], sha256, is_rotated)
        )


def _add_shapes(file: Path, dataset: Dataset, class_indices: dict[str, int | None]) -> None:
    is_label_studio = _is_from_label_studio(file)
    for annotation in read_items(file, "annotations.item"):
        key, category = f"{file} {annotation['image_id']}", str(annotation["category_id"])
        if not (size := dataset.find_image_size(key)) or category not in class_indices:
            field = "category_id" if size else "image_id"
            raise InvalidError(f"{file} uses the {field} {annotation[field]}, and does not list it")
        if (class_index := class_indices[category]) is not None:
            shape = parse_shape(annotation, class_index, *size)
            if is_label_studio and not shape.runs:
                # Its sizes ignore EXIF orientation. It scales polygons by those sizes, and
                # rectangles by the upright ones.
                upright = (
                    shape if shape.polygons else parse_shape(annotation, class_index, *size[::-1])
                )
                shape.box_if_size_swapped.CopyFrom(upright.box)
            dataset.add_shape(key, shape)


def _is_from_label_studio(file: Path) -> bool:
    return file.name.lower() == "result.json" or "Label Studio" in read_items(
        file, "info.contributor"
    )


def _assign_class_indices(file: Path, class_names: list[str]) -> dict[str, int | None]:
    """Map each category id to its index in `class_names`, or to None if it is not a class.

    New names are appended to `class_names`.
    """
    categories = {str(category["id"]): category for category in read_items(file, "categories.item")}
    if not categories:
        raise KeyError("categories")
    used_ids = set(map(str, read_items(file, "annotations.item.category_id")))
    parents = {
        category.get("supercategory") for key, category in categories.items() if key in used_ids
    }
    indices_by_name = {name.casefold(): index for index, name in enumerate(class_names)}
    class_indices: dict[str, int | None] = dict.fromkeys(categories)
    for key, category in categories.items():
        if category["name"] in parents and key not in used_ids:
            continue  # Roboflow lists the project itself as a category
        if category["name"] == "default" and "keypoints" in category:
            continue  # Label Studio's, for all of a photo's key points together
        if category["name"] is None or not (name := str(category["name"]).strip()):
            raise ValueError(f"category {key} has no name")
        class_indices[key] = indices_by_name.setdefault(name.casefold(), len(class_names))
        if len(indices_by_name) > len(class_names):
            class_names.append(name)
    return class_indices


def _find_dataset_root(file: Path) -> Path:
    return file.parent.parent if file.parent.name.lower() == "annotations" else file.parent


def _find_image_file(
    image: JsonObject, file: Path, names_by_base_name: DiskTable[str], image_directories: list[str]
) -> Path:
    """Return the file of `image`, or its expected path if it is not found."""
    root = _find_dataset_root(file)
    subset, name = re.sub("(?i)^instances_", "", file.stem), PureWindowsPath(image["file_name"])
    directories = "", f"images/{subset}", "images", subset, "data", *image_directories
    # Label Studio writes paths on its own server, so only the base name may match.
    relative_paths = [name.as_posix()] + [name.name] * (len(names_by_base_name.get(name.name)) == 1)
    relative_paths += [normalize(form, path) for path in relative_paths for form in ("NFC", "NFD")]
    expected_path: Path = root / (image.get("path") or relative_paths[0])
    candidates = chain(
        [expected_path],
        (root / directory / path for path in relative_paths for directory in directories),
    )
    return next(
        (path for path in candidates if has_photo_suffix(path.name) and path.is_file()),
        expected_path,
    )
