"""Resolution of path arguments to normalized paths and their FileSource."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from regio.errors import InvalidError
from regio.ingest.sources.base import FileSource, format_os_error, is_subpath
from regio.ingest.sources.local import LocalSource
from regio.ingest.sources.s3 import S3_SCHEME, S3Source
from regio.settings import AnyPath
from regio_api.paths import escape_path


@dataclass(frozen=True)
class ScanTarget:
    source: FileSource
    path: str
    directory: str  # `path`, or its parent if `path` is a file


def resolve_targets(
    paths: Iterable[AnyPath], known_directories: Iterable[str] = ()
) -> list[ScanTarget]:
    """Return a ScanTarget for each of `paths` that is not inside another.

    Raises InvalidError for an unreadable path, unless it is under `known_directories`, whose
    drives may be unmounted.
    """
    targets, known_directories, local_source = [], list(known_directories), LocalSource()
    get_s3_source = cache(S3Source)  # One instance, so that its listings are shared.
    for text in [os.fspath(argument) for argument in paths]:
        source = get_s3_source() if text.startswith(S3_SCHEME) else local_source
        directory = path = source.normalize_path(text)
        try:
            if not source.is_directory(path):
                directory = path.rpartition("/")[0]
        except OSError as error:
            if not any(is_subpath(path, known) for known in known_directories):
                raise InvalidError(
                    f"cannot read {escape_path(text)}: {format_os_error(error)}"
                ) from error
        targets.append(ScanTarget(source, path, directory or "/"))
    outermost: list[ScanTarget] = []
    for target in sorted(targets, key=lambda target: target.path.split("/")):
        if not (outermost and is_subpath(target.path, outermost[-1].path)):
            outermost.append(target)
    return outermost
