"""Concurrent batch writes, for when analysis is faster than labelling and storing on one core."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice
from typing import Generic, TypeVar

import cloudpickle

from regio_indexer.batch import RegionBatch
from regio_indexer.errors import BadInputError
from regio_indexer.store.index_entries import IndexEntry, IndexEntryBuilder, build_index_entries
from regio_server.ingest.collection_handle import CollectionHandle

BATCH_SIZE = 32  # photos per transaction
MAX_WRITERS = 8  # each may hold one of the pool's connections

Result = TypeVar("Result")


@dataclass(frozen=True)
class CommitSequencer:
    """Serialises the first step of each batch's write in submission order."""

    predecessor: Future[None] | None
    released: Future[None] = field(default_factory=Future)

    def wait_for_predecessor(self) -> None:
        """Block until the previous batch releases this one, or raise its error if it failed."""
        if self.predecessor:
            self.predecessor.result()

    def release_successor(self, error: Exception | None = None) -> None:
        if not self.released.done():
            self.released.set_exception(error) if error else self.released.set_result(None)


class WriterPool(Generic[Result]):
    """Runs each batch in a thread that labels its photos and then executes its transaction.

    A batch is labelled in the server process if no other is pending, and otherwise in a local
    worker.
    """

    def __init__(self, handle: CollectionHandle) -> None:
        self._handle, self._workers = handle, handle.context.app.local_workers
        self._max_writers = min(self._workers.concurrency + 2, MAX_WRITERS)
        self._executor = ThreadPoolExecutor(self._max_writers, "writer")
        self._writes: deque[Future[Result]] = deque()
        self._last_sequencer = CommitSequencer(None)
        self._last_sequencer.release_successor()
        self._pickle_lock = threading.Lock()
        self._pickle_cache: tuple[tuple[int, bool], bytes] | None = None

    @property
    def is_busy(self) -> bool:
        """Whether a submitted batch has not yet been returned by `poll_result`."""
        return bool(self._writes)

    @property
    def is_full(self) -> bool:
        return len(self._writes) >= self._max_writers

    def submit(
        self,
        photos: Sequence[RegionBatch],
        write: Callable[[Sequence[IndexEntry], CommitSequencer], Result],
    ) -> None:
        """Schedule `write(index_entries, sequencer)` for `photos`.

        If `index_entries` is empty, `write` must build the entries itself.
        """
        sequencer, in_process = CommitSequencer(self._last_sequencer.released), not self.is_busy

        def write_batch() -> Result:
            try:
                return write(
                    self._build_index_entries(photos, in_process) if photos else (), sequencer
                )
            except Exception as error:
                sequencer.release_successor(error)
                raise
            finally:
                sequencer.release_successor()

        self._last_sequencer = sequencer
        self._writes.append(self._executor.submit(write_batch))

    def poll_result(self) -> Result | None:
        """Return the oldest batch's result if it is committed, and otherwise None."""
        return self._writes.popleft().result() if self._writes and self._writes[0].done() else None

    def wait_for_result(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for the oldest batch to finish."""
        wait(islice(self._writes, 1), timeout)

    def close(self) -> None:
        """Wait for the transactions in progress."""
        self._executor.shutdown()

    def _build_index_entries(
        self, photos: Sequence[RegionBatch], in_process: bool
    ) -> Sequence[IndexEntry]:
        with self._handle.open_read_transaction() as (_, collection):
            pass
        builder = IndexEntryBuilder.from_collection(collection)
        if in_process:
            return [builder.build_entry(photo) for photo in photos]
        future = self._workers.submit(
            build_index_entries, self._pickle_builder(builder, photos), photos
        )
        try:
            return self._handle.context.wait_for_result(future)
        except BadInputError:  # the worker was killed twice; these photos are not the cause
            return ()

    def _pickle_builder(self, builder: IndexEntryBuilder, photos: Sequence[RegionBatch]) -> bytes:
        """Pickle `builder` with its class embeddings, so that no worker loads a text model.

        The detector's embeddings are computed lazily for the first photo with objects, so the
        photo with the most detections is labelled here first.
        """
        sample_photo = max(photos, key=lambda photo: len(photo.detections))
        cache_key = builder.revision, len(sample_photo.detections) > 0
        with self._pickle_lock:
            if not self._pickle_cache or self._pickle_cache[0] != cache_key:
                builder.build_entry(sample_photo)
                self._pickle_cache = cache_key, cloudpickle.dumps(builder)
            return self._pickle_cache[1]
