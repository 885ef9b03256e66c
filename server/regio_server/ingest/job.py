"""One ingestion stream: analysed files are committed in batches, and only then acknowledged."""

import logging
import math
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import psycopg
from psycopg.errors import DeadlockDetected, UniqueViolation

from regio_indexer.errors import BadInputError, IndexerError, is_out_of_space
from regio_indexer.store import maintenance
from regio_indexer.store.analyses import write_analyses
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.identity import WriteOutcome
from regio_indexer.store.index_entries import IndexEntry
from regio_indexer.store.write import insert_if_new, write_photos
from regio_server.context.metrics import INGESTED_FILE_COUNTER
from regio_server.context.request_context import POLL_INTERVAL_SECONDS, RequestContext
from regio_server.errors import ResourceExhaustedError
from regio_server.ingest.collection_handle import CollectionHandle
from regio_server.ingest.prefetch import PendingUpload, UploadPrefetcher
from regio_server.ingest.stream_slots import StreamSlot, acquire_slot
from regio_server.ingest.upload import UploadedFile, is_valid_key
from regio_server.ingest.writers import BATCH_SIZE, CommitSequencer, WriterPool
from regio_sql.session import Session

FLUSH_INTERVAL_SECONDS = 1.0  # maximum time that a photo waits for its batch to fill
HEARTBEAT_INTERVAL_SECONDS = 5
MIN_FREE_BYTES = 128 * 2**20  # PostgreSQL shuts down if it has no disk space for its WAL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestResult:
    key: str
    outcome: WriteOutcome | None  # None if it failed
    image_id: int = 0
    reason: str = ""
    warning: str = ""


def ingest_uploads(
    context: RequestContext,
    collection_name: str,
    description: str,
    expected_count: int,
    uploads: Iterable[UploadedFile],
) -> Iterator[IngestResult]:
    """Yield a result for each of `uploads`, in order, after it is committed."""
    with acquire_slot() as stream_slot:
        yield from _IngestJob(
            context, collection_name, description, expected_count, stream_slot
        ).run(uploads)


