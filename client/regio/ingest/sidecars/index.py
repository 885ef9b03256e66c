"""Lookup of a photo's sidecars among the files in its directory."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection

from regio.ingest.sidecars.takeout import TakeoutExports
from regio.ingest.sidecars.takeout_names import normalize_name
from regio.ingest.sources.base import FileSource, SidecarPaths
from regio_api.paths import RAW_SUFFIX_PATTERN

# If an XMP file does not declare its photo, it belongs to a RAW sibling, or else to a HEIF one.
_XMP_OWNER_EXTENSIONS = re.compile(RAW_SUFFIX_PATTERN), re.compile("hei[cf]|hif")


class SidecarIndex:
    """The sidecar files of one directory, indexed by photo name."""

    def __init__(
        self, source: FileSource, directory: str, names: Collection[str], exports: TakeoutExports
    ) -> None:
        self._source, self._directory = source, directory.rstrip("/")
        self._takeout = exports.build_index(self._directory, names)
        self._xmp_names = {
            normalize_name(name[:-4]): name for name in names if name.lower().endswith(".xmp")
        }
        self._extensions_by_stem: dict[str, list[str]] = defaultdict(list)
        for name in names if self._xmp_names else ():
            stem, _, extension = normalize_name(name).rpartition(".")
            if stem in self._xmp_names and extension != "xmp":
                self._extensions_by_stem[stem].append(extension)

    def find_sidecars(self, name: str) -> SidecarPaths | None:
        """Find IMG.jpg.xmp, or else IMG.xmp; and the JSON file of a Takeout export."""
        takeout_path = self._takeout.find_sidecar(self._directory, name)
        name = normalize_name(name)
        stem, _, extension = name.rpartition(".")
        xmp_name = self._xmp_names.get(name) or self._xmp_names.get(stem)
        if not (xmp_name or takeout_path):
            return None
        xmp_path = xmp_name and f"{self._directory}/{xmp_name}"
        extensions = [] if name in self._xmp_names else sorted(self._extensions_by_stem[stem])
        is_shared = _has_preferred_owner(extension, extensions)
        versions = [path and self._source.get_version(path) for path in (xmp_path, takeout_path)]
        digest = hashlib.sha256(repr((versions, is_shared, *extensions)).encode()).hexdigest()[:16]
        return SidecarPaths(xmp_path, takeout_path, is_shared, digest, extensions)


def _has_preferred_owner(extension: str, stem_extensions: list[str]) -> bool:
    for pattern in _XMP_OWNER_EXTENSIONS:
        if any(map(pattern.fullmatch, stem_extensions)):
            return not pattern.fullmatch(extension)
    return False
