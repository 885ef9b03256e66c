"""Back-pressure: read and analyse only a bounded number of uploads ahead of the commits."""

import queue
import threading
from collections.abc import Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakValueDictionary

from regio_indexer.analysis import Analysis, analyse_photo, reanalyse_photo
from regio_indexer.decode import is_decoder_outdated
from regio_indexer.errors import BadInputError
from regio_indexer.metadata.model import PhotoMetadata
from regio_indexer.store.read import read_analysis
from regio_indexer.store.write import SourceFile
from regio_server.context.request_context import POLL_INTERVAL_SECONDS
from regio_server.errors import DeadlineExceededError, InvalidArgumentError
from regio_server.ingest.collection_handle import CollectionHandle
from regio_server.ingest.existing_files import ExistingFileFilter
from regio_server.ingest.upload import UploadedFile, validate_upload

PREFETCH_PER_WORKER = 3  # files queued or in progress, per worker
MAX_PREFETCH_BYTES = 128 * 2**20  # in flight; larger files are admitted one at a time
MAX_QUEUED_RESULTS = 64  # analysed files that may wait while a batch is written


@dataclass(frozen=True)
class PendingUpload:
    file: SourceFile
    analysis: Future[Analysis]
    is_probably_new: bool = False  # neither its key nor its content was stored when it arrived


class UploadPrefetcher:
    """A thread that reads uploads from the client only as fast as the workers analyse them."""

    def __init__(self, handle: CollectionHandle, uploads: Iterable[UploadedFile]) -> None:
        self.context, self.handle = handle.context, handle
        self.error: Exception | None = None
        self._queue: queue.Queue[PendingUpload] = queue.Queue(
            MAX_QUEUED_RESULTS + PREFETCH_PER_WORKER * self.context.app.workers.concurrency
        )
        self._head: PendingUpload | None = None
        self._in_flight: dict[Future[Analysis], int] = {}  # values are file sizes in bytes
        self._analysis_by_content: WeakValueDictionary[tuple[bytes, int | None], Future[Analysis]]
        self._analysis_by_content = WeakValueDictionary()
        self._stopped = False
        self._thread = threading.Thread(target=self._prefetch_uploads, args=(uploads,), daemon=True)
        self._thread.start()

    @property
    def is_idle(self) -> bool:
        return not self._head and self._queue.empty()

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive() and self.is_idle

    def poll_upload(self, wait_longer: bool) -> PendingUpload | None:
        """Return the next upload if its analysis finishes within a short wait, or else None."""
        with suppress(queue.Empty):
            self._head = self._head or self._queue.get(timeout=0.05 if wait_longer else 0.005)
        if not self._head or not wait([self._head.analysis], POLL_INTERVAL_SECONDS).done:
            return None
        ready, self._head = self._head, None
        return ready

    def stop(self) -> None:
        self._stopped = True
        for future in list(self._in_flight):
            future.cancel()

    def _prefetch_uploads(self, uploads: Iterable[UploadedFile]) -> None:
        try:
            with self.handle.open_read_transaction() as (session, collection):
                self._roots = set(session.fetch_column("select_roots"))
                # Orientation hashes only serve to inherit corrections or match a missing photo.
                self._hash_orientations = session.fetch_value("has_corrections_or_missing_images")
            self._version, self._runtime = collection.profile.version, collection.runtime
            self._existing_files = ExistingFileFilter(self.handle)
            max_in_flight = PREFETCH_PER_WORKER * self.context.app.workers.concurrency
            for upload in uploads:
                self._enqueue_upload(self._start_analysis(upload))
                del upload
                while self._is_full(max_in_flight):
                    wait(self._in_flight, POLL_INTERVAL_SECONDS, "FIRST_COMPLETED")
        except Exception as error:
            self.error = error

    def _is_full(self, max_in_flight: int) -> bool:
        self._in_flight = {
            future: size for future, size in self._in_flight.items() if not future.done()
        }
        is_at_limit = (
            len(self._in_flight) >= max_in_flight
            or sum(self._in_flight.values()) > MAX_PREFETCH_BYTES
        )
        return is_at_limit and not self._stopped

    def _enqueue_upload(self, pending: PendingUpload) -> None:
        while not self._stopped:
            with suppress(queue.Full):
                return self._queue.put(pending, timeout=POLL_INTERVAL_SECONDS)
        pending.analysis.cancel()
        raise DeadlineExceededError("the stream has ended")

    def _start_analysis(self, upload: UploadedFile) -> PendingUpload:
        future: Future[Analysis] = Future()
        try:
            file = validate_upload(upload, self._roots)
        except InvalidArgumentError as error:
            future.set_exception(BadInputError(str(error)))
            root = upload.root if upload.root in self._roots else None
            return PendingUpload(SourceFile(upload.key, 0, b"", root), future)
        shared_analysis = self._analysis_by_content.get((file.content_hash, file.orientation))
        is_stored = self._existing_files.is_stored(file)
        if shared_analysis:
            return PendingUpload(file, shared_analysis, is_probably_new=not is_stored)
        stored, is_reusable = (
            self._find_stored_analysis(file, upload.data) if is_stored else (None, False)
        )
        if stored and is_reusable:
            future.set_result(stored)
            return PendingUpload(file, future)
        options = self._runtime, file.orientation
        task: tuple[Any, ...] = (
            (reanalyse_photo, upload.data, stored, *options)
            if stored
            else (analyse_photo, upload.data, self._version, *options, self._hash_orientations)
        )
        future = self.context.app.workers.submit(*task)
        self._analysis_by_content[file.content_hash, file.orientation] = future
        self._in_flight[future] = file.size
        return PendingUpload(file, future, is_probably_new=not is_stored)

    def _find_stored_analysis(self, file: SourceFile, data: bytes) -> tuple[Analysis | None, bool]:
        """Return a candidate analysis for `file`, and whether it is reusable without decoding."""
        with self.handle.open_read_transaction() as (session, collection):
            version = collection.profile.version
            parameters = {"hash": file.content_hash, "orientation": file.orientation}
            key_rows = session.fetch_rows("select_images_by_key", keys=[file.key])
            for row in session.fetch_rows("select_image_by_content", **parameters):
                stored = replace(
                    read_analysis(session, row.id, version), applied_orientation=row.turn
                )
                # If the key has other pixels, decoding shows whether the file was only rotated.
                same_pixels = all(key_row.pixel_hash == stored.pixel_hash for key_row in key_rows)
                is_reusable = same_pixels and row.embedded and row.orientation == file.orientation
                if is_reusable and not is_decoder_outdated(data, row.decoder):
                    return replace(
                        stored, embedded_metadata=PhotoMetadata.from_json(row.embedded)
                    ), True
                return stored, False
            # If only the file's tags were edited, the stored analysis is still valid.
            for row in key_rows:
                return read_analysis(session, row.id, version), False
        return None, False
