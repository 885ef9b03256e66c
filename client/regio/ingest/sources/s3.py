"""Objects in S3 or an S3-compatible store, accessed with the standard AWS configuration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from regio.errors import StateError
from regio.ingest import file_types
from regio.ingest.ignore_rules import IGNORE_MARKER_NAME
from regio.ingest.sidecars.index import SidecarIndex
from regio.ingest.sidecars.takeout import TakeoutExports
from regio.ingest.sources.base import (
    FileSignature,
    ScannedFile,
    SkippedFile,
    SkipPredicate,
    UnreadablePath,
    format_os_error,
    is_subpath,
)

S3_SCHEME = "s3://"


class S3Source:
    """Valid for one scan, because it caches listings."""

    def __init__(self) -> None:
        try:
            from s3fs import S3FileSystem
        except ImportError as error:
            raise StateError(
                f"{S3_SCHEME} needs s3fs, which is not installed. Install regio[s3]."
            ) from error
        self._filesystem = S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        self._sizes: dict[str, int] = {}
        self._versions: dict[str, str] = {}
        self._list_directory = cache(lambda directory: self._filesystem.ls(directory, detail=True))
        self._takeout_exports = TakeoutExports(self)

    def normalize_path(self, path: str) -> str:
        return path.rstrip("/")

    def is_directory(self, path: str) -> bool:
        with _translate_s3_errors():
            return bool(self._filesystem.info(path)["type"] != "file")

    def walk_files(
        self, path: str, should_skip: SkipPredicate
    ) -> Iterator[ScannedFile | SkippedFile | UnreadablePath]:
        try:
            with _translate_s3_errors():
                paths = self._record_objects(self._filesystem.find(path, detail=True).values())
                if path in paths:  # a single file: list its directory to find its sidecars
                    paths = self._record_objects(self._list_directory(path.rpartition("/")[0]))
        except OSError as error:
            yield UnreadablePath(path, format_os_error(error))
            return
        names_by_directory: dict[str, list[str]] = defaultdict(list)
        for directory, _, name in (object_path.rpartition("/") for object_path in paths):
            if name:  # an empty name is a directory marker
                names_by_directory[directory].append(name)

        def is_skipped_directory(directory: str) -> bool:
            return len(directory) > len(path) and (
                f"{directory}/{IGNORE_MARKER_NAME}" in self._versions
                or should_skip(directory, True)
                or is_skipped_directory(directory.rpartition("/")[0])
            )

        for directory, names in names_by_directory.items():
            sidecar_index = SidecarIndex(self, directory, names, self._takeout_exports)
            for name in () if is_skipped_directory(directory) else names:
                file_path = f"{directory}/{name}"
                if file_path != path and (
                    not is_subpath(file_path, path) or should_skip(file_path, False)
                ):
                    continue
                if file_types.may_be_photo(name):
                    sidecars = sidecar_index.find_sidecars(name)
                    signature = FileSignature(sidecar_digest=sidecars.digest if sidecars else "")
                    yield ScannedFile(
                        file_path,
                        self._sizes[file_path],
                        self._versions[file_path],
                        signature,
                        sidecars,
                    )
                else:
                    yield SkippedFile(file_path)

    def list_names(self, directory: str) -> list[str]:
        with suppress(OSError), _translate_s3_errors():
            entries = self._list_directory(directory)
            self._record_objects(entries)
            return [name for entry in entries if (name := entry["name"].rpartition("/")[2])]
        return []

    def get_version(self, path: str) -> str:
        return self._versions.get(path, "")

    def read_bytes(self, path: str, max_bytes: int | None = None) -> bytes:
        if self._sizes.get(path) == 0:  # S3 rejects a range request for an empty object.
            return b""
        with _translate_s3_errors():
            return bytes(self._filesystem.cat_file(path, end=max_bytes))

    def is_unchanged(self, file: ScannedFile) -> bool:
        return True  # objects are written atomically; the next listing shows a newer version

    def is_missing(self, path: str) -> bool:
        with suppress(OSError), _translate_s3_errors():
            try:
                self._filesystem.info(path)
            except FileNotFoundError:
                return True
        return False

    def is_mounted(self, directory: str, mount_id: str) -> bool:
        with suppress(OSError), _translate_s3_errors():
            return bool(
                self._filesystem.exists(directory.removeprefix(S3_SCHEME).partition("/")[0])
            )
        return False

    def _record_objects(self, entries: Iterable[dict[str, Any]]) -> list[str]:
        """Store the size and version of each object in a listing, and return their paths."""
        objects = {S3_SCHEME + entry["name"]: entry for entry in entries if "ETag" in entry}
        for path, entry in objects.items():
            self._sizes[path] = entry["size"]
            self._versions[path] = f"{entry['size']}:{entry['ETag']}"
        return list(objects)


@contextmanager
def _translate_s3_errors() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError("No such bucket or object") from error
    except OSError:
        raise
    except Exception as error:  # botocore and aiohttp errors, which s3fs does not translate
        raise OSError(str(error)) from error
