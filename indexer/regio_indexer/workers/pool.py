"""The worker pool interface, and its implementation with local processes."""

import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol, TypeVar

from regio_indexer.errors import BadInputError, IndexerError
from regio_indexer.workers.process import WorkerProcess

TASK_TIMEOUT_SECONDS = 300  # a first task also loads the model, possibly on a slow, loaded machine
IDLE_TIMEOUT_SECONDS = 300  # an idle worker then exits, to free the model's memory
_CLOSED_MESSAGE = "The workers have been shut down."

Result = TypeVar("Result")


class Priority(IntEnum):
    LOW = -1  # the detection stage
    NORMAL = 0
    HIGH = 1  # interactive searches


class WorkerPool(Protocol):
    @property
    def concurrency(self) -> int:
        """The number of tasks that can run concurrently."""

    def submit(
        self, function: Callable[..., Result], *args: Any, priority: Priority = Priority.NORMAL
    ) -> Future[Result]:
        """Run the importable `function` in a worker, before queued tasks of lower `priority`.

        A task that crashes its process twice, or times out, fails with BadInputError and does not
        affect other tasks. The queue is unbounded: the caller must apply backpressure.
        """

    def close(self) -> None:
        """Cancel queued tasks and terminate running ones."""


@dataclass(frozen=True)
class _QueuedTask:
    future: Future[Any]
    call: tuple[Callable[..., Any], tuple[Any, ...]]


class LocalWorkerPool:
    """Up to `concurrency` single-threaded processes, started lazily, one dispatch thread each."""

    def __init__(
        self,
        concurrency: int,
        task_timeout: float = TASK_TIMEOUT_SECONDS,
        idle_timeout: float = IDLE_TIMEOUT_SECONDS,
    ) -> None:
        self.concurrency = concurrency
        self._task_timeout, self._idle_timeout = task_timeout, idle_timeout
        self._condition = threading.Condition()  # guards the attributes below
        self._queues = {
            priority: deque[_QueuedTask]() for priority in sorted(Priority, reverse=True)
        }
        self._pending_count = 0
        self._process_by_thread: dict[threading.Thread, WorkerProcess | None] = {}
        self._closed = False

    def submit(
        self, function: Callable[..., Result], *args: Any, priority: Priority = Priority.NORMAL
    ) -> Future[Result]:
        task = _QueuedTask(Future(), (function, args))
        with self._condition:
            if self._closed:
                raise IndexerError(_CLOSED_MESSAGE)
            self._queues[priority].append(task)
            self._pending_count += 1
            if len(self._process_by_thread) < min(self._pending_count, self.concurrency):
                thread = threading.Thread(target=self._dispatch_tasks, name="worker", daemon=True)
                self._process_by_thread[thread] = None
                thread.start()
            self._condition.notify()
        return task.future

    def close(self) -> None:
        with self._condition:
            self._closed = True
            queued_tasks = [task for queue in self._queues.values() for task in queue]
            process_by_thread = dict(self._process_by_thread)
            for queue in self._queues.values():
                queue.clear()
            self._condition.notify_all()
        for task in queued_tasks:
            task.future.cancel()
            task.future.set_running_or_notify_cancel()
        for thread, process in process_by_thread.items():
            if process:
                process.kill()
            thread.join()

    def _dispatch_tasks(self) -> None:
        while task := self._dequeue_task():
            result = None
            try:
                result, error = pickle.loads(self._run_task(task))
            except Exception as run_error:
                error = run_error
            with self._condition:
                self._pending_count -= 1
            if error is None:
                task.future.set_result(result)
            else:
                task.future.set_exception(error)
            del task, result, error  # do not retain the file's bytes while the thread is idle

    def _dequeue_task(self) -> _QueuedTask | None:
        """Return the next task. On idle timeout or close, stop the process and return None."""
        with self._condition:
            while self._condition.wait_for(
                lambda: any(self._queues.values()) or self._closed, self._idle_timeout
            ) and (queue := next(filter(None, self._queues.values()), None)):
                task = queue.popleft()
                if task.future.set_running_or_notify_cancel():
                    return task
                self._pending_count -= 1
            process = self._process_by_thread.pop(threading.current_thread())
        if process:
            process.close()
        return None

    def _run_task(self, task: _QueuedTask) -> bytes:
        call = pickle.dumps(task.call, pickle.HIGHEST_PROTOCOL)
        for _ in range(2):  # retry once: the first crash may be unrelated to this task
            process = self._ensure_process()
            process.send_task(call)
            if reply := process.receive_result():
                return reply
            exit_status = process.close()
            if self._closed:
                raise IndexerError(_CLOSED_MESSAGE)
            if exit_status == -signal.SIGALRM:
                raise BadInputError(
                    f"analysis hung, and was stopped after {self._task_timeout:g} s"
                )
        cause = signal.strsignal(-exit_status) if exit_status < 0 else f"exit status {exit_status}"
        raise BadInputError(f"analysis crashed its process twice ({cause})")

    def _ensure_process(self) -> WorkerProcess:
        with self._condition:
            if self._closed:
                raise IndexerError(_CLOSED_MESSAGE)
            process = self._process_by_thread[threading.current_thread()]
            if process and process.is_alive:
                return process
            if process:
                process.close()
            process = self._process_by_thread[threading.current_thread()] = WorkerProcess(
                self._task_timeout
            )
            return process
