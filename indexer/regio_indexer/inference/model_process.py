"""The shared process that holds the vision graphs on the GPU, and how workers connect to it.

The first client starts it on demand, so each Dask machine has one, as a server does. It exits soon
after its last connection closes, and on any failure: after a CUDA error, only a new process is
reliable. Its address is in Linux's abstract socket namespace, where `bind` provides mutual
exclusion and a killed process leaves no socket file.
"""

import errno
import os
import select
import socket
import struct
import subprocess
import sys
import threading
import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from regio_indexer.arrays import Pixels
from regio_indexer.errors import ModelError
from regio_indexer.inference import messages, sessions
from regio_indexer.inference.batching import DynamicBatcher
from regio_indexer.workers.process import build_worker_environment

# "shared-cpu" runs the GPU code path without CUDA, for tests on machines without a GPU.
SESSION_FACTORIES = {
    "cuda": sessions.create_cuda_session,
    "shared-cpu": sessions.create_cpu_session,
}
IDLE_TIMEOUT_SECONDS = 2
# For loading a graph or running a request. Three attempts fit within a worker's task timeout.
RUN_TIMEOUT_SECONDS = 80


def open_connection(device: str) -> socket.socket:
    if sys.platform != "linux":
        raise ModelError(f"`--device {device}` needs Linux. Use `--device cpu`")
    address = _make_socket_address(device)
    with ExitStack() as stack, socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            listener.listen(socket.SOMAXCONN)
            _spawn_server(listener, device)
        connection = stack.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(address)
        if not _is_same_user(connection):
            raise ModelError(f"another user holds the model process's socket, @{address[1:]}")
        stack.pop_all()
    return connection


def _make_socket_address(device: str) -> str:
    """Return an address that is unique per user, installation and CUDA_VISIBLE_DEVICES."""
    identity = f"{sys.prefix} {os.environ.get('CUDA_VISIBLE_DEVICES')}"
    return f"\0regio-{device}-{os.geteuid()}-{zlib.crc32(os.fsencode(identity)):08x}"


def _is_same_user(connection: socket.socket) -> bool:
    """Check the peer's UID: abstract sockets have no permissions, and a pickle can run code."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _, peer_uid, _ = struct.unpack("iII", credentials)
    return bool(peer_uid == os.geteuid())


def _spawn_server(listener: socket.socket, device: str) -> None:
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(listener.fileno()), device],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        env=build_worker_environment(),
        start_new_session=True,  # it may outlive the process that starts it
    )
    threading.Thread(target=process.wait, name="model process", daemon=True).start()


class _ModelServer:
    def __init__(self, device: str) -> None:
        self._create_session = SESSION_FACTORIES[device]
        self._loader = ThreadPoolExecutor(1)
        self._batchers: dict[tuple[Path, int], Future[DynamicBatcher]] = {}
        self._lock = threading.Lock()

    def serve_connections(self, listener: socket.socket) -> None:
        threads: list[threading.Thread] = []
        while True:
            threads = [thread for thread in threads if thread.is_alive()]
            if select.select([listener], [], [], IDLE_TIMEOUT_SECONDS)[0]:
                connection, _ = listener.accept()
                threads.append(threading.Thread(target=self._handle_connection, args=(connection,)))
                threads[-1].start()
            elif not threads:
                return

    def _handle_connection(self, connection: socket.socket) -> None:
        with connection, suppress(EOFError, OSError):  # a worker may die at any moment
            while _is_same_user(connection):
                request = messages.receive_message(connection)
                try:
                    response = self._handle_request(*request)
                except Exception as error:
                    try:
                        messages.send_message(connection, _to_model_error(error))
                    finally:
                        os._exit(1)
                messages.send_message(connection, response)

    def _handle_request(
        self, graph_key: tuple[Path, int], inputs: tuple[Pixels, Sequence[str]] | None
    ) -> Any:
        with self._lock:
            if graph_key not in self._batchers:
                self._batchers[graph_key] = self._loader.submit(self._load_graph, *graph_key)
        batcher = self._batchers[graph_key].result(RUN_TIMEOUT_SECONDS)
        return batcher.submit(*inputs).result(RUN_TIMEOUT_SECONDS) if inputs else batcher.shapes

    def _load_graph(self, graph_path: Path, max_batch_size: int) -> DynamicBatcher:
        batcher = DynamicBatcher(self._create_session(graph_path), max_batch_size)
        # Warm up with the largest batch, so that every later batch fits in the allocated memory.
        warmup_batch = np.zeros((max_batch_size, *batcher.shapes["pixels"]), np.uint8)
        batcher.submit(warmup_batch, [name for name in batcher.shapes if name != "pixels"]).result()
        return batcher


def _to_model_error(error: Exception) -> ModelError:
    if isinstance(error, ModelError):
        return error
    cause = f"timed out after {RUN_TIMEOUT_SECONDS} s" if isinstance(error, TimeoutError) else error
    return ModelError(
        f"the model failed: {cause}. Check the GPU and its free memory with nvidia-smi, "
        "or use `--device cpu`"
    )


if __name__ == "__main__":
    _ModelServer(sys.argv[2]).serve_connections(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # the batcher threads never exit
