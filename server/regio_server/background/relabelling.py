"""Background threads that relabel photos after any edit of rules or classes, including by SQL."""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
from psycopg.errors import DiskFull

from regio_indexer.errors import IndexerError
from regio_indexer.store import maintenance
from regio_indexer.store.collection import CollectionRow, store_estimated_priors
from regio_indexer.store.labels import relabel_photos
from regio_server.context.metrics import RELABELLED_PHOTO_COUNTER
from regio_server.context.request_context import RequestContext, ServerState
from regio_sql.session import Connection, Session

BATCH_SIZE = 50  # photos per transaction, which then takes about 0.5 s
POLL_INTERVAL_SECONDS = 0.25  # maximum delay in noticing a shutdown
SCAN_INTERVAL_SECONDS = 30  # between periodic scans for stale labels, which also run maintenance
FIRST_SCAN_DELAY_SECONDS = 10  # a server started for one command has exited by then
RETRY_DELAY_SECONDS = 1  # linear backoff: added to the delay for each consecutive failure
MAX_RETRY_DELAY_SECONDS = 10
UPGRADE_TIMEOUT_SECONDS = 120
MAX_CONCURRENT_COLLECTIONS = 4  # relabelled at once; each uses one or two connections
THREAD_COUNT = 64  # the other threads wait for the semaphore or for a retry

log = logging.getLogger(__name__)


@contextmanager
def run_relabeller(app: ServerState) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_Relabeller(app, stopping).run, name="relabel", daemon=True)
    thread.start()
    try:
        _wait_for_upgrade(app)
        yield
    finally:
        stopping.set()
        while thread.is_alive():
            app.database.cancel_maintenance()
            thread.join(POLL_INTERVAL_SECONDS)


def _wait_for_upgrade(app: ServerState) -> None:
    """Wait for an upgraded store to be relabelled, because it has no matches until then.

    After UPGRADE_TIMEOUT_SECONDS, return and let relabelling continue in the background.
    """
    deadline = time.monotonic() + UPGRADE_TIMEOUT_SECONDS
    with app.database.open_session() as session:
        while session.fetch_value("is_upgrading") and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL_SECONDS / 5)


def relabel_stale_images(
    context: RequestContext, row: CollectionRow, stopping: threading.Event
) -> None:
    """Relabel the photos whose labels are older than `row.revision`.

    The scan for stale labels runs without the collection lock. Taking the lock once beforehand
    waits for the writers that read an older revision, so none commits stale labels during the scan.
    """
    with context.app.database.open_write_transaction(row.id):
        pass
    last_id = 0
    while not stopping.is_set():
        with context.app.database.open_session() as unbound:
            ids = unbound.bind_collection(row.id).fetch_column(
                "select_stale_label_ids", after=last_id, count=BATCH_SIZE
            )
        with context.open_write_transaction(row.name) as (session, collection):
            if collection.row.id != row.id:  # deleted, and recreated with the same name
                return
            if not last_id:
                store_estimated_priors(session, collection)
            # Another writer may have relabelled some of `ids` since the scan.
            revision = collection.row.revision
            stale_ids = session.fetch_column(
                "select_labels_before_revision", ids=ids, revision=revision
            )
            relabel_photos(session, collection, stale_ids)
            if len(ids) < BATCH_SIZE:
                session.run("set_labelled_revision", revision=row.revision)
        RELABELLED_PHOTO_COUNTER.inc(len(stale_ids))
        if len(ids) < BATCH_SIZE:
            return
        last_id = ids[-1]


