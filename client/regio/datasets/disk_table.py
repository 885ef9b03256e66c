"""Disk-backed storage, so that a data set's size is not limited by memory."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

from regio.errors import StateError

Value = TypeVar("Value")


class DiskTable(Generic[Value]):
    """A multimap in a temporary SQLite file, which is deleted when the table is finalized."""

    def __init__(self) -> None:
        # An unnamed database caches 2 MB in memory. gRPC iterates requests in its own thread.
        self._connection = sqlite3.connect("", check_same_thread=False)
        self._connection.executescript(
            "CREATE TABLE t (key, value); CREATE INDEX by_key ON t (key)"
        )
        self._count = 0
        weakref.finalize(self, self._connection.close)

    def __len__(self) -> int:
        return self._count

    def add(self, key: str, value: Value) -> None:
        try:
            self._connection.execute(
                "INSERT INTO t VALUES (?, ?)", (_encode_key(key), pickle.dumps(value))
            )
        except sqlite3.OperationalError as error:
            raise StateError(
                f"cannot write the data set to a temporary file: {error}; "
                "set TMPDIR to a directory with free space"
            ) from error
        self._count += 1

    def get(self, key: str) -> list[Value]:
        """Return the values of `key` in insertion order."""
        rows = self._connection.execute(
            "SELECT value FROM t WHERE key = ? ORDER BY rowid", [_encode_key(key)]
        )
        return [pickle.loads(value) for (value,) in rows]

    def items(self, *, by_key: bool = False) -> Iterator[tuple[str, Value]]:
        """Yield (key, value) pairs in insertion order, or sorted by key if `by_key`."""
        order = "key, rowid" if by_key else "rowid"
        for key, value in self._connection.execute(f"SELECT key, value FROM t ORDER BY {order}"):
            yield key.decode(errors="surrogatepass"), pickle.loads(value)


def _encode_key(key: str) -> bytes:
    return key.encode(errors="surrogatepass")  # a file's name need not be UTF-8
