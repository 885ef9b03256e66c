"""Find a data set's files, ignoring letter case and following symbolic links."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from regio.ingest.file_types import is_system_file


def find_paths(directory: Path, *patterns: str) -> list[Path]:
    """Match glob patterns case-insensitively. The result is in the order of `patterns`."""
    return [
        path
        for pattern in patterns
        for path in sorted(directory.glob(re.sub("[a-zA-Z]", _match_either_case, pattern)))
        if not is_system_file(path.name)
    ]


def find_first_path(directory: Path, *patterns: str) -> Path | None:
    return next(iter(find_paths(directory, *patterns)), None)


def walk_files(directory: Path, ancestors: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield files recursively. A link to one of `ancestors`, or above one, is not followed."""
    ancestors = [*ancestors, resolve_path(directory)]
    with os.scandir(directory) as entries:
        for entry in entries:
            path = directory / entry.name
            if is_system_file(entry.name):
                continue
            if not (path.is_dir() if entry.is_symlink() else entry.is_dir()):
                yield path
            elif not any(ancestor.is_relative_to(resolve_path(path)) for ancestor in ancestors):
                yield from walk_files(path, ancestors)


def resolve_path(path: Path) -> Path:
    """Like `Path.resolve`, which raises RuntimeError on a link loop before Python 3.13."""
    return Path(os.path.realpath(path))


def _match_either_case(letter: re.Match[str]) -> str:
    return f"[{letter[0].lower()}{letter[0].upper()}]"
