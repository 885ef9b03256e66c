"""The interface to a collection's vector indexes: add, delete, search, build and rebuild."""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any, LiteralString

from psycopg import sql
from psycopg.errors import DiskFull, OutOfMemory

from regio_sql.session import Session
from regio_sql.vector_tables import VectorTable

MAX_REBUILDS = 3  # of each index, before one vacuum
MAX_DEAD_ROWS = 1000  # in the indexes; a vacuum removes this many in seconds


def add_vectors(session: Session, table: VectorTable, ids: Sequence[int], **columns: Any) -> None:
    """Write one row for each image id in `ids`. Each of `columns` is a list of the same length."""
    session.run(f"add_{table.table_name}", ids=list(ids), **columns)


def delete_vectors(session: Session, tables: Iterable[VectorTable], ids: Sequence[int]) -> None:
    for table in tables:
        session.bind_table(table).run("delete_vectors", ids=list(ids))


def search_vectors(
    session: Session, table: VectorTable, use_hnsw: bool, **parameters: Any
) -> list[int]:
    """Return the image ids of the `count` rows nearest to `vector`, nearest first.

    `parameters` holds those two and the filter's values. The search is exact unless `use_hnsw`,
    and also if the HNSW index returns fewer than `count` rows.
    """
    session = session.bind_table(table)
    if (
        use_hnsw
        and len(ids := session.fetch_column("search_hnsw", **parameters)) == parameters["count"]
    ):
        return ids
    return session.fetch_column("search_exact", **parameters)


def create_indexes(session: Session) -> None:
    """Build the HNSW indexes in the current transaction."""
    session.run("set_index_build_memory", in_transaction=True)
    try:
        with session.connection.transaction():
            session.run("create_indexes")
    except (DiskFull, OutOfMemory):  # a parallel build needs shared memory, which containers lack
        session.run("disable_parallel_build", in_transaction=True)
        session.run("create_indexes")


def rebuild_indexes(session: Session) -> None:
    """Reindex concurrently. Rows deleted meanwhile are in the new index too, so it may repeat."""
    session.run("set_index_build_memory", in_transaction=False)
    session.run("disable_parallel_build", in_transaction=False)
    for name in session.fetch_column("select_index_names", valid=False):
        _execute_on_index(session, "DROP INDEX CONCURRENTLY {}", name)
    counts_at_rebuild = dict.fromkeys(session.fetch_column("select_index_names", valid=True), -inf)
    for name in list(counts_at_rebuild) * MAX_REBUILDS:
        dead_row_count = session.fetch_value("count_dead_rows")
        if dead_row_count - counts_at_rebuild[name] > MAX_DEAD_ROWS:
            counts_at_rebuild[name] = dead_row_count
            _execute_on_index(session, "REINDEX INDEX CONCURRENTLY {}", name)


def _execute_on_index(session: Session, statement: LiteralString, index_name: str) -> None:
    session.connection.execute(sql.SQL(statement).format(sql.Identifier(index_name)))
