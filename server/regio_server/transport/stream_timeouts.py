"""Timeouts for calls that wait for their client, because each such wait blocks a thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

LONG_TIMEOUT_SECONDS = 120  # for a client to send or read one message
SHORT_TIMEOUT_SECONDS = 2
MAX_LONG_WAITS = 16  # concurrent; further waits get SHORT_TIMEOUT_SECONDS
POLL_INTERVAL_SECONDS = 0.25

Item = TypeVar("Item")
CancelCallback = Callable[[], object]


class StreamTimeouts:
    """Tracks the waits of one listener's calls, and cancels those that exceed their timeout."""

    def __init__(self, max_long_waits: int) -> None:
        self._max_long_waits = max_long_waits
        self._waits: dict[object, tuple[float, CancelCallback]] = {}  # oldest first
        self._closed = threading.Event()
        threading.Thread(target=self._cancel_expired_waits, name="patience", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def wrap_requests(self, requests: Iterator[Item], cancel: CancelCallback) -> Iterator[Item]:
        while True:
            with self._track_wait(cancel):
                request = next(requests, None)
            if request is None:
                return
            yield request

    def wrap_responses(self, responses: Iterator[Item], cancel: CancelCallback) -> Iterator[Item]:
        for response in responses:
            with self._track_wait(cancel):
                yield response

    @contextmanager
    def _track_wait(self, cancel: CancelCallback) -> Iterator[None]:
        self._waits[key := object()] = time.monotonic(), cancel
        try:
            yield
        finally:
            del self._waits[key]

    def _cancel_expired_waits(self) -> None:
        while not self._closed.wait(POLL_INTERVAL_SECONDS):
            for index, (start_time, cancel) in enumerate(self._waits.copy().values()):
                timeout = (
                    LONG_TIMEOUT_SECONDS if index < self._max_long_waits else SHORT_TIMEOUT_SECONDS
                )
                if time.monotonic() > start_time + timeout:
                    cancel()
