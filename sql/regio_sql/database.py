"""The connection pool, and Regio's transaction types."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from pgvector.psycopg import register_vector
from psycopg_pool import ConnectionPool

from regio_sql.disk_space import is_disk_full
from regio_sql.errors import StoreError
from regio_sql.migrate import migrate_schema
from regio_sql.session import Connection, Session
from regio_sql.vector_index import rebuild_indexes

MAX_CONNECTIONS = 24
CONNECT_TIMEOUT_SECONDS = 10


class Database:
    def __init__(self, url: str, directory: Path | None = None) -> None:
        """`directory` holds the database's files, if they are on this machine."""
        self.url, self._directory = url, directory
        self._maintenance_connections: dict[Connection, int] = {}  # values are collection ids
        try:
            connection = self.open_unpooled_connection()
        except psycopg.ProgrammingError:  # its message would include the URL's password
            raise StoreError("the database URL is not of the form postgresql://...") from None
        except psycopg.OperationalError as error:
            cause = str(error).splitlines()[0]
            raise StoreError(f"cannot reach the database: {cause}") from error
        with connection:
            migrate_schema(connection)
            self.is_replica: bool = Session(connection).fetch_value("is_replica")
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            url,
            # A prepared statement's generic plan would not use the HNSW index.
            kwargs={"autocommit": True, "prepare_threshold": None},
            configure=_configure_connection,
            check=ConnectionPool.check_connection,
            min_size=2,
            max_size=MAX_CONNECTIONS,
            timeout=CONNECT_TIMEOUT_SECONDS,
            reconnect_timeout=3,  # limits the back-off; the next request starts a new attempt
            open=True,
        )

    def close(self) -> None:
        self._pool.close()

    def open_unpooled_connection(self) -> Connection:
        return open_connection(self.url)

    @contextmanager
    def open_session(self) -> Iterator[Session]:
        """Yield a pooled Session in autocommit mode."""
        try:
            with self._pool.connection() as connection:
                yield Session(connection)
        except psycopg.OperationalError as error:
            # PostgreSQL shuts down if it cannot write its WAL. Clients see only a lost connection.
            is_down = error.sqlstate is None or error.sqlstate.startswith("57P")
            if is_down and self._directory and is_disk_full(self._directory):
                raise psycopg.errors.DiskFull(f"no space left in {self._directory}") from error
            raise

    @contextmanager
    def open_read_transaction(self) -> Iterator[Session]:
        """Yield a Session whose statements all see the snapshot taken at the first."""
        with self.open_session() as session:
            session.run("begin_read_transaction")  # the pool ends the transaction
            yield session

    @contextmanager
    def open_write_transaction(self, collection_id: int, shared: bool = False) -> Iterator[Session]:
        """Yield a Session in a transaction that holds the lock of `collection_id`, across servers.

        The lock keeps labels consistent with revisions, and keeps vacuum from overlapping inserts.
        `shared` writers run concurrently, so the caller must ensure they write disjoint photos.
        """
        with self.open_session() as unbound_session, unbound_session.connection.transaction():
            session = unbound_session.bind_collection(collection_id)
            session.run("lock_collection_shared" if shared else "lock_collection")
            yield session

    def reindex_and_vacuum(self, collection_id: int) -> None:
        """Remove dead rows from the HNSW tables of `collection_id`, if there are many.

        Repairing an HNSW graph is far slower than building it, so each index is first rebuilt
        concurrently with writers. They block only during the vacuum, which is then short. pgvector
        can corrupt an index vacuumed during inserts, so autovacuum is off for these tables.
        """
        with self.open_session() as unbound_session:
            if not unbound_session.bind_collection(collection_id).fetch_value("needs_vacuum"):
                return
        with self.open_unpooled_connection() as connection, suppress(psycopg.errors.QueryCanceled):
            _configure_connection(connection)
            session = Session(connection, collection_id)
            self._maintenance_connections[connection] = collection_id
            try:
                if session.fetch_value("try_lock_maintenance"):
                    rebuild_indexes(session)
                    with self.open_write_transaction(collection_id):
                        session.run("vacuum_codes")
            finally:
                del self._maintenance_connections[connection]

    def cancel_maintenance(self, collection_id: int | None = None) -> None:
        """Cancel `reindex_and_vacuum` for `collection_id` (None: all) from another thread.

        An HNSW build can take many minutes, and is safe to postpone.
        """
        for connection, maintained_id in self._maintenance_connections.copy().items():
            if collection_id in (None, maintained_id):
                connection.cancel_safe()


def open_connection(url: str) -> Connection:
    """Connect in autocommit mode, with the database's default timeouts disabled."""
    connection = psycopg.connect(url, autocommit=True, connect_timeout=CONNECT_TIMEOUT_SECONDS)
    Session(connection).run("disable_timeouts")
    return connection


def _configure_connection(connection: Connection) -> None:
    Session(connection).run("disable_timeouts")
    Session(connection).run("configure_session")
    register_vector(connection)
