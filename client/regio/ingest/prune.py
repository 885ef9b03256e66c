"""Deletion of photos whose files are missing. Photos on an unmounted drive are never deleted."""

from collections.abc import Iterable

from regio.errors import StateError
from regio.ingest.diff import diff_directory
from regio.ingest.indexed_files import (
    FILES_PER_REQUEST,
    IndexedFile,
    list_indexed_files,
    update_files,
)
from regio.ingest.roots import CollectionRoots
from regio.ingest.targets import ScanTarget, resolve_targets
from regio.ingest.upload_stream import RemoteCollection
from regio.settings import AnyPath
from regio_api.paths import escape_path
from regio_api.v1.common_pb2 import ImageRef
from regio_api.v1.images_pb2 import DeleteImagesRequest

MAX_PRUNE_FRACTION = 0.1


def prune_images(
    remote: RemoteCollection, paths: Iterable[AnyPath], dry_run: bool = False, force: bool = False
) -> list[str]:
    """Delete the photos under `paths` whose files are missing, and return their paths.

    Index first, or a moved file counts as missing. Without `force` or `dry_run`, raises StateError
    and deletes nothing if over MAX_PRUNE_FRACTION of any one directory's photos would be deleted.
    """
    targets, roots, files_to_delete = resolve_targets(paths), CollectionRoots(remote), []
    for target in targets:
        prunable, total = _find_prunable_files(remote, roots, target)
        if len(prunable) > MAX_PRUNE_FRACTION * total and not (force or dry_run):
            raise StateError(
                f"{len(prunable):,} of the {total:,} photos in {escape_path(target.path)} are gone "
                "or excluded, which is over a tenth, so none was removed. "
                "--dry-run lists them, and --force removes them."
            )
        files_to_delete += prunable
    if not dry_run:
        for start in range(0, len(files_to_delete), FILES_PER_REQUEST):
            images = [
                ImageRef(id=file.id) for file in files_to_delete[start : start + FILES_PER_REQUEST]
            ]
            request = DeleteImagesRequest(collection=remote.collection, images=images)
            remote.connection.call_unary(remote.connection.images.DeleteImages, request)
        for target in targets:
            failed = list_indexed_files(remote, roots, target, "failed")
            update_files(
                remote,
                "forgotten",
                [file for file in failed if target.source.is_missing(file.path)],
            )
    return sorted(file.path for file in files_to_delete)


def _find_prunable_files(
    remote: RemoteCollection, roots: CollectionRoots, target: ScanTarget
) -> tuple[list[IndexedFile], int]:
    """Return the indexed files under `target` that no longer exist, and the total photo count."""
    diff, missing = (
        diff_directory(remote, roots, target),
        list(list_indexed_files(remote, roots, target, "missing")),
    )
    new_paths = {file.path for file in diff.new}
    prunable = diff.missing + [file for file in missing if file.path not in new_paths]
    return prunable, diff.indexed_count + len(missing)
