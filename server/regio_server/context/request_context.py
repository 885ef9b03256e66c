"""The server's shared state, and the per-request context that gives access to it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from psycopg.errors import LockNotAvailable

from regio_indexer.store.collection import CollectionCache, CollectionSnapshot
from regio_indexer.workers.pool import Priority, WorkerPool
from regio_server.context.detection_state import DetectionState
from regio_server.context.revoked_tokens import RevokedTokens
from regio_server.errors import (
    DeadlineExceededError,
    PermissionDeniedError,
    ResourceNotFoundError,
    UnauthenticatedError,
)
from regio_sql.database import Database
from regio_sql.session import Session

POLL_INTERVAL_SECONDS = 0.2
EDIT_LOCK_TIMEOUT_SECONDS = 10

Result = TypeVar("Result")


@dataclass(frozen=True)
class ServerState:
    database: Database
    collection_cache: CollectionCache
    workers: WorkerPool  # for bulk work; may be a cluster
    local_workers: WorkerPool  # for query photos
    is_embedded: bool  # whether this server manages the database process
    is_search_only: bool
    served_directories: Sequence[Path] = ()  # whose files may be served as originals
    detection_state: DetectionState = field(default_factory=DetectionState)
    revoked_tokens: RevokedTokens = field(default_factory=RevokedTokens)
    # By collection id: the reason and count of failures that the database could not record.
    unrecorded_relabel_failures: dict[int, tuple[str, int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Permissions:
    """The permissions of a caller."""

    write: bool = False
    originals: bool = False  # fetch original files, in addition to previews
    collections: Sequence[str] = ()  # allowed collection names; empty allows all

    def allows_collection(self, collection_name: str) -> bool:
        return not self.collections or collection_name in self.collections


OWNER_PERMISSIONS = Permissions(write=True, originals=True)


@dataclass(frozen=True)
class RequestContext:
    app: ServerState
    caller: str  # name of a token or of a local user, recorded in the edit history
    permissions: Permissions = OWNER_PERMISSIONS
    deadline: float | None = None  # by time.monotonic
    is_active: Callable[[], bool] = lambda: True
    uses_token: bool = False  # whether `caller` is a token's name

    def check_token(self) -> None:
        if self.uses_token and self.caller in self.app.revoked_tokens:
            raise UnauthenticatedError(f"the token {self.caller!r} was revoked during this call")

    def iterate_until_revoked(self, items: Iterable[Result]) -> Iterator[Result]:
        """Pass a stream's `items` on, checking the token before each."""
        for item in items:
            self.check_token()
            yield item

    def check_active(self) -> None:
        """Raise if the token was revoked, the call was cancelled, or `deadline` has passed."""
        self.check_token()
        if not self.is_active() or (self.deadline and time.monotonic() > self.deadline):
            raise DeadlineExceededError("the call was cancelled or ran past its deadline")

    @contextmanager
    def open_read_transaction(
        self, collection_name: str
    ) -> Iterator[tuple[Session, CollectionSnapshot]]:
        with self.app.database.open_read_transaction() as session:
            self._set_statement_timeout(session)
            collection = self._load_permitted_collection(session, collection_name)
            yield session.bind_collection(collection.row.id), collection

    @contextmanager
    def open_write_transaction(
        self, collection_name: str, shared: bool = False
    ) -> Iterator[tuple[Session, CollectionSnapshot]]:
        with self.app.database.open_write_transaction(
            self.load_collection(collection_name).row.id, shared
        ) as session:
            self.check_active()
            self._set_statement_timeout(session)
            yield session, self._load_permitted_collection(session, collection_name)

    @contextmanager
    def open_edit_transaction(
        self, collection_name: str, lock_query: str = "lock_for_edit"
    ) -> Iterator[tuple[Session, CollectionSnapshot]]:
        """Open a write transaction and run `lock_query`, a locking query in edit_locks.sql.

        While a user's open transaction holds one of its locks, retry without holding the collection
        lock, and raise LockNotAvailable after EDIT_LOCK_TIMEOUT_SECONDS.
        """
        retry_until, is_locked = time.monotonic() + EDIT_LOCK_TIMEOUT_SECONDS, False
        while not is_locked:
            try:
                with self.open_write_transaction(collection_name) as (session, _):
                    session.run(lock_query)
                    is_locked = True
                    # Reload: a user's edit may have committed before `lock_query` ran.
                    yield session, self._load_permitted_collection(session, collection_name)
            except LockNotAvailable:
                if is_locked or time.monotonic() > retry_until:
                    raise
                time.sleep(POLL_INTERVAL_SECONDS)

    def load_collection(self, collection_name: str) -> CollectionSnapshot:
        with self.open_read_transaction(collection_name) as (_, collection):
            return collection

    def load_uncommitted_collection(self, session: Session) -> CollectionSnapshot:
        """Load the collection of `session`, including its uncommitted edits."""
        collection = self.app.collection_cache.load_collection(session, update_cache=False)
        assert collection
        return collection

    def run_analysis(
        self, function: Callable[..., Result], collection: CollectionSnapshot, *args: Any
    ) -> Result:
        """Run `function(*args, version, runtime)` in a worker, where a decoder may safely crash."""
        version, runtime = collection.profile.version, collection.runtime
        return self.wait_for_result(
            self.app.local_workers.submit(function, *args, version, runtime, priority=Priority.HIGH)
        )

    def wait_for_result(self, future: Future[Result]) -> Result:
        try:
            while not wait([future], POLL_INTERVAL_SECONDS).done:
                self.check_active()
            return future.result()
        finally:
            future.cancel()

    def _set_statement_timeout(self, session: Session) -> None:
        if self.deadline:
            remaining_ms = round((self.deadline - time.monotonic()) * 1000)
            session.run("set_statement_timeout", milliseconds=min(max(remaining_ms, 1), 2**31 - 1))

    def _load_permitted_collection(
        self, session: Session, collection_name: str
    ) -> CollectionSnapshot:
        if not self.permissions.allows_collection(collection_name):
            raise PermissionDeniedError(
                f"this token is not for the collection {collection_name[:100]!r}"
            )
        if collection := self.app.collection_cache.load_collection(session, collection_name):
            return collection
        raise ResourceNotFoundError(
            f"there is no collection {collection_name[:100]!r}; `regio status` lists them, and "
            "`regio index` creates one"
        )
