"""Analysis on a Dask cluster, whose machines have the same version of Regio installed."""

import math
import os
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

from cachetools.func import ttl_cache

from regio_indexer.errors import ClusterError, IndexerError
from regio_indexer.workers.pool import LocalWorkerPool, Priority, Result

CONNECT_TIMEOUT_SECONDS = 10
# Calls per Dask task. Dask's overhead per task equals the `classic` profile's time per photo.
MAX_BATCH_SIZE = 8
IN_FLIGHT_BATCHES_PER_THREAD = 2  # per cluster thread: one running, and one in transfer
_LOCAL_POOL_LOCK = threading.Lock()

_FunctionCall = tuple[Callable[..., Any], tuple[Any, ...]]
_CallResult = tuple[Any, BaseException | None]


class DaskWorkerPool:
    """Queues calls locally while the cluster is saturated, and submits them in batches."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise IndexerError(
                "A scheduler needs Dask, which is not installed. Install regio[dask]."
            ) from error
        warnings.filterwarnings("ignore", "Sending large graph")  # issued for any photo over 10 MB
        self._address = address
        self._create_client = partial(
            Client, address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
        )
        self._client: Any = None
        self._connect_lock = threading.Lock()
        self._get_thread_count = ttl_cache(ttl=1)(self._count_threads)  # the cluster may resize
        with self._ensure_connection():
            pass
        self._condition = threading.Condition()  # guards the attributes below
        self._queues = {
            priority: deque[tuple[Future[Any], _FunctionCall]]() for priority in Priority
        }
        # Dask drops a task once nothing refers to its future.
        self._in_flight: dict[Any, Sequence[Future[Any]]] = {}
        self._closed = False
        threading.Thread(target=self._dispatch_batches, name="dask", daemon=True).start()

    @property
    def concurrency(self) -> int:
        return MAX_BATCH_SIZE * self._get_thread_count()

    def submit(
        self, function: Callable[..., Result], *args: Any, priority: Priority = Priority.NORMAL
    ) -> Future[Result]:
        future: Future[Result] = Future()
        future.add_done_callback(_notify_if_cancelled)
        with self._condition:
            if self._closed:
                raise IndexerError("The workers have been shut down.")
            self._queues[priority].append((future, (function, args)))
            self._condition.notify()
        return future

    def close(self) -> None:
        with self._condition:
            self._closed = True
            unfinished = [future for queue in self._queues.values() for future, _ in queue]
            unfinished += [future for batch in self._in_flight.values() for future in batch]
            self._condition.notify()
        for future in unfinished:
            future.cancel()
        self._client.close()

    @contextmanager
    def _ensure_connection(self) -> Iterator[None]:
        try:
            with self._connect_lock:
                # A client closes permanently after a prolonged scheduler outage.
                if not self._client or self._client.status == "closed":
                    self._client = self._create_client()
            yield
        except Exception as error:  # Dask's errors share no base class
            raise ClusterError(
                f"Cannot reach the Dask scheduler at {self._address}: {error}. "
                "Start one with `dask scheduler`, or check the address."
            ) from error

    def _count_threads(self) -> int:
        with self._ensure_connection():
            return max(1, sum(self._client.nthreads().values()))

    def _dispatch_batches(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._closed or any(self._queues.values()))
                if self._closed:
                    return
            try:
                self._send_next_batch(IN_FLIGHT_BATCHES_PER_THREAD * self._get_thread_count())
            except ClusterError as error:
                with self._condition:
                    futures = [future for queue in self._queues.values() for future, _ in queue]
                    for queue in self._queues.values():
                        queue.clear()
                _fail_futures(futures, error)

    def _send_next_batch(self, max_in_flight: int) -> None:
        """Submit one batch. Its size scales with the queue, so a few photos use all machines."""
        with self._condition:
            if not self._condition.wait_for(
                lambda: len(self._in_flight) < max_in_flight, timeout=1
            ):
                return
            priority = max(level for level, queue in self._queues.items() if queue)
            queue = self._queues[priority]
            dequeued = [
                queue.popleft()
                for _ in range(min(math.ceil(len(queue) / max_in_flight), MAX_BATCH_SIZE))
            ]
        if not (pending := {future: call for future, call in dequeued if not future.done()}):
            return
        futures, calls, key = (
            list(pending),
            _OpaqueCalls(list(pending.values())),
            f"regio-{uuid.uuid4()}",
        )
        try:
            with self._ensure_connection():
                dask_future = self._client.submit(
                    _run_in_subprocess, calls, key=key, priority=int(priority)
                )
        except ClusterError as error:
            _fail_futures(futures, error)
            raise
        with self._condition:
            self._in_flight[dask_future] = futures
        for future in futures:
            future.add_done_callback(lambda _: self._release_batch(dask_future))
        dask_future.add_done_callback(lambda completed: _resolve_futures(futures, completed))

    def _release_batch(self, dask_future: Any) -> None:
        """Release `dask_future` if all calls in its batch are finished or cancelled."""
        with self._condition:
            if dask_future not in self._in_flight or not all(
                future.done() for future in self._in_flight[dask_future]
            ):
                return
            del self._in_flight[dask_future]
            self._condition.notify()
        dask_future.release()


class _OpaqueCalls:
    """Hides the arguments from Dask, which would traverse them in search of nested tasks."""

    def __init__(self, calls: Sequence[_FunctionCall]) -> None:
        self.calls = calls


def _notify_if_cancelled(future: Future[Any]) -> None:
    if future.cancelled():
        future.set_running_or_notify_cancel()


def _resolve_futures(futures: Sequence[Future[Any]], dask_future: Any) -> None:
    try:
        results = dask_future.result()
    except Exception as dask_error:
        results = [(None, ClusterError(f"The Dask cluster lost a task: {dask_error!r}"))] * len(
            futures
        )
    for future, (result, error) in zip(futures, results, strict=True):
        with suppress(InvalidStateError):  # cancelled concurrently
            future.set_exception(error) if error else future.set_result(result)


def _fail_futures(futures: Sequence[Future[Any]], error: Exception) -> None:
    for future in futures:
        with suppress(InvalidStateError):
            future.set_exception(error)


def _run_in_subprocess(batch: _OpaqueCalls) -> list[_CallResult]:
    """Run each call in a subprocess of the Dask worker, so a crash or hang fails only that call.

    Exceptions are returned, because Dask would log a raised one as a cluster error.
    """
    with _LOCAL_POOL_LOCK:
        pool = _get_local_pool()
    results: list[_CallResult] = []
    for function, args in batch.calls:
        future = pool.submit(function, *args)
        error = future.exception()
        results.append((None, error) if error else (future.result(), None))
    return results


@cache
def _get_local_pool() -> LocalWorkerPool:
    return LocalWorkerPool(os.cpu_count() or 1)
