"""The server process that owns a data directory: its database, workers and private socket."""

import ctypes
import fcntl
import gc
import os
import platform
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from threadpoolctl import threadpool_limits

from regio_api.discovery import RuntimeDirectory, ServerSettings
from regio_indexer.profiles import RuntimeConfig
from regio_indexer.store.collection import CollectionCache
from regio_indexer.workers.pool import LocalWorkerPool, WorkerPool
from regio_server.background.detection import run_detection_scheduler
from regio_server.background.relabelling import run_relabeller
from regio_server.context.request_context import ServerState
from regio_server.errors import FailedPreconditionError
from regio_server.lifecycle import resource_limits
from regio_server.transport import grpc_server
from regio_sql import embedded
from regio_sql.database import Database

# For glibc's mallopt: M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
MALLOPT_SETTINGS = {-1: 64 * 2**20, -3: 16 * 2**20, -8: 2}


@contextmanager
def run_server(
    settings: ServerSettings, on_demand: bool, search_only: bool = False
) -> Iterator[ServerState]:
    """Start the server's components and yield their shared state.

    The data directory's "start" lock must be held by the caller, or by the client that spawned it.
    """
    runtime_directory = RuntimeDirectory(settings)
    threadpool_limits(1)  # calls run concurrently, and each uses small arrays
    _configure_allocator()
    gc.freeze()  # otherwise full collections traverse all library objects and stall searches
    with ExitStack() as stack:
        stack.enter_context(_acquire_server_lock(runtime_directory))
        runtime_directory.delete_server_info()
        cluster_directory = Path(settings.data, "postgres")
        url = settings.database or stack.enter_context(
            embedded.run_postgres(
                cluster_directory,
                resource_limits.read_memory_limit(),
                resource_limits.read_cpu_limit(),
            )
        )
        database = Database(url, None if settings.database else cluster_directory)
        stack.enter_context(closing(database))
        worker_count = settings.workers or resource_limits.compute_worker_count(
            settings.device or "cpu"
        )
        local_workers = stack.enter_context(closing(LocalWorkerPool(worker_count)))
        bulk_workers: WorkerPool = local_workers
        if settings.scheduler:
            from regio_indexer.workers.dask_pool import DaskWorkerPool

            bulk_workers = stack.enter_context(closing(DaskWorkerPool(settings.scheduler)))
        model, detector = (
            Path(path) if path else None for path in (settings.model, settings.detector)
        )
        runtime = RuntimeConfig(model, settings.device or "cpu", detector)
        search_only = search_only or database.is_replica
        app = ServerState(
            database,
            CollectionCache(runtime),
            bulk_workers,
            local_workers,
            not settings.database,
            search_only,
        )
        stack.enter_context(app.revoked_tokens.refresh_in_background(database))
        if not search_only:
            stack.enter_context(run_relabeller(app))
            stack.enter_context(run_detection_scheduler(app))
        # The data directory or $TMPDIR may exceed the socket path limit of about 100 bytes.
        socket_directory = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="regio-", dir="/tmp")
        )
        address = f"unix:{socket_directory}/grpc"
        stack.enter_context(grpc_server.serve_grpc(app, address))
        choices = {
            "model": settings.model,
            "detector": settings.detector,
            "device": runtime.device,
            "scheduler": settings.scheduler,
            "workers": worker_count,
        }
        runtime_directory.write_server_info(
            address=address, pid=os.getpid(), on_demand=on_demand, choices=choices
        )
        stack.callback(runtime_directory.delete_server_info)
        yield app


def _configure_allocator() -> None:
    """Keep freed memory in malloc.

    A search allocates megabytes, and getting them from the kernel again costs a third of a read.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in MALLOPT_SETTINGS.items():
            ctypes.CDLL(None).mallopt(option, value)


def _acquire_server_lock(runtime_directory: RuntimeDirectory) -> IO[bytes]:
    """Acquire the "server" lock, stopping an on-demand server that holds it. Clients reconnect."""
    while not (lock := runtime_directory.acquire_lock("server", fcntl.LOCK_EX | fcntl.LOCK_NB)):
        if server_info := runtime_directory.read_server_info():
            if not server_info["on_demand"]:
                raise FailedPreconditionError(
                    f"process {server_info['pid']} is serving this data folder already"
                )
            with suppress(ProcessLookupError):
                os.kill(server_info["pid"], signal.SIGTERM)
        time.sleep(0.05)
    return lock
