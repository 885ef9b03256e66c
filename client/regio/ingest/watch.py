"""Directory watching. An event only triggers a scan; the scan determines what changed."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from regio.ingest.file_events import poll_changes
from regio.ingest.indexing import execute_plan
from regio.ingest.plan import IngestPlan, build_plan
from regio.ingest.roots import CollectionRoots
from regio.ingest.sources.base import ScannedFile
from regio.ingest.targets import resolve_targets
from regio.ingest.upload_stream import ProgressCallback, RemoteCollection, Report
from regio.settings import AnyPath

DEBOUNCE_SECONDS = 2.0  # a file unchanged for this long is assumed to be completely written
RESCAN_INTERVAL_SECONDS = 300.0  # network drives and buckets send no events
COOLDOWN_FACTOR = 4  # pause after a scan, as a multiple of its duration; throttles rescans


class _WatchStopped(Exception):
    """Aborts the current upload when `stop` is set."""


def watch_paths(
    remote: RemoteCollection,
    paths: Iterable[AnyPath],
    stop: threading.Event | None = None,
    progress: ProgressCallback | None = None,
    exclude: Sequence[str] = (),
) -> Iterator[Report]:
    """Index `paths` now and whenever they may have changed, yielding a Report for each scan.

    A previously indexed directory may be unavailable; it is scanned once it is available again.
    A failed file is retried when it changes, and at each periodic rescan. `stop` ends the watch.
    """
    paths, stop = list(paths), stop or threading.Event()
    watched_paths = [
        target.path for target in resolve_targets(paths, CollectionRoots(remote).directories)
    ]
    failed: set[str | tuple[str, ScannedFile]] = set()
    rescan_at, cooldown_end, is_dirty, is_first_scan = 0.0, 0.0, False, True

    def report_progress(step: str, done: int, total: int) -> None:
        if progress:
            progress(step, done, total)
        if stop.is_set():
            raise _WatchStopped

    for changed in poll_changes(watched_paths, stop):
        start_time, is_dirty = time.monotonic(), is_dirty or changed
        if is_rescan := start_time >= rescan_at:
            failed = set()
        elif not is_dirty or start_time < cooldown_end:
            continue
        targets, report = resolve_targets(watched_paths, watched_paths), Report()
        plan = build_plan(remote, targets, report, exclude=exclude)
        cooldown_end = start_time + (1 + COOLDOWN_FACTOR) * (time.monotonic() - start_time)
        report.failed = [failure for failure in report.failed if failure.path not in failed]
        failed.update(failure.path for failure in report.failed)
        plan.pending = [
            pending for pending in plan.pending if (pending.key, pending.file) not in failed
        ]
        if (plan.pending or plan.missing) and stop.wait(DEBOUNCE_SECONDS):
            return
        is_dirty = _drop_unstable_files(plan)
        with suppress(_WatchStopped):
            execute_plan(
                remote, targets, plan, report, report_progress, always_stream=is_first_scan
            )
        failed_keys = {failure.key for failure in report.failed}
        failed.update(
            (pending.key, pending.file) for pending in plan.pending if pending.key in failed_keys
        )
        is_first_scan = False
        if is_rescan:  # measured from the end, or a long scan would be followed by another at once
            rescan_at = time.monotonic() + RESCAN_INTERVAL_SECONDS
        yield report


def _drop_unstable_files(plan: IngestPlan) -> bool:
    """Remove from `plan` the files changed or restored since the scan. Return True if any were."""
    initial_count = len(plan.pending) + len(plan.missing)
    plan.pending = [
        pending for pending in plan.pending if pending.source.is_unchanged(pending.file)
    ]
    plan.missing = [
        (source, indexed) for source, indexed in plan.missing if source.is_missing(indexed.path)
    ]
    return len(plan.pending) + len(plan.missing) < initial_count
