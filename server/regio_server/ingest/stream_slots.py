"""Limit on concurrent ingest streams. At the limit, a new stream evicts an idle one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from regio_server.context.request_context import POLL_INTERVAL_SECONDS
from regio_server.errors import ResourceExhaustedError, ServiceUnavailableError

MAX_STREAMS = 8
IDLE_TIMEOUT_SECONDS = 5.0

_active_slots: set["StreamSlot"] = set()
_lock = threading.Lock()


class StreamSlot:
    def __init__(self) -> None:
        self.idle_since: float | None = time.monotonic()

    def mark_busy(self) -> None:
        self.check_not_evicted()
        self.idle_since = None

    def mark_idle(self) -> None:
        """Mark the stream as waiting for its client to send a whole file or to read a result."""
        self.check_not_evicted()
        self.idle_since = self.idle_since or time.monotonic()

    def check_not_evicted(self) -> None:
        if self not in _active_slots:
            raise ServiceUnavailableError(
                f"the ingest stream was evicted: idle for over {IDLE_TIMEOUT_SECONDS:g} s at the "
                f"limit of {MAX_STREAMS} streams; send the rest again"
            )


@contextmanager
def acquire_slot() -> Iterator[StreamSlot]:
    deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS + 2 * POLL_INTERVAL_SECONDS
    while not (stream_slot := _try_acquire_slot()):
        if time.monotonic() > deadline:
            raise ResourceExhaustedError(
                f"{MAX_STREAMS} ingestion streams are active; try again later"
            )
        time.sleep(POLL_INTERVAL_SECONDS)
    try:
        yield stream_slot
    finally:
        with _lock:
            _active_slots.discard(stream_slot)


def _try_acquire_slot() -> StreamSlot | None:
    with _lock:
        if len(_active_slots) >= MAX_STREAMS:
            now = time.monotonic()
            longest_idle = min(_active_slots, key=lambda stream_slot: stream_slot.idle_since or now)
            if now - (longest_idle.idle_since or now) < IDLE_TIMEOUT_SECONDS:
                return None
            _active_slots.remove(longest_idle)
        _active_slots.add(stream_slot := StreamSlot())
        return stream_slot
