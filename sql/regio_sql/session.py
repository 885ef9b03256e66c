"""Running the named queries of queries/*.sql on one connection."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, TypeVar

import psycopg
from psycopg import sql
from psycopg.rows import class_row, namedtuple_row

from regio_sql.vector_tables import VECTOR_TABLES, VectorTable

Connection = psycopg.Connection[Any]
Row = TypeVar("Row")


def _load_queries() -> dict[str, str]:
    queries: dict[str, str] = {}
    for file in (files("regio_sql") / "queries").iterdir():
        parts = re.split(r"^-- name: (\w+)$", file.read_text("utf-8"), flags=re.MULTILINE)
        queries.update(zip(parts[1::2], parts[2::2], strict=True))
    return queries


QUERIES = _load_queries()


def compose_query(
    query_name: str, collection_id: int | None, table: VectorTable | None
) -> sql.Composed:
    """Substitute the placeholders of the query `query_name`.

    {acpvs} is the collection's partition of that table, and {partitions} lists all of them.
    {partition} is its partition of `table`, whose fields are placeholders too. {some_query} is that
    query's text, and {per_table_some_query} is one such statement for each vector table.
    """
    partitions = {
        vector_table.table_name: f"{vector_table.table_name}_{collection_id}"
        for vector_table in VECTOR_TABLES
    }
    fragments = partitions | {
        "partitions": ", ".join(partitions.values()),
        "partition_oids": ", ".join(
            f"to_regclass('{partition}')" for partition in partitions.values()
        ),
    }
    if table:
        fragments |= table._asdict() | {"partition": partitions[table.table_name]}
    parts: dict[str, sql.Composable] = {key: sql.SQL(text) for key, text in fragments.items()}
    parts["collection_id"] = sql.Literal(collection_id)
    for key in set(re.findall(r"{(\w+)}", QUERIES[query_name])) - set(parts):
        nested_query = key.removeprefix("per_table_")
        tables = [table] if nested_query == key else VECTOR_TABLES
        parts[key] = sql.SQL(";").join(
            compose_query(nested_query, collection_id, vector_table) for vector_table in tables
        )
    return sql.SQL(QUERIES[query_name]).format(**parts)


@lru_cache(maxsize=4096)
def _render_query(query_name: str, collection_id: int | None, table: VectorTable | None) -> bytes:
    return compose_query(query_name, collection_id, table).as_bytes()


def to_array_literal(numbers: Iterable[float]) -> str:
    """Format `numbers` as an array literal: ragged lists have no SQL type; long lists are slow."""
    return "{" + ",".join(map(str, numbers)) + "}"


class Session:
    """A connection, optionally bound to the collection that its queries refer to."""

    def __init__(self, connection: Connection, collection_id: int | None = None) -> None:
        self.connection = connection
        self.collection_id = collection_id
        self._table: VectorTable | None = None

    def bind_collection(self, collection_id: int) -> "Session":
        return Session(self.connection, collection_id)

    def bind_table(self, table: VectorTable) -> "Session":
        session = Session(self.connection, self.collection_id)
        session._table = table
        return session

    def _render(self, name: str) -> bytes:
        return _render_query(name, self.collection_id, self._table)

    def run(self, query_name: str, /, **parameters: Any) -> int:
        """Return the affected row count. A query without `parameters` may be several statements."""
        return self.connection.execute(self._render(query_name), parameters or None).rowcount

    def run_many(self, query_name: str, parameter_sets: Iterable[Mapping[str, Any]]) -> None:
        self.connection.cursor().executemany(self._render(query_name), parameter_sets)

    def fetch_rows(self, query_name: str, /, **parameters: Any) -> list[Any]:
        """Return the result rows as named tuples."""
        cursor = self.connection.cursor(binary=True, row_factory=namedtuple_row)
        return cursor.execute(self._render(query_name), parameters).fetchall()

    def fetch_objects(
        self, row_class: type[Row], query_name: str, /, **parameters: Any
    ) -> list[Row]:
        cursor = self.connection.cursor(binary=True, row_factory=class_row(row_class))
        return cursor.execute(self._render(query_name), parameters).fetchall()

    def fetch_columns(self, query_name: str, /, **parameters: Any) -> list[tuple[Any, ...]]:
        """Return one tuple per column; [] if no rows. Much faster than `fetch_rows` in bulk."""
        cursor = self.connection.execute(self._render(query_name), parameters, binary=True)
        return list(zip(*cursor.fetchall(), strict=True))

    def fetch_column(self, query_name: str, /, **parameters: Any) -> list[Any]:
        return list(next(iter(self.fetch_columns(query_name, **parameters)), ()))

    def fetch_value(self, query_name: str, /, **parameters: Any) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        return next(iter(self.fetch_column(query_name, **parameters)), None)

    def copy_rows(
        self, query_name: str, types: Sequence[str], rows: Iterable[Sequence[Any]]
    ) -> None:
        with self.connection.cursor().copy(self._render(query_name)) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)
