"""The local file system. Paths are plain strings, because `Path` triples a walk's run time."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from regio.ingest import file_types
from regio.ingest.ignore_rules import IGNORE_MARKER_NAME
from regio.ingest.sidecars.index import SidecarIndex
from regio.ingest.sidecars.takeout import TakeoutExports
from regio.ingest.sources.base import (
    FileSignature,
    ScannedFile,
    SidecarPaths,
    SkippedFile,
    SkipPredicate,
    UnreadablePath,
    format_os_error,
    is_subpath,
)
from regio.ingest.sources.mounts import compute_mount_id, find_existing_ancestor, list_mount_points


class LocalSource:
    """Valid for one scan, because it caches the mount points at construction."""

    def __init__(self) -> None:
        self._mount_points = list_mount_points()
        # Cached for runs that name many individual files in one directory.
        self._load_sidecar_index = lru_cache(maxsize=1)(self._build_sidecar_index)
        self._takeout_exports = TakeoutExports(self)

    def normalize_path(self, path: str) -> str:
        return os.path.realpath(Path(path).expanduser())

    def is_directory(self, path: str) -> bool:
        return stat.S_ISDIR(Path(path).stat().st_mode)

    def walk_files(
        self, path: str, should_skip: SkipPredicate
    ) -> Iterator[ScannedFile | SkippedFile | UnreadablePath]:
        if Path(path).is_file():
            directory, name = str(Path(path).parent), Path(path).name
            sidecars = self._load_sidecar_index(directory).find_sidecars(name)
            yield _build_scanned_file(
                path, Path(path).stat(), self._compute_mount_id(directory), sidecars
            )
            return
        directories, visited_roots = [path], [path]
        while directories:
            directory = directories.pop()
            try:
                mount_id = self._compute_mount_id(directory)
                with os.scandir(directory) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError as error:
                yield UnreadablePath(directory, format_os_error(error))
                continue
            if IGNORE_MARKER_NAME in entries and directory != path:
                continue
            sidecar_index = SidecarIndex(self, directory, entries, self._takeout_exports)
            for name in sorted(entries):
                entry = entries[name]
                try:
                    if should_skip(entry.path, is_directory := entry.is_dir()):
                        continue
                    if is_directory:
                        if not entry.is_symlink() or _register_link_target(
                            entry.path, visited_roots
                        ):
                            directories.append(entry.path)
                    elif not file_types.may_be_photo(name):
                        yield SkippedFile(entry.path)
                    elif stat.S_ISREG((file_stat := entry.stat()).st_mode):  # a FIFO would block
                        yield _build_scanned_file(
                            entry.path, file_stat, mount_id, sidecar_index.find_sidecars(name)
                        )
                except OSError as error:
                    if error.errno != errno.ELOOP:
                        yield UnreadablePath(entry.path, format_os_error(error))

    def list_names(self, directory: str) -> list[str]:
        with suppress(OSError):
            return [path.name for path in Path(directory).iterdir()]
        return []

    def get_version(self, path: str) -> str:
        with suppress(OSError):
            file_stat = Path(path).stat()
            return f"{file_stat.st_size}:{file_stat.st_mtime_ns}:{file_stat.st_ctime_ns}"
        return ""

    def read_bytes(self, path: str, max_bytes: int | None = None) -> bytes:
        # Without O_NONBLOCK, opening a FIFO that has a sidecar's name would block indefinitely.
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(max_bytes) or b""

    def is_unchanged(self, file: ScannedFile) -> bool:
        with suppress(OSError):
            current = _build_scanned_file(
                file.path, Path(file.path).stat(), file.signature.mount_id, None
            )
            return (current.version, current.signature.ctime) == (
                file.version,
                file.signature.ctime,
            )
        return False

    def is_missing(self, path: str) -> bool:
        try:
            return stat.S_ISDIR(os.lstat(path).st_mode)
        except (FileNotFoundError, NotADirectoryError):
            # A path under a broken symlink is not missing: the target may be an unmounted drive.
            return not any(
                parent.is_symlink() and not parent.exists() for parent in Path(path).parents
            )
        except OSError:
            return False

    def is_mounted(self, directory: str, mount_id: str) -> bool:
        with suppress(OSError):
            if mount_id:
                return self._compute_mount_id(directory) == mount_id
            # An unmounted drive leaves an empty mount point at or above `directory`.
            return any(find_existing_ancestor(directory).iterdir())
        return False

    def _build_sidecar_index(self, directory: str) -> SidecarIndex:
        return SidecarIndex(self, directory, self.list_names(directory), self._takeout_exports)

    def _compute_mount_id(self, directory: str) -> str:
        return compute_mount_id(directory, self._mount_points)


def _build_scanned_file(
    path: str, file_stat: os.stat_result, mount_id: str, sidecars: SidecarPaths | None
) -> ScannedFile:
    signature = FileSignature(
        str(file_stat.st_ctime_ns), sidecars.digest if sidecars else "", mount_id
    )
    return ScannedFile(
        path, file_stat.st_size, f"{file_stat.st_size}:{file_stat.st_mtime_ns}", signature, sidecars
    )


def _register_link_target(link_path: str, visited_roots: list[str]) -> bool:
    """Add the target of `link_path` to `visited_roots` and return True, unless it overlaps one."""
    target = os.path.realpath(link_path)
    if any(is_subpath(target, root) or is_subpath(root, target) for root in visited_roots):
        return False
    visited_roots.append(target)
    return True
