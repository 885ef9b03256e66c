"""Indexing of directories: build an IngestPlan and execute it."""

from collections.abc import Iterable, Sequence

from regio.ingest.indexed_files import update_files
from regio.ingest.plan import IngestPlan, PendingFile, build_plan
from regio.ingest.targets import ScanTarget, resolve_targets
from regio.ingest.upload_stream import (
    FileUpload,
    ProgressCallback,
    RemoteCollection,
    Report,
    upload_files,
)
from regio.settings import AnyPath
from regio_api.paths import escape_path
from regio_api.v1.ingest_pb2 import IngestResponse


def index_paths(
    remote: RemoteCollection,
    paths: Iterable[AnyPath],
    progress: ProgressCallback | None = None,
    reread: bool = False,
    exclude: Sequence[str] = (),
) -> Report:
    """Index `paths`; return once the photos are searchable. Failed files are in the report."""
    targets, report = resolve_targets(paths), Report()
    plan = build_plan(remote, targets, report, reread, progress, exclude)
    execute_plan(remote, targets, plan, report, progress)
    return report


def execute_plan(
    remote: RemoteCollection,
    targets: Sequence[ScanTarget],
    plan: IngestPlan,
    report: Report,
    progress: ProgressCallback | None,
    always_stream: bool = True,
) -> None:
    """Apply the file updates and uploads of `plan`, and record the outcomes in `report`.

    With `always_stream`, open an Ingest stream even with nothing to upload: it builds the indexes
    that an interrupted run did not.
    """
    missing = [indexed for _, indexed in plan.missing]
    move_candidate_ids = {origin.id for pending in plan.pending for origin in pending.moved_from}
    update_files(
        remote,
        "missing",
        [file for file in missing if file.id not in move_candidate_ids] + plan.excluded,
    )
    report.excluded += len(plan.excluded)
    update_files(remote, "forgotten", plan.obsolete_failures)
    update_files(remote, "confirmed", plan.confirmed)

    ids_without_file, ids_with_file = {file.id for file in missing}, set()
    done_count = 0

    def handle_result(upload: FileUpload, result: IngestResponse) -> None:
        nonlocal done_count
        report.record_result(upload, result)
        if result.image_id and (previous := plan.pending[done_count].indexed):
            ids_without_file.add(previous.id)  # cancelled if this or a later result has the id
        ids_with_file.add(result.image_id)
        done_count += 1
        if progress:
            progress("Indexing", done_count, len(plan.pending))
            if done_count == len(plan.pending):
                progress("Finishing", 0, 0)

    if progress and plan.pending:
        progress("Indexing", 0, len(plan.pending))
    if plan.pending or always_stream:
        description = escape_path(", ".join(target.path for target in targets))
        upload_files(
            remote, [_build_upload(pending) for pending in plan.pending], description, handle_result
        )
    # The server skips the candidates that did move.
    update_files(remote, "missing", [file for file in missing if file.id in move_candidate_ids])
    report.missing += len(ids_without_file - ids_with_file)


def _build_upload(pending: PendingFile) -> FileUpload:
    return FileUpload(
        pending.key,
        pending.read_bytes,
        pending.file.version,
        path=pending.file.path,
        root=pending.key.partition("/")[0],
        moved_from=[origin.key for origin in pending.moved_from],
        file_signature=str(pending.file.signature),
        read_sidecars=pending.read_sidecars,
    )
