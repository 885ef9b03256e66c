"""A job's reference to its collection, which detects deletion and reuse of the name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from regio_indexer.store.collection import CollectionSnapshot
from regio_server.context.request_context import RequestContext
from regio_server.errors import ResourceNotFoundError
from regio_sql.session import Session


@dataclass(frozen=True)
class CollectionHandle:
    context: RequestContext
    name: str
    id: int

    @contextmanager
    def open_read_transaction(self) -> Iterator[tuple[Session, CollectionSnapshot]]:
        with self.context.open_read_transaction(self.name) as (session, collection):
            yield session, self._check_identity(collection)

    @contextmanager
    def open_write_transaction(
        self, shared: bool = False
    ) -> Iterator[tuple[Session, CollectionSnapshot]]:
        with self.context.open_write_transaction(self.name, shared) as (session, collection):
            yield session, self._check_identity(collection)

    def _check_identity(self, collection: CollectionSnapshot) -> CollectionSnapshot:
        if collection.row.id != self.id:
            raise ResourceNotFoundError(
                f"collection {self.name!r} was deleted while it was being indexed"
            )
        return collection
