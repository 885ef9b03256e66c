"""Run the detection stage on stored photos, at a lower priority than all other work.

The only persisted progress is which photos have been processed, so it resumes after any stop.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import psycopg

from regio_indexer.analysis import run_detection_stage
from regio_indexer.batch import NO_DETECTIONS
from regio_indexer.errors import BadInputError, IndexerError
from regio_indexer.regions import DetectedObjects, PhotoRegions
from regio_indexer.store import maintenance
from regio_indexer.store.analyses import write_detections
from regio_indexer.store.collection import CollectionRow, CollectionSnapshot
from regio_indexer.store.correction_transfer import update_example_descriptors
from regio_indexer.store.index_entries import IndexEntry
from regio_indexer.store.read import read_regions
from regio_indexer.workers.pool import Priority
from regio_server.context.detection_state import DetectionProgress
from regio_server.context.request_context import POLL_INTERVAL_SECONDS, RequestContext, ServerState
from regio_server.edit.collections import StepProgress, stream_progress
from regio_server.errors import DeadlineExceededError, ResourceNotFoundError, UnauthenticatedError
from regio_server.ingest.collection_handle import CollectionHandle
from regio_server.ingest.writers import BATCH_SIZE, CommitSequencer, WriterPool

STEP_NAME = "Looking closer"
FLUSH_INTERVAL_SECONDS = 2  # maximum time that results wait for a batch to fill
SEARCH_RESERVATION_SECONDS = 20  # one local worker is reserved for this long after a search
SCAN_INTERVAL_SECONDS, RETRY_DELAY_SECONDS = 2, 60  # of the scheduler thread

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _DetectionTask:
    pixel_hash: bytes
    stored_regions: PhotoRegions
    future: Future[PhotoRegions]


def count_pending_images(context: RequestContext, collection_name: str) -> int | None:
    """Count the photos pending detection. Return None if the collection has the stage disabled."""
    with context.open_read_transaction(collection_name) as (session, collection):
        return (
            session.fetch_value("count_pending_detections")
            if collection.row.uses_detection_stage
            else None
        )


def run_detection(context: RequestContext, collection_name: str) -> Iterator[StepProgress]:
    """Run the detection stage until no photo is pending, and yield progress.

    If another thread of this server is already running it, only report that thread's progress.
    """
    progress, total = (
        context.app.detection_state.get_progress(context.load_collection(collection_name).row.id),
        0,
    )
    while pending_count := count_pending_images(context, collection_name):
        total = max(total, pending_count)
        yield STEP_NAME, total - pending_count, total
        if not progress.lock.acquire(timeout=FLUSH_INTERVAL_SECONDS / 2):
            context.check_active()
            continue
        try:
            for update in _run_detection_pass(context, collection_name, progress):
                yield (
                    update
                    if isinstance(update, tuple)
                    else (STEP_NAME, min(total - pending_count + update, total), total)
                )
        except (DeadlineExceededError, UnauthenticatedError):
            raise
        except Exception as error:
            progress.failure = str(error) if isinstance(error, IndexerError) else repr(error)
            raise
        finally:
            progress.lock.release()


def _run_detection_pass(
    context: RequestContext, collection_name: str, progress: DetectionProgress
) -> Iterator[StepProgress | int]:
    """Process the pending photos once. Yield preparation progress, then cumulative photo counts."""
    collection = context.load_collection(collection_name)
    assert collection.profile.detection_stage
    yield from stream_progress(collection.profile.prepare_cache)
    yield from stream_progress(collection.profile.detection_stage.prepare_cache)
    progress.reset_rate()
    handle, done_count = CollectionHandle(context, collection_name, collection.row.id), 0
    with closing(WriterPool[list[int]](handle)) as writers:
        for ids in _commit_batches(handle, _submit_tasks(handle, collection), writers):
            progress.record_batch(len(ids))
            yield (done_count := done_count + len(ids))
    with handle.open_write_transaction() as (session, collection):
        maintenance.refresh_statistics(session, collection)


def _commit_batches(
    handle: CollectionHandle, task_source: Iterator[_DetectionTask], writers: WriterPool[list[int]]
) -> Iterator[list[int]]:
    """Write the results of `task_source` in batches, and yield each transaction's image ids.

    Only full batches are written concurrently with others.
    """
    tasks, ready, last_flush = deque[_DetectionTask](), list[_DetectionTask](), time.monotonic()
    try:
        while True:
            handle.context.check_active()
            while tasks and tasks[0].future.done() and len(ready) < BATCH_SIZE:
                ready.append(tasks.popleft())
            in_flight = [task.future for task in tasks if not task.future.done()]
            has_capacity = len(in_flight) < _compute_max_in_flight(handle.context.app)
            is_due = ready and (not tasks or time.monotonic() > last_flush + FLUSH_INTERVAL_SECONDS)
            if (ids := writers.poll_result()) is not None:
                yield ids
            elif len(ready) < BATCH_SIZE and has_capacity and (task := next(task_source, None)):
                tasks.append(task)
            elif (len(ready) == BATCH_SIZE and not writers.is_full) or (
                is_due and not writers.is_busy
            ):
                _submit_batch(handle, ready, writers)
                ready, last_flush = [], time.monotonic()
            elif in_flight and len(ready) < BATCH_SIZE:
                wait(in_flight, POLL_INTERVAL_SECONDS, "FIRST_COMPLETED")
            elif writers.is_busy:
                writers.wait_for_result(POLL_INTERVAL_SECONDS)
            elif not tasks:
                return
    finally:
        for task in tasks:
            task.future.cancel()


def _compute_max_in_flight(app: ServerState) -> int:
    """Return the in-flight photo limit, normally above the worker count to keep workers busy."""
    worker_count = app.workers.concurrency
    if (
        app.workers is app.local_workers
        and time.monotonic() < app.detection_state.last_search_time + SEARCH_RESERVATION_SECONDS
    ):
        return max(worker_count - 1, 1)
    return 2 * worker_count


def _submit_tasks(
    handle: CollectionHandle, collection: CollectionSnapshot
) -> Iterator[_DetectionTask]:
    """Lazily submit and yield a task per pending photo. No transaction is open across a yield."""
    last_id, recent_hashes, workers = 0, deque[bytes](maxlen=100), handle.context.app.workers
    while True:
        with handle.open_read_transaction() as (session, _):
            if not (
                rows := session.fetch_rows(
                    "select_pending_detections", after=last_id, count=BATCH_SIZE
                )
            ):
                return
            regions = read_regions(session, [row.image_id for row in rows])
        for last_id, pixel_hash, preview in rows:
            if pixel_hash not in recent_hashes:  # photos with equal pixels share one result
                recent_hashes.append(pixel_hash)
                args = preview, regions[last_id], collection.row.version, collection.runtime
                future = workers.submit(run_detection_stage, *args, priority=Priority.LOW)
                yield _DetectionTask(pixel_hash, regions[last_id], future)


def _submit_batch(
    handle: CollectionHandle, tasks: Sequence[_DetectionTask], writers: WriterPool[list[int]]
) -> None:
    results = [_get_task_result(task) for task in tasks]
    writers.submit(
        [result.batch for result in results], partial(_write_batch, handle, tasks, results)
    )


def _write_batch(
    handle: CollectionHandle,
    tasks: Sequence[_DetectionTask],
    results: Sequence[PhotoRegions],
    index_entries: Sequence[IndexEntry],
    sequencer: CommitSequencer,
) -> list[int]:
    """Write `results` to the photos whose pixel hash and global descriptor are unchanged.

    Return the ids of those photos.
    """
    sequencer.wait_for_predecessor()  # so that a job waiting for the lock holds one connection
    with handle.open_write_transaction(shared=True) as (session, collection):
        sequencer.release_successor()
        hashes = [task.pixel_hash for task in tasks]
        global_descriptors = [task.stored_regions.global_descriptor.tobytes() for task in tasks]
        index_by_id = dict(
            session.fetch_rows(
                "lock_detection_targets", pixel_hashes=hashes, global_descriptors=global_descriptors
            )
        )
        if photos := {image_id: results[index] for image_id, index in index_by_id.items()}:
            entries_by_id = {
                image_id: index_entries[index]
                for image_id, index in index_by_id.items()
                if index_entries
            }
            write_detections(session, collection, photos, entries_by_id)
            assert collection.profile.detection_stage
            session.run("set_detector_version", detector=collection.profile.detection_stage.version)
            update_example_descriptors(session, photos)
    return list(photos)


def _get_task_result(task: _DetectionTask) -> PhotoRegions:
    """Return the result of `task`. An undecodable preview gets no objects, so it blocks nothing."""
    try:
        return task.future.result()
    except BadInputError as error:
        log.warning("The detection stage failed for a photo: %s", error)
        stored = task.stored_regions
        no_objects = DetectedObjects(
            stored.geometry.regions[:0], stored.descriptors[:0], NO_DETECTIONS
        )
        return replace(stored, objects=no_objects)


@contextmanager
def run_detection_scheduler(app: ServerState) -> Iterator[None]:
    """Run a thread that processes the collections scheduled in `app.detection_state`."""
    stopping = threading.Event()
    context = RequestContext(app, "closer look", is_active=lambda: not stopping.is_set())
    thread = threading.Thread(
        target=_process_scheduled_collections, args=(context, stopping), name="closer", daemon=True
    )
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _process_scheduled_collections(context: RequestContext, stopping: threading.Event) -> None:
    state, not_before = context.app.detection_state, dict[int, float]()
    while not stopping.wait(SCAN_INTERVAL_SECONDS):
        row = None
        try:
            for row in (
                _list_collections(context.app) if state.schedules_all or state.scheduled_ids else ()
            ):
                if state.is_scheduled(row.id) and time.monotonic() > not_before.get(row.id, 0):
                    for _ in run_detection(context, row.name):
                        context.check_active()
        except (DeadlineExceededError, ResourceNotFoundError):
            pass
        except Exception as error:
            log.warning("The detection stage failed and will be retried: %s", error)
            if row and not isinstance(error, psycopg.OperationalError):
                not_before[row.id] = time.monotonic() + RETRY_DELAY_SECONDS


def _list_collections(app: ServerState) -> list[CollectionRow]:
    with app.database.open_session() as session:
        return session.fetch_objects(CollectionRow, "select_collections", name=None)
