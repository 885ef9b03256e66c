"""Select the training images of a data set, leaving out those for validation and testing."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from regio.datasets.disk_table import DiskTable
from regio.datasets.paths import resolve_path, walk_files
from regio.errors import InvalidError
from regio.files import read_text
from regio.ingest.file_types import has_photo_suffix

_SPLIT_NAME = r"(?:(?P<train>train|training)|val|valid|validation|test)\d*"
# In order of precedence: a whole path component, then a word within one.
_SPLIT_PATTERNS = [
    re.compile(rf"(?:^|/){_SPLIT_NAME}(?:/|$)", re.IGNORECASE),
    re.compile(rf"(?:^|[/_]){_SPLIT_NAME}(?:[/_.]|$)", re.IGNORECASE),
]


@dataclass(frozen=True)
class DatasetSplits:
    """The entries of data.yaml. Each names a directory, or a text file that lists images."""

    base: str = ""  # its `path`
    train: Sequence[str] = ()
    held_out: Sequence[Sequence[str]] = ()  # for each of `val` and `test`


def select_held_out_paths(relative_paths: Iterable[str]) -> set[str]:
    """Return the paths named as validation or test data, if another is named as training data."""
    matches = {
        path: match
        for path in relative_paths
        if (match := _SPLIT_PATTERNS[0].search(path) or _SPLIT_PATTERNS[1].search(path))
    }
    held_out = {path for path, match in matches.items() if not match["train"]}
    return held_out if len(held_out) < len(matches) else set()


def list_training_images(root: Path, splits: DatasetSplits) -> Iterator[list[Path]]:
    """Yield, for each training image, the paths that lead to it. `root` is absolute."""
    bases = [_normalize_path(root / PureWindowsPath(splits.base).as_posix()), root]
    images = DiskTable[Path]()
    for path in (
        _list_split(splits.train, bases) if splits.train else _list_non_held_out_images(root)
    ):
        images.add(str(resolve_path(path)), path)
    exclusions = []
    for entries in splits.held_out:
        excluded = DiskTable[bool]()
        for path in _list_split(entries, bases, required=False):
            excluded.add(str(resolve_path(path)), True)
        # Ultralytics requires `val`, so a data set without one repeats `train` there.
        if not all(excluded.get(key) for key, _ in images.items()):
            exclusions.append(excluded)
    previous_key = None
    for key, _ in images.items(by_key=True):
        if key != previous_key and not any(excluded.get(key) for excluded in exclusions):
            yield images.get(key)
        previous_key = key


def _list_non_held_out_images(root: Path) -> Iterator[Path]:
    """List the images under `root`, except in directories that are named as held out."""

    def get_directory(path: Path) -> str:
        return path.parent.relative_to(root).as_posix()

    held_out = select_held_out_paths(map(get_directory, _walk_images(root)))
    return (path for path in _walk_images(root) if get_directory(path) not in held_out)


def _list_split(
    entries: Sequence[str], bases: Sequence[Path], required: bool = True
) -> Iterator[Path]:
    for entry in dict.fromkeys(entries):
        if not (source := _locate_entry(entry, bases)):
            if required:
                raise InvalidError(f"`train` lists {entry!r}, which is not found in {bases[-1]}")
        elif source.is_dir():
            yield from _walk_images(source)
        elif has_photo_suffix(source.name):
            yield source
        else:
            for line in filter(None, map(str.strip, read_text(source).splitlines())):
                yield _locate_entry(line, [source.parent, *bases]) or source.parent / line


def _locate_entry(entry: str, bases: Sequence[Path]) -> Path | None:
    """Drop leading components until the path exists under one of `bases`.

    Roboflow prefixes `../`, CVAT `data/`, and absolute paths are often of another machine.
    """
    parts = Path(PureWindowsPath(entry).as_posix()).parts
    candidates = (
        _normalize_path(base.joinpath(*parts[start:]))
        for start in range(len(parts) or 1)
        for base in bases
    )
    return next((path for path in candidates if path.exists()), None)


def _walk_images(directory: Path) -> Iterator[Path]:
    return (path for path in walk_files(directory) if has_photo_suffix(path.name))


def _normalize_path(path: Path) -> Path:
    return Path(os.path.normpath(path))
