"""Collapse files into one hit: files with identical pixels, and a RAW file with its JPEG."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import permutations
from typing import Any

from scipy.cluster.hierarchy import DisjointSet

from regio_api.paths import RAW_SUFFIX_PATTERN
from regio_server.duplicates.capture_times import are_different_times
from regio_sql.session import Session

_RAW_SUFFIX_PATTERN = re.compile(RAW_SUFFIX_PATTERN, re.IGNORECASE)
# Formats that cameras write next to a RAW file.
_DEVELOPED_SUFFIX_PATTERN = re.compile("jpe?g|hei[cf]|hif", re.IGNORECASE)


@dataclass(frozen=True)
class _RelatedFile:
    id: int
    key: str
    pixel_hash: bytes  # of its preview
    width: int
    height: int
    taken: datetime | None

    @property
    def pixel_identity(self) -> tuple[bytes, int, int]:
        return self.pixel_hash, self.width, self.height

    @property
    def stem(self) -> str:
        return self.key.rpartition(".")[0]

    @property
    def suffix(self) -> str:
        return self.key.rpartition(".")[2]


class DuplicateCollapser:
    """Duplicate groups for one search. Excludes uploads and files that fail the search filter."""

    def __init__(self, session: Session, filter_parameters: dict[str, Any]) -> None:
        self._session, self._filter_parameters = session, filter_parameters
        self._groups: dict[int, list[int]] = {}  # image id -> all ids in its duplicate group

    def expand_duplicates(self, image_ids: Collection[int]) -> set[int]:
        self._load_groups(image_ids)
        group_keys = {self._groups[image_id][0] for image_id in image_ids}
        return {image_id for key in group_keys for image_id in self._groups[key]}

    def collapse_duplicates(self, image_ids: Sequence[int]) -> set[int]:
        """Return the first id of each duplicate group in `image_ids`."""
        self._load_groups(image_ids)
        return set(
            {self._groups[image_id][0]: image_id for image_id in reversed(image_ids)}.values()
        )

    def list_duplicates(self, image_id: int) -> list[int]:
        self._load_groups([image_id])
        return [other_id for other_id in self._groups[image_id] if other_id != image_id]

    def _load_groups(self, image_ids: Collection[int]) -> None:
        """Load the transitive closure of `image_ids` over shared pixel hashes and name stems."""
        files: dict[int, _RelatedFile] = {}
        queried_ids = {image_id for image_id in image_ids if image_id not in self._groups}
        self._groups.update((image_id, [image_id]) for image_id in queried_ids)
        frontier = queried_ids
        while frontier:
            related_files = self._session.fetch_objects(
                _RelatedFile, "select_related_files", ids=list(frontier), **self._filter_parameters
            )
            files.update((file.id, file) for file in related_files)
            frontier = files.keys() - queried_ids
            queried_ids |= frontier
        for group in _group_files(files.values()):
            self._groups.update(dict.fromkeys(group, group))


def _group_files(files: Collection[_RelatedFile]) -> Iterable[list[int]]:
    components, by_stem = DisjointSet(file.pixel_identity for file in files), defaultdict(list)
    for file in files:
        by_stem[file.stem].append(file)
    for same_stem_files in by_stem.values():
        for raw, developed in permutations(same_stem_files, 2):
            if _is_raw_and_developed_pair(raw, developed):
                components.merge(raw.pixel_identity, developed.pixel_identity)
    groups = defaultdict(list)
    for file in sorted(files, key=lambda file: file.id):
        groups[components[file.pixel_identity]].append(file.id)
    return groups.values()


def _is_raw_and_developed_pair(raw: _RelatedFile, developed: _RelatedFile) -> bool:
    """Cameras reuse file numbers, so a pair must also have compatible capture times."""
    if are_different_times(raw.taken, developed.taken):
        return False
    return bool(
        _RAW_SUFFIX_PATTERN.fullmatch(raw.suffix)
        and _DEVELOPED_SUFFIX_PATTERN.fullmatch(developed.suffix)
    )
