"""Finding a photo's JSON sidecar in a Google Takeout export, which may have several parts."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from unicodedata import normalize

from regio.ingest.file_types import has_photo_suffix
from regio.ingest.sidecars.takeout_names import (
    MAX_STEM_LENGTH,
    SidecarKey,
    generate_photo_keys,
    normalize_name,
    parse_sidecar_name,
)
from regio.ingest.sources.base import FileSource
from regio_api.paths import escape_path

MIN_TRUNCATED_BYTES = 44  # A sidecar with a shorter name in UTF-8 was not truncated.
MAX_TITLE_READ_COUNT = 1000  # With more unmatched JSON files in a directory, none is read.
MAX_TITLE_READ_BYTES = 2**16
_SPLIT_CHARACTER = re.compile("[?_\ufffd\udc80-\udcff]+$")  # What truncation leaves of an emoji.
_EXPORT_PATH = re.compile(r"(.*)/(takeout[^/]*)(/.*|)", re.IGNORECASE | re.DOTALL)
_PART_NUMBER = re.compile(r"[\W\d_]+")


class TakeoutIndex:
    """The JSON files of one directory of an export, in all parts that have that directory."""

    def __init__(
        self, source: FileSource, names_by_directory: Mapping[str, Collection[str]]
    ) -> None:
        self._source, self._names_by_directory = source, names_by_directory
        self._paths_by_key: dict[SidecarKey, list[str]] = defaultdict(list)
        self._paths_by_prefix: dict[SidecarKey, list[str]] = defaultdict(list)
        for directory, name in self._iterate_files(is_json=True):
            for key in parse_sidecar_name(name):
                self._paths_by_key[key].append(f"{directory}/{name}")
        for key, paths in self._paths_by_key.items():
            if len(escape_path(key.name).encode()) >= MIN_TRUNCATED_BYTES:
                prefix = _SPLIT_CHARACTER.sub("", key.name)
                self._paths_by_prefix[SidecarKey(prefix, key.counter)] += paths
        photo_names = filter(has_photo_suffix, (key.name for key in self._paths_by_key))
        self._extensions = sorted({name.rpartition(".")[2] for name in photo_names} | {"heic"})

    def find_sidecar(self, directory: str, name: str, use_titles: bool = True) -> str | None:
        """Return the path of the sidecar of the file `name` in `directory`."""
        if not self._paths_by_key:
            return None
        for key in generate_photo_keys(name, self._extensions):
            for paths in self._generate_candidates(key, use_titles):
                if path := self._select_path(paths, directory, name):
                    return path
        return None

    def _generate_candidates(self, key: SidecarKey, use_titles: bool) -> Iterator[list[str]]:
        yield self._paths_by_key.get(key, [])
        # Titles go before prefixes: they distinguish names with the same first 46 characters.
        if use_titles and not key.counter:
            yield self._paths_by_title.get(_truncate_stem(key.name), [])
        if self._paths_by_prefix:
            for length in range(len(key.name), 0, -1):
                if paths := self._paths_by_prefix.get(SidecarKey(key.name[:length], key.counter)):
                    yield paths

    def _select_path(self, paths: list[str], directory: str, name: str) -> str | None:
        """Prefer `directory`, then the letter case of `name`."""
        ranked = []
        for path in paths:
            part, _, json_name = path.rpartition("/")
            # A file of the same name in another part is a different photo, and owns that sidecar.
            if part == directory or name not in self._names_by_directory[part]:
                ranked.append((part != directory, not json_name.startswith(name), path))
        return min(ranked)[2] if ranked else None

    @cached_property
    def _paths_by_title(self) -> dict[str, list[str]]:
        """Only the JSON files that match no file by name are read, since every scan reads them."""
        unmatched = {path for paths in self._paths_by_key.values() for path in paths}
        for directory, name in self._iterate_files(is_json=False):
            unmatched.discard(self.find_sidecar(directory, name, use_titles=False) or "")
        paths_by_title = defaultdict(list)
        for path in unmatched if len(unmatched) <= MAX_TITLE_READ_COUNT else ():
            if title := self._read_title(path):
                paths_by_title[_truncate_stem(title)].append(path)
        return paths_by_title

    def _read_title(self, path: str) -> str | None:
        with suppress(OSError, ValueError, RecursionError):
            match json.loads(self._source.read_bytes(path, MAX_TITLE_READ_BYTES)):
                case {"title": str(title), "photoTakenTime": _}:
                    # IMG.jpg(1).json has the title IMG.jpg, but belongs to IMG(1).jpg.
                    title = normalize_name(title)
                    keys = parse_sidecar_name(path.rpartition("/")[2])
                    return None if title in (key.name for key in keys) else title
        return None

    def _iterate_files(self, is_json: bool) -> Iterator[tuple[str, str]]:
        for directory, names in self._names_by_directory.items():
            for name in names:
                if name.lower().endswith(".json") == is_json:
                    yield directory, name


class TakeoutExports:
    """Builds the indexes for one scan. The parts of an export share each directory's index."""

    def __init__(self, source: FileSource) -> None:
        self._source = source
        self._list_names = cache(source.list_names)
        self._indexes: dict[frozenset[str], TakeoutIndex] = {}

    def build_index(self, directory: str, names: Collection[str]) -> TakeoutIndex:
        directories = frozenset([directory, *self._find_part_directories(directory)])
        if len(directories) == 1:
            return TakeoutIndex(self._source, {directory: names})
        if directories not in self._indexes:
            listings = {path: set(self._source.list_names(path)) for path in directories}
            self._indexes[directories] = TakeoutIndex(self._source, listings)
        return self._indexes[directories]

    def _find_part_directories(self, directory: str) -> Iterator[str]:
        """Yield the path that `directory` would have in each part.

        Archives are extracted to `Takeout`, `Takeout 2`, or to `NAME-1/Takeout`, `NAME-2/Takeout`.
        """
        if match := _EXPORT_PATH.fullmatch(directory):
            parent, export_name, relative_path = match.groups()
            for path in self._list_numbered_siblings(f"{parent}/{export_name}"):
                yield path + relative_path
            for path in self._list_numbered_siblings(parent):
                yield f"{path}/{export_name}{relative_path}"

    def _list_numbered_siblings(self, path: str) -> list[str]:
        """Return the paths beside `path` whose names differ only in digits and punctuation."""
        parent, _, name = path.rpartition("/")
        if not name or parent.endswith(":/"):  # The file system's root, or a bucket.
            return []
        base_name = _PART_NUMBER.sub("", name)
        siblings = self._list_names(parent or "/")
        return [
            f"{parent}/{other}" for other in siblings if _PART_NUMBER.sub("", other) == base_name
        ]


def _truncate_stem(name: str) -> str:
    stem, dot, extension = normalize("NFC", name).rpartition(".")
    return stem[:MAX_STEM_LENGTH] + dot + extension
