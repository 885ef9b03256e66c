"""Build duplicate groups from pairwise comparisons, with the original first in each group."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from regio_api.paths import RAW_SUFFIX_PATTERN
from regio_indexer.duplicates.verification import PairResult
from regio_server.duplicates.capture_times import Capture, are_separate_captures

PairResults = Mapping[tuple[bytes, bytes], PairResult]
"""Keyed by the pixel hashes of the first and the second image."""

_RAW_NAME_PATTERN = re.compile(rf"\.({RAW_SUFFIX_PATTERN})$", re.IGNORECASE)
_HEIF_NAME_PATTERN = re.compile(r"\.(hei[cf]|hif)$", re.IGNORECASE)
_LOSSLESS_NAME_PATTERN = re.compile(r"\.(png|tiff?|psd|bmp)$", re.IGNORECASE)
_SCREENSHOT_NAME_PATTERN = re.compile(r"\.png$|screen[ _-]?shot[^/]*$", re.IGNORECASE)


@dataclass(frozen=True)
class ImageFile:
    id: int
    key: str
    size: int
    capture: Capture


@dataclass(eq=False)
class _DuplicateGroup:
    ids: list[int] = field(default_factory=list)
    captures: set[Capture] = field(default_factory=set)


def build_groups(files: Sequence[ImageFile], results: PairResults) -> list[list[int]]:
    """Return the ids of each group of two or more `files`, ordered by each group's lowest id.

    The duplicate relation is not transitive: a thumbnail may match two invoices, and a file without
    EXIF two burst frames. Files are therefore processed in descending quality, and each joins at
    most one group: that of its closest match, among the groups with no conflicting member.
    """
    matches: defaultdict[bytes, dict[bytes, float]] = defaultdict(dict)
    conflicts: set[tuple[bytes, bytes]] = set()
    for (first, second), result in results.items():
        if result.is_copy:
            matches[first][second] = matches[second][first] = result.difference
        else:
            conflicts |= {(first, second), (second, first)}

    def can_join(capture: Capture, group: _DuplicateGroup) -> bool:
        return not any(
            (capture.pixel_hash, member.pixel_hash) in conflicts
            or are_separate_captures(capture, member)
            for member in group.captures
        )

    groups: list[_DuplicateGroup] = []
    groups_by_hash: defaultdict[bytes, list[_DuplicateGroup]] = defaultdict(list)
    screenshots = _find_screenshots(files, results)
    for file in sorted(files, key=lambda file: (file.id in screenshots, *_get_sort_key(file))):
        pixel_hash = file.capture.pixel_hash
        differences = matches.get(pixel_hash, {})
        closest_first = [pixel_hash, *sorted(differences, key=differences.__getitem__)]
        candidates = (group for other in closest_first for group in groups_by_hash[other])
        group = next((group for group in candidates if can_join(file.capture, group)), None)
        if group is None:
            groups.append(group := _DuplicateGroup())
        group.ids.append(file.id)
        group.captures.add(file.capture)
        if group not in groups_by_hash[pixel_hash]:
            groups_by_hash[pixel_hash].append(group)
    return sorted((group.ids for group in groups if len(group.ids) > 1), key=min)


def _find_screenshots(files: Sequence[ImageFile], results: PairResults) -> set[int]:
    """Return the ids of `files` that are screenshots of another, so their pixel count is ignored.

    A screenshot either adds a border to the other file, or matches `_SCREENSHOT_NAME_PATTERN` while
    only the other file has camera metadata.
    """
    stored_hashes = {file.capture.pixel_hash for file in files}
    with_camera = {file.capture.pixel_hash for file in files if file.capture.camera}
    with_border, copies_of_camera_files = set(), set()
    for pair, result in results.items():
        if result.is_copy and stored_hashes.issuperset(pair):
            for index, (pixel_hash, other_hash) in enumerate([pair, pair[::-1]]):
                if result.has_border[index] and (
                    other_hash in with_camera or pixel_hash not in with_camera
                ):
                    with_border.add(pixel_hash)
                if other_hash in with_camera and pixel_hash not in with_camera:
                    copies_of_camera_files.add(pixel_hash)
    return {
        file.id
        for file in files
        if file.capture.pixel_hash in with_border
        or (
            file.capture.pixel_hash in copies_of_camera_files
            and _SCREENSHOT_NAME_PATTERN.search(file.key)
        )
    }


def _get_sort_key(file: ImageFile) -> Iterable[int]:
    """Sort originals first. Format precedes size, as a conversion often exceeds its source."""
    has_camera = bool(file.capture.camera)
    return (
        not _RAW_NAME_PATTERN.search(file.key),
        -file.capture.pixel_count,
        not has_camera,
        not _HEIF_NAME_PATTERN.search(file.key),
        # Cameras write no lossless files; screenshots and scans are originally lossless.
        bool(_LOSSLESS_NAME_PATTERN.search(file.key)) == has_camera,
        -file.size,
        file.id,
    )