class _Relabeller:
    """Relabel each stale collection in its own thread, so that none blocks another."""

    def __init__(self, app: ServerState, stopping: threading.Event) -> None:
        self._app, self._stopping = app, stopping
        self._relabel_futures: dict[int, Future[None]] = {}  # by collection id
        # By collection id. Relabelling does not wait for maintenance.
        self._maintenance_futures: dict[int, Future[None]] = {}
        self._relabel_semaphore, self._maintenance_lock = (
            threading.Semaphore(MAX_CONCURRENT_COLLECTIONS),
            threading.Lock(),
        )

    def run(self) -> None:
        with ThreadPoolExecutor(THREAD_COUNT, "relabel") as executor:
            while not self._stopping.is_set():
                try:
                    self._listen_for_revisions(executor)
                except Exception as error:
                    log.warning("Relabelling failed and will be retried: %s", error)
                    self._stopping.wait(RETRY_DELAY_SECONDS)

    def _listen_for_revisions(self, executor: Executor) -> None:
        with self._app.database.open_unpooled_connection() as listener:
            Session(listener).run("listen_for_revisions")
            next_scan_time = time.monotonic() + FIRST_SCAN_DELAY_SECONDS
            is_first = True
            while not self._stopping.is_set():
                finished_ids = [
                    collection_id
                    for collection_id, future in self._relabel_futures.items()
                    if future.done()
                ]
                for collection_id in finished_ids:
                    self._relabel_futures.pop(collection_id).result()
                if is_scan_due := time.monotonic() > next_scan_time:
                    next_scan_time = time.monotonic() + SCAN_INTERVAL_SECONDS
                # An edit may have committed just as a relabelling task finished.
                if is_first or is_scan_due or finished_ids or _is_notified(listener):
                    is_first = False
                    for row in self._list_collections():
                        future = self._relabel_futures.get(row.id)
                        if _has_stale_labels(row) and (not future or future.done()):
                            self._relabel_futures[row.id] = executor.submit(
                                self._relabel_collection, row.id
                            )
                        if is_scan_due and (
                            row.id not in self._maintenance_futures
                            or self._maintenance_futures[row.id].done()
                        ):
                            self._maintenance_futures[row.id] = executor.submit(
                                self._run_maintenance, row
                            )

    def _list_collections(self, collection_id: int | None = None) -> list[CollectionRow]:
        with self._app.database.open_session() as session:
            return Session(session.connection, collection_id).fetch_objects(
                CollectionRow, "select_collections", name=None
            )

    def _relabel_collection(self, collection_id: int) -> None:
        try:
            with self._relabel_semaphore:
                while rows := list(
                    filter(_has_stale_labels, self._list_collections(collection_id))
                ):
                    relabel_stale_images(
                        RequestContext(self._app, "relabeller"), rows[0], self._stopping
                    )
                    if self._stopping.is_set():
                        return
                    self._app.unrecorded_relabel_failures.pop(collection_id, None)
                    with self._app.database.open_session() as session:
                        session.bind_collection(collection_id).run("clear_relabel_failure")
        except Exception as error:
            failure_count = self._record_failure(collection_id, error)
            self._stopping.wait(min(failure_count * RETRY_DELAY_SECONDS, MAX_RETRY_DELAY_SECONDS))

    def _run_maintenance(self, row: CollectionRow) -> None:
        """Refresh statistics, build indexes and vacuum, unless ingest or detection is running."""
        try:
            with self._app.database.open_session() as session:
                jobs = session.bind_collection(row.id).fetch_rows("select_jobs")
            is_busy = (
                any(job.state == "running" for job in jobs)
                or self._app.detection_state.get_progress(row.id).lock.locked()
            )
            if is_busy or self._stopping.is_set():
                return
            with self._maintenance_lock:
                with RequestContext(self._app, "upkeep").open_write_transaction(row.name) as (
                    session,
                    collection,
                ):
                    maintenance.refresh_statistics(session, collection)
                    maintenance.build_indexes(session)
                if not self._stopping.is_set():
                    self._app.database.reindex_and_vacuum(row.id)
        except Exception as error:
            log.info("Maintenance of collection %d is postponed: %s", row.id, error)

    def _record_failure(self, collection_id: int, error: Exception) -> int:
        """Record `error` for waiting clients, and return the count of consecutive failures.

        A transient database error is not recorded.
        """
        if isinstance(error, psycopg.OperationalError) and not isinstance(error, DiskFull):
            return 1
        if isinstance(error, DiskFull):
            reason = "the database's disk is full"
        else:
            reason = str(error) if isinstance(error, IndexerError) else repr(error)
        try:
            with self._app.database.open_session() as session:
                attempts = session.bind_collection(collection_id).fetch_value(
                    "record_relabel_failure", reason=reason
                )
        except psycopg.Error:
            unrecorded = self._app.unrecorded_relabel_failures
            attempts = unrecorded.get(collection_id, ("", 0))[1] + 1
            unrecorded[collection_id] = reason, attempts
        if attempts == 1:
            trace = None if isinstance(error, IndexerError | DiskFull) else error
            log.warning("Cannot relabel collection %d: %s", collection_id, reason, exc_info=trace)
        return attempts or 0  # None if the collection has been deleted


def _is_notified(listener: Connection) -> bool:
    return bool(list(listener.notifies(timeout=POLL_INTERVAL_SECONDS, stop_after=1)))


def _has_stale_labels(row: CollectionRow) -> bool:
    return row.labelled_revision < row.revision
