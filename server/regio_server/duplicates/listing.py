"""List duplicate groups. Each call advances an incremental search whose state is kept in memory."""

import threading
import time
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

from regio_indexer.duplicates.verification import PairResult
from regio_server.context.request_context import RequestContext
from regio_server.duplicates.capture_times import Capture
from regio_server.duplicates.comparison import KeypointComparer
from regio_server.duplicates.grouping import ImageFile, build_groups
from regio_server.errors import InvalidArgumentError
from regio_server.images.lookup import StoredImage, read_images

TIME_BUDGET_SECONDS = 1.0  # after this, a call starts no new batch and returns its progress
IMAGES_PER_WORKER = 8  # per batch
MAX_PAGE_IMAGES = 5000  # no group is added to a page that has this many photos


@dataclass(frozen=True)
class DuplicatePage:
    groups: list[list[StoredImage]]
    next_token: str
    progress: tuple[int, int] | None = None  # (compared, total) distinct pixel hashes


def list_duplicate_groups(
    context: RequestContext, collection_name: str, page_size: int, page_token: str
) -> DuplicatePage:
    """Return one page. `page_token` is the lowest id of the last returned group, or 0 if none."""
    if page_token and not (page_token.isdecimal() and len(page_token) < 20):
        raise InvalidArgumentError("the page token is not one that this method returned")
    finder = _get_finder(context.app.database.url, context.load_collection(collection_name).row.id)
    id_groups = finder.advance_search(context, collection_name, rescan=not page_token)
    if id_groups is None:
        return DuplicatePage([], page_token or "0", finder.progress)
    start = bisect_right(id_groups, int(page_token or 0), key=min)
    page_groups, ids = [], list[int]()
    for group in id_groups[start : start + page_size]:
        if len(ids) < MAX_PAGE_IMAGES:
            page_groups.append(group)
            ids += group
    with context.open_read_transaction(collection_name) as (session, _):
        images = read_images(session, ids)
    groups = [
        [images[image_id] for image_id in group if image_id in images] for group in page_groups
    ]
    next_token = str(min(page_groups[-1])) if start + len(page_groups) < len(id_groups) else ""
    return DuplicatePage([group for group in groups if len(group) > 1], next_token)


class _DuplicateFinder:
    """Search state of one collection. Keyed by pixel hash, so photo changes leave it valid."""

    def __init__(self) -> None:
        self.progress = 0, 0
        self._lock = threading.Lock()
        # Each request for a first page starts a generation, which rescans the pixel hashes.
        self._requested_generation, self._scanned_generation = 1, 0
        self._compared_hashes: set[bytes] = set()
        self._results: dict[tuple[bytes, bytes], PairResult] = {}
        self._pending: list[tuple[int, bytes]] = []
        self._comparer: KeypointComparer | None = None
        self._groups: list[list[int]] | None = None

    def advance_search(
        self, context: RequestContext, collection_name: str, rescan: bool
    ) -> list[list[int]] | None:
        """Return the id groups, or None if images remain to be compared. Calls are serialised."""
        deadline = time.monotonic() + TIME_BUDGET_SECONDS
        self._requested_generation += rescan
        if not self._lock.acquire(timeout=TIME_BUDGET_SECONDS):
            return None
        try:
            if (generation := self._requested_generation) != self._scanned_generation:
                self._scan_pixel_hashes(context, collection_name)
                self._scanned_generation = generation
            while self._pending:
                self._compare_next_batch(context, collection_name)
                if time.monotonic() > deadline:
                    return None
            if self._groups is None:
                self._groups = self._group_files(context, collection_name)
            return self._groups
        finally:
            self._lock.release()

    def _scan_pixel_hashes(self, context: RequestContext, collection_name: str) -> None:
        with context.open_read_transaction(collection_name) as (session, _):
            rows = session.fetch_rows("select_distinct_pixel_hashes")
        self._pending = [row for row in rows if row.pixel_hash not in self._compared_hashes]
        self.progress = len(rows) - len(self._pending), len(rows)
        self._groups = None

    def _compare_next_batch(self, context: RequestContext, collection_name: str) -> None:
        ids, hashes = zip(
            *self._pending[-IMAGES_PER_WORKER * context.app.workers.concurrency :], strict=True
        )
        self._comparer = self._comparer or KeypointComparer()
        self._results |= self._comparer.compare_with_neighbours(
            context, collection_name, list(ids), self._results
        )
        self._compared_hashes.update(hashes)
        del self._pending[-len(ids) :]
        self.progress = self.progress[0] + len(ids), self.progress[1]
        if not self._pending:
            self._comparer.close()
            self._comparer = None

    def _group_files(self, context: RequestContext, collection_name: str) -> list[list[int]]:
        with context.open_read_transaction(collection_name) as (session, _):
            rows = session.fetch_rows("select_files_to_group")
        files = [ImageFile(row.id, row.key, row.size, Capture(*row[3:])) for row in rows]
        return build_groups(files, self._results)


@lru_cache(maxsize=8)
def _get_finder(database_url: str, collection_id: int) -> _DuplicateFinder:
    return _DuplicateFinder()