class _IngestJob:
    def __init__(
        self,
        context: RequestContext,
        collection_name: str,
        description: str,
        expected_count: int,
        stream_slot: StreamSlot,
    ) -> None:
        stream_slot.mark_busy()
        collection = context.load_collection(collection_name)
        collection.profile.prepare_cache(lambda *_: None)
        self.context, self.stream_slot, self.handle = (
            context,
            stream_slot,
            CollectionHandle(context, collection_name, collection.row.id),
        )
        with context.app.database.open_session() as session:
            values = {"description": description[:1000], "expected": min(expected_count, 2**62)}
            self.id = session.bind_collection(collection.row.id).fetch_value("start_job", **values)
            self.data_directory = (
                session.fetch_value("select_data_directory") if context.app.is_embedded else None
            )
        self.last_heartbeat = time.monotonic()
        self.result_count = self.repeated_failure_count = 0

    def run(self, uploads: Iterable[UploadedFile]) -> Iterator[IngestResult]:
        prefetcher = UploadPrefetcher(self.handle, uploads)
        state = "interrupted"
        try:
            with closing(WriterPool[list[IngestResult]](self.handle)) as writers:
                for results in self._commit_batches(prefetcher, writers):
                    self.result_count += len(results)
                    self.stream_slot.mark_idle()
                    yield from results
            if prefetcher.error:
                raise prefetcher.error
            self.stream_slot.mark_busy()
            with self.handle.open_write_transaction() as (session, collection):
                maintenance.refresh_statistics(session, collection)
                maintenance.build_indexes(session)
                # Every rescan retries the failed files, which must not fill the list of jobs.
                if 0 < self.repeated_failure_count == self.result_count:
                    session.run("delete_job", id=self.id)
            state = "finished"
        finally:
            prefetcher.stop()
            with suppress(psycopg.Error):
                self._send_heartbeat(state)

    def _commit_batches(
        self, prefetcher: UploadPrefetcher, writers: WriterPool[list[IngestResult]]
    ) -> Iterator[list[IngestResult]]:
        """Yield each transaction's results. Only full batches are written concurrently."""
        batch: list[PendingUpload] = []
        flush_time = math.inf
        while batch or writers.is_busy or not prefetcher.has_ended:
            if results := writers.poll_result():
                yield results
            elif len(batch) == BATCH_SIZE and writers.is_full:
                writers.wait_for_result(POLL_INTERVAL_SECONDS)
            elif len(batch) == BATCH_SIZE or (
                time.monotonic() > flush_time and not writers.is_busy
            ):
                self._submit_batch(batch, writers)
                batch, flush_time = [], math.inf
            elif pending := prefetcher.poll_upload(wait_longer=not (batch or writers.is_busy)):
                batch.append(pending)
                flush_time = min(flush_time, time.monotonic() + FLUSH_INTERVAL_SECONDS)
            elif prefetcher.is_idle and batch:
                flush_time = 0
            self.context.check_active()
            is_idle = prefetcher.is_idle and not (batch or writers.is_busy)
            self.stream_slot.mark_idle() if is_idle else self.stream_slot.mark_busy()
            if time.monotonic() > self.last_heartbeat + HEARTBEAT_INTERVAL_SECONDS:
                self._send_heartbeat("running")

    def _submit_batch(
        self, batch: Sequence[PendingUpload], writers: WriterPool[list[IngestResult]]
    ) -> None:
        reasons = [_get_failure_reason(pending) for pending in batch]
        succeeded = [pending for pending, reason in zip(batch, reasons, strict=True) if not reason]
        photos = [
            pending.analysis.result().regions.batch
            for pending in succeeded
            if pending.is_probably_new
        ]
        writers.submit(photos, partial(self._commit_batch, batch, reasons))

    def _commit_batch(
        self,
        batch: Sequence[PendingUpload],
        failure_reasons: Sequence[str],
        index_entries: Sequence[IndexEntry],
        sequencer: CommitSequencer,
    ) -> list[IngestResult]:
        sequencer.wait_for_predecessor()
        self._check_disk_space()
        all_new = not any(failure_reasons) and all(pending.is_probably_new for pending in batch)
        added = self._insert_new_batch(batch, index_entries, sequencer) if all_new else None
        results = added or self._write_batch_exclusively(
            batch, failure_reasons, index_entries, sequencer
        )
        self.last_heartbeat = time.monotonic()
        for result in results:
            INGESTED_FILE_COUNTER.labels(
                result.outcome.name.lower() if result.outcome else "failed"
            ).inc()
        return results

    def _insert_new_batch(
        self,
        batch: Sequence[PendingUpload],
        index_entries: Sequence[IndexEntry],
        sequencer: CommitSequencer,
    ) -> list[IngestResult] | None:
        """Insert `batch` under the shared collection lock if all its photos are new.

        Otherwise write nothing and return None. Two such batches can conflict only on a key, and
        the unique index on the key then rejects the later one.
        """
        photos = [(pending.file, pending.analysis.result()) for pending in batch]
        with self.handle.open_write_transaction(shared=True) as (session, collection):
            try:
                ids = insert_if_new(session, collection, photos)
            except (UniqueViolation, DeadlockDetected):
                raise psycopg.Rollback from None
            if not ids:
                return None
            sequencer.release_successor()
            analyses = {
                image_id: analysis for image_id, (_, analysis) in zip(ids, photos, strict=True)
            }
            write_analyses(
                session, collection, analyses, dict(zip(ids, index_entries, strict=False))
            )
            results = [
                _make_success_result(pending, image_id, WriteOutcome.ADDED)
                for pending, image_id in zip(batch, ids, strict=True)
            ]
            self._record_progress(session, collection, results)
            return results
        return None

    def _write_batch_exclusively(
        self,
        batch: Sequence[PendingUpload],
        failure_reasons: Sequence[str],
        index_entries: Sequence[IndexEntry],
        sequencer: CommitSequencer,
    ) -> list[IngestResult]:
        """Write `batch` under the exclusive collection lock, as it may update existing rows."""
        succeeded = [
            pending for pending, reason in zip(batch, failure_reasons, strict=True) if not reason
        ]
        entry_iterator = iter(index_entries)
        entries = [
            next(entry_iterator, None) if pending.is_probably_new else None for pending in succeeded
        ]
        with self.handle.open_write_transaction() as (session, collection):
            sequencer.release_successor()
            photos = [(pending.file, pending.analysis.result()) for pending in succeeded]
            outcomes = iter(write_photos(session, collection, photos, entries))
            results = [
                IngestResult(pending.file.key, None, reason=reason)
                if reason
                else _make_success_result(pending, *next(outcomes))
                for pending, reason in zip(batch, failure_reasons, strict=True)
            ]
            self._record_progress(session, collection, results)
            for pending, reason in zip(batch, failure_reasons, strict=True):
                if reason and is_valid_key(key := pending.file.key):
                    self.repeated_failure_count += session.fetch_value(
                        "record_failure", key=key, root=pending.file.root, reason=reason
                    )
        return results

    def _record_progress(
        self, session: Session, collection: CollectionSnapshot, results: Sequence[IngestResult]
    ) -> None:
        stored_keys = [result.key for result in results if result.outcome]
        session.run("clear_failures", keys=stored_keys)
        counts = {"done": len(stored_keys), "failed": len(results) - len(stored_keys)}
        # This locks the job's row, so its batches refresh the statistics one at a time.
        session.run("update_job_progress", id=self.id, state="running", **counts)
        if collection.row.approximate_image_count < maintenance.DEFER_STATISTICS_THRESHOLD:
            maintenance.refresh_statistics(session, collection, max_drift=0.4)

    def _check_disk_space(self) -> None:
        if self.data_directory and shutil.disk_usage(self.data_directory).free < MIN_FREE_BYTES:
            raise ResourceExhaustedError(
                "the disk of the data folder is full "
                f"(under {MIN_FREE_BYTES // 2**20} MiB is free); make room, then index again"
            )

    def _send_heartbeat(self, state: str) -> None:
        with self.context.app.database.open_session() as session:
            session.run("update_job_progress", id=self.id, state=state, done=0, failed=0)
        self.last_heartbeat = time.monotonic()


def _make_success_result(
    pending: PendingUpload, image_id: int, outcome: WriteOutcome
) -> IngestResult:
    return IngestResult(pending.file.key, outcome, image_id, warning=pending.file.outside.warning)


def _get_failure_reason(pending: PendingUpload) -> str:
    """Return why `pending` failed, or "". Raise errors that would affect every file."""
    try:
        pending.analysis.result()
    except BadInputError as error:
        return str(error)
    except (IndexerError, CancelledError):
        raise
    except Exception as error:
        if is_out_of_space(error):
            raise
        log.exception("Analysing %r failed", pending.file.key)
        return f"analysis failed: {error!r}"
    return ""
