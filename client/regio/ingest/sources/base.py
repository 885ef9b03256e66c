"""The FileSource protocol and the records that a scan produces."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol


class FileSignature(NamedTuple):
    """Change-detection data stored with a file's version. The server stores it as a string."""

    ctime: str = ""  # changes on every write, even one that restores the mtime
    sidecar_digest: str = ""  # changes when a sidecar changes
    mount_id: str = ""  # identifies the file's drive; empty if unknown

    def __str__(self) -> str:
        return " ".join(self)

    @classmethod
    def from_string(cls, text: str) -> "FileSignature":
        return cls(*text.split(" ", len(cls._fields) - 1))


class SidecarPaths(NamedTuple):
    """The paths of a photo's metadata sidecars."""

    xmp: str | None
    takeout: str | None
    is_xmp_shared: bool  # the XMP file may belong to a RAW or HEIF file with the same stem
    digest: str  # changes when a sidecar changes
    stem_extensions: list[str]  # see xmp_stem_extensions in ingest.proto


class ScannedFile(NamedTuple):
    path: str
    size: int
    version: str  # changes when the content does, and not when the file is moved
    signature: FileSignature
    sidecars: SidecarPaths | None = None


class UnreadablePath(NamedTuple):
    """A directory or file that could not be listed or accessed, so its contents are unknown."""

    path: str
    reason: str


class SkippedFile(NamedTuple):
    """A file whose name identifies it as a non-photo."""

    path: str


SkipPredicate = Callable[[str, bool], bool]
"""Called with (path, is_directory); returns True to skip the path."""


class FileSource(Protocol):
    """A file system or object store. Paths are absolute, with forward slashes. Raises OSError."""

    def normalize_path(self, path: str) -> str:
        """Return the canonical form of `path`, which need not exist."""

    def is_directory(self, path: str) -> bool:
        """Return whether `path` is a directory. Raises OSError if it does not exist."""

    def walk_files(
        self, path: str, should_skip: SkipPredicate
    ) -> Iterator[ScannedFile | SkippedFile | UnreadablePath]:
        """Yield the files at or under `path`, except where `should_skip`. Reads no photo."""

    def list_names(self, directory: str) -> list[str]:
        """Return the names of the entries in `directory`; none if it cannot be listed."""

    def get_version(self, path: str) -> str:
        """Return a string that changes when the listed file at `path` does."""

    def read_bytes(self, path: str, max_bytes: int | None = None) -> bytes: ...

    def is_unchanged(self, file: ScannedFile) -> bool:
        """Return whether `file` is unchanged since it was scanned."""

    def is_missing(self, path: str) -> bool:
        """Return True only if there is definitely no file at `path`."""

    def is_mounted(self, directory: str, mount_id: str) -> bool:
        """Return whether the drive `mount_id` is mounted for `directory`, which need not exist."""


def format_os_error(error: OSError) -> str:
    return error.strerror or str(error) or type(error).__name__


def is_subpath(path: str, directory: str) -> bool:
    return f"{path}/".startswith(f"{directory.rstrip('/')}/")
