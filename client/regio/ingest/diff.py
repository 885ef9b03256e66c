"""Comparison of a directory listing with the indexed files. No photo's content is read."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from regio.ingest.exclusions import ExclusionMatcher
from regio.ingest.ignore_rules import is_ignored
from regio.ingest.indexed_files import IndexedFile, list_indexed_files
from regio.ingest.roots import CollectionRoots
from regio.ingest.sources.base import ScannedFile, SkippedFile, UnreadablePath, is_subpath
from regio.ingest.targets import ScanTarget
from regio.ingest.upload_stream import ProgressCallback, RemoteCollection

PROGRESS_INTERVAL_FILES = 2000


@dataclass
class DirectoryDiff:
    indexed_count: int = 0
    unchanged_count: int = 0
    new: list[ScannedFile] = field(default_factory=list)
    possibly_modified: list[tuple[ScannedFile, IndexedFile]] = field(default_factory=list)
    missing: list[IndexedFile] = field(default_factory=list)
    excluded: list[IndexedFile] = field(default_factory=list)
    unmounted_count: int = 0
    skipped: list[str] = field(default_factory=list)  # paths
    unreadable: list[UnreadablePath] = field(default_factory=list)


def diff_directory(
    remote: RemoteCollection,
    roots: CollectionRoots,
    target: ScanTarget,
    reread: bool = False,
    progress: ProgressCallback | None = None,
) -> DirectoryDiff:
    """Compare the files under `target` with the index.

    With `reread`, every indexed file that still exists is reported as possibly modified.
    """
    unseen = {
        indexed.path: indexed for indexed in list_indexed_files(remote, roots, target, "present")
    }
    diff, matched_by_mount = DirectoryDiff(indexed_count=len(unseen)), Counter[str]()
    diff.excluded = [
        unseen.pop(path) for path in list(unseen) if roots.exclusions.excludes_path(path)
    ]
    indexed_by_mount = Counter(indexed.signature.mount_id for indexed in unseen.values())
    for file_count, file in enumerate(_walk_included_files(target, roots.exclusions), 1):
        if isinstance(file, UnreadablePath):
            diff.unreadable.append(file)
        elif isinstance(file, SkippedFile):
            diff.skipped.append(file.path)
        elif indexed := unseen.pop(file.path, None):
            matched_by_mount[indexed.signature.mount_id] += file.version == indexed.version
            is_unchanged = (file.version, file.signature) == (indexed.version, indexed.signature)
            if is_unchanged and not (indexed.is_outdated or reread):
                diff.unchanged_count += 1
            else:
                diff.possibly_modified.append((file, indexed))
        else:
            diff.new.append(file)
        if progress and file_count % PROGRESS_INTERVAL_FILES == 0:
            progress("Looking for photos", file_count, 0)

    @cache
    def is_mounted(directory: str, mount_id: str) -> bool:
        # Some drives get a new id at each mount; detect that by most of their files matching.
        has_new_id = bool(mount_id) and matched_by_mount[mount_id] > indexed_by_mount[mount_id] / 2
        return has_new_id or target.source.is_mounted(directory, mount_id)

    for path, indexed in unseen.items():
        if any(is_subpath(path, unreadable.path) for unreadable in diff.unreadable):
            continue
        if not is_mounted(path.rpartition("/")[0], indexed.signature.mount_id):
            diff.unmounted_count += 1
        elif target.source.is_missing(path):  # otherwise the walk only skipped it
            diff.missing.append(indexed)
    return diff


def _walk_included_files(
    target: ScanTarget, exclusions: ExclusionMatcher
) -> Iterable[ScannedFile | SkippedFile | UnreadablePath]:
    def is_skipped(path: str, is_directory: bool) -> bool:
        return is_ignored(path, is_directory) or exclusions.excludes_path(path, is_directory)

    if exclusions.excludes_path(target.path, is_directory=target.path == target.directory):
        return [UnreadablePath(target.path, "it matches an exclusion; see `regio exclusions list`")]
    return target.source.walk_files(target.path, is_skipped)
