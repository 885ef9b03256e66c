"""Pickled messages over a socket. Arrays are sent and received as zero-copy, out-of-band buffers.

A photo's two inference passes transfer 5 MB, which `multiprocessing.connection` would copy several
times while holding the GIL.
"""

import pickle
from socket import socket
from typing import Any

import numpy as np

from regio_indexer.arrays import Bytes


def send_message(connection: socket, message: object) -> None:
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(message, 5, buffer_callback=arrays.append)
    parts = [memoryview(pickled), *(array.raw() for array in arrays)]
    connection.sendall(np.array([len(parts), *map(len, parts)], np.int64).tobytes())
    for part in parts:
        connection.sendall(part)


def receive_message(connection: socket) -> Any:
    """Raises EOFError if the peer has closed `connection`."""
    (part_count,) = _read_bytes(connection, 8).view(np.int64)
    sizes = _read_bytes(connection, 8 * part_count).view(np.int64)
    pickled, *arrays = (_read_bytes(connection, size).data for size in sizes)
    return pickle.loads(pickled, buffers=arrays)


def _read_bytes(connection: socket, size: int) -> Bytes:
    buffer = np.empty(size, np.uint8)
    remaining = buffer.data
    while remaining:
        if not (byte_count := connection.recv_into(remaining)):
            raise EOFError
        remaining = remaining[byte_count:]
    return buffer
