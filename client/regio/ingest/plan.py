"""Planning of an indexing run: the files to upload, and those that moved or are missing."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from regio.ingest import file_types
from regio.ingest.diff import diff_directory
from regio.ingest.exclusions import rebase_pattern
from regio.ingest.indexed_files import IndexedFile, find_same_size_files, list_indexed_files
from regio.ingest.roots import CollectionRoots
from regio.ingest.sources.base import FileSource, ScannedFile, format_os_error, is_subpath
from regio.ingest.sources.local import LocalSource
from regio.ingest.sources.s3 import S3_SCHEME, S3Source
from regio.ingest.targets import ScanTarget
from regio.ingest.upload_stream import Failure, ProgressCallback, RemoteCollection, Report
from regio_api.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES, MAX_SIDECAR_BYTES
from regio_api.paths import escape_path, unescape_path
from regio_api.v1.ingest_pb2 import IngestRequest

MAX_MOVED_FROM = 20


@dataclass(slots=True)
class PendingFile:
    """A file to upload."""

    source: FileSource
    file: ScannedFile
    key: str
    indexed: IndexedFile | None = None  # the record currently stored under `key`
    content_hash: bytes | None = None  # None until `compute_hash` succeeds
    moved_from: list[IndexedFile] = field(default_factory=list)  # candidate origins of a move

    @property
    def has_new_content(self) -> bool:
        return self.content_hash not in (None, self.indexed and self.indexed.content_hash)

    def read_bytes(self) -> bytes:
        if self.file.size > MAX_FILE_BYTES:
            raise OSError(FILE_TOO_LARGE_MESSAGE)
        data = self.source.read_bytes(self.file.path)
        if not self.source.is_unchanged(self.file):
            raise OSError("the file changed while it was being indexed; index it again")
        return data

    def read_sidecars(self) -> IngestRequest.Sidecars:
        """Read the sidecars. An OSError is reported in `unreadable` and does not fail the photo."""
        message = IngestRequest.Sidecars()
        if sidecars := self.file.sidecars:
            message.xmp_is_shared = sidecars.is_xmp_shared
            message.xmp_stem_extensions.extend(map(escape_path, sidecars.stem_extensions))
            for kind, path in ("xmp", sidecars.xmp), ("takeout", sidecars.takeout):
                try:
                    if path:
                        setattr(message, kind, self.source.read_bytes(path, MAX_SIDECAR_BYTES + 1))
                except OSError as error:
                    message.unreadable = f"{escape_path(path or '')}: {format_os_error(error)}"
        return message

    def compute_hash(self) -> None:
        with suppress(OSError):  # the upload reports the error
            self.content_hash = hashlib.sha256(self.read_bytes()).digest()


@dataclass
class IngestPlan:
    pending: list[PendingFile] = field(default_factory=list)  # in upload order
    # Same content, with a new version or signature.
    confirmed: list[IndexedFile] = field(default_factory=list)
    missing: list[tuple[FileSource, IndexedFile]] = field(default_factory=list)
    # Failure records of files that are now missing or excluded.
    obsolete_failures: list[IndexedFile] = field(default_factory=list)
    excluded: list[IndexedFile] = field(default_factory=list)  # photos to hide


def build_plan(
    remote: RemoteCollection,
    targets: Sequence[ScanTarget],
    report: Report,
    reread: bool = False,
    progress: ProgressCallback | None = None,
    exclude: Sequence[str] = (),
) -> IngestPlan:
    """Scan `targets` and return the plan. Stores their roots and `exclude`, but changes no photo.

    Unchanged, unmounted, skipped and unreadable files are recorded in `report`.
    """
    roots, plan = CollectionRoots(remote), IngestPlan()
    roots.add_targets(targets)
    roots.add_exclusions(exclude, [target.directory for target in targets])
    new_files, possibly_modified = [], []
    for target in targets:
        source, diff = target.source, diff_directory(remote, roots, target, reread, progress)
        report.unchanged += diff.unchanged_count
        report.unplugged += diff.unmounted_count
        report.failed += [
            Failure(roots.build_key(path), path, reason) for path, reason in diff.unreadable
        ]
        for file in diff.new:
            if _is_photo(source, file):
                new_files.append(PendingFile(source, file, roots.build_key(file.path)))
            else:
                diff.skipped.append(file.path)
        report.skipped.update(filter(None, map(file_types.classify_skipped_file, diff.skipped)))
        possibly_modified += [
            PendingFile(source, file, indexed.key, indexed)
            for file, indexed in diff.possibly_modified
        ]
        plan.missing += [(source, indexed) for indexed in diff.missing]
        plan.excluded += diff.excluded
        failed = list_indexed_files(remote, roots, target, "failed")
        plan.obsolete_failures += [
            indexed
            for indexed in failed
            if roots.exclusions.excludes_path(indexed.path) or source.is_missing(indexed.path)
        ]

    _inherit_exclusions(remote, roots, new_files)
    new_files = [
        pending for pending in new_files if not roots.exclusions.excludes_path(pending.file.path)
    ]

    changed_files = []
    for index, pending in enumerate(possibly_modified):
        if progress:
            progress("Checking files", index, len(possibly_modified))
        if confirmed := _confirm_unchanged(pending, reread):
            plan.confirmed.append(confirmed)
        else:
            changed_files.append(pending)
    report.unchanged += len(plan.confirmed)

    overwritten_sizes = {
        pending.indexed.size
        for pending in changed_files
        if pending.indexed and pending.has_new_content
    }
    for pending in new_files:
        if pending.file.size in overwritten_sizes:
            pending.compute_hash()
    _detect_external_moves(remote, targets, new_files)
    plan.pending = add_move_candidates(
        changed_files + new_files, [indexed for _, indexed in plan.missing]
    )
    return plan


def _inherit_exclusions(
    remote: RemoteCollection, roots: CollectionRoots, new_files: Sequence[PendingFile]
) -> None:
    """Copy the exclusions of a root whose directory was moved without `regio roots move`.

    Its location then has no files, and a new file has the size and relative path of one of them.
    """
    locations = roots.locations
    local_source = LocalSource()
    vacated_roots = {
        name
        for name in roots.patterns
        if not (locations[name].startswith(S3_SCHEME) or local_source.list_names(locations[name]))
    }
    files = {pending.key: pending.file for pending in new_files} if vacated_roots else {}
    moves = set()
    for key, candidates in find_same_size_files(remote, list(files.items())):
        for indexed in candidates:
            old_root, _, relative_path = indexed.key.partition("/")
            if old_root in vacated_roots and key.endswith(f"/{relative_path}"):
                moves.add((old_root, key.removesuffix(f"/{relative_path}")))
    for old_root, key_prefix in sorted(moves):
        new_root, slash, subdirectory = unescape_path(key_prefix).partition("/")
        if escape_path(new_root) != old_root:
            patterns = [
                rebase_pattern(pattern, slash + subdirectory)
                for pattern in roots.patterns[old_root]
            ]
            roots.append_patterns(escape_path(new_root), patterns)


def _is_photo(source: FileSource, file: ScannedFile) -> bool:
    if file_types.has_photo_suffix(file.path):
        return True
    with suppress(OSError):
        return file_types.has_photo_magic_number(
            source.read_bytes(file.path, file_types.MAGIC_NUMBER_BYTES)
        )
    return False


def _confirm_unchanged(pending: PendingFile, reread: bool) -> IndexedFile | None:
    """Return the indexed file with its new version and signature; None if an upload is needed."""
    file, indexed = pending.file, pending.indexed
    assert indexed
    # ctime is not comparable across mounts, or with a record that has none.
    was_written = (
        file.signature.ctime != indexed.signature.ctime
        and file.signature.mount_id == indexed.signature.mount_id
    )
    if reread or was_written or file.version != indexed.version:
        pending.compute_hash()
        if pending.content_hash != indexed.content_hash:
            return None
    sidecars_may_differ = file.signature.sidecar_digest != indexed.signature.sidecar_digest or (
        reread and file.sidecars
    )
    if indexed.is_outdated or sidecars_may_differ:
        return None
    return indexed._replace(version=file.version, signature=file.signature)


def add_move_candidates(
    files: Sequence[PendingFile], missing: Sequence[IndexedFile]
) -> list[PendingFile]:
    """Return copies of `files` in upload order, with their move candidates in `moved_from`.

    A candidate is an overwritten file with its content hash, or a `missing` file with its version.
    The server decides; a candidate stays searchable until then, and outranks an older duplicate.
    """
    overwritten_by_hash: dict[bytes | None, list[IndexedFile]] = defaultdict(list)
    missing_by_version: dict[str, list[IndexedFile]] = defaultdict(list)
    for pending in files:
        if pending.indexed and pending.has_new_content:
            overwritten_by_hash[pending.indexed.content_hash].append(pending.indexed)
    for indexed in missing:
        missing_by_version[indexed.version].append(indexed)
    uploads = []
    for pending in files:
        matches = missing_by_version.get(pending.file.version, [])
        candidates = pending.moved_from + (matches if len(matches) < MAX_MOVED_FROM else [])
        if pending.has_new_content and (same_hash := overwritten_by_hash.get(pending.content_hash)):
            candidates.append(same_hash.pop())
        uploads.append(replace(pending, moved_from=candidates))
    # Edits go last, so that a key's image can move before other content replaces it.
    return sorted(uploads, key=lambda upload: bool(upload.indexed and not upload.moved_from))


def _detect_external_moves(
    remote: RemoteCollection, targets: Sequence[ScanTarget], new_files: Sequence[PendingFile]
) -> None:
    """Add to the `moved_from` of `new_files` the candidates that are outside `targets`."""
    pending_by_key = {pending.key: pending for pending in new_files}
    for key, candidates in find_same_size_files(
        remote, [(pending.key, pending.file) for pending in new_files]
    ):
        source = pending_by_key[key].source
        pending_by_key[key].moved_from += [
            indexed
            for indexed in candidates
            if not any(is_subpath(indexed.path, target.path) for target in targets)
            and indexed.path.startswith(S3_SCHEME) == isinstance(source, S3Source)
            and source.is_missing(indexed.path)
            # A copy of a photo on an unmounted drive is not a move.
            and source.is_mounted(indexed.path.rpartition("/")[0], indexed.signature.mount_id)
        ]
