"""A deadline that applies to all calls inside a `with` block."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_DEADLINE: ContextVar[float | None] = ContextVar("deadline", default=None)  # time.monotonic()


@contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    """Limit all calls in a `with` block to `seconds` in total; None adds no limit.

    After the deadline, calls raise `UnavailableError` and the server discards their work. It
    applies to the current thread or task. A nested deadline can only shorten the outer one.
    """
    expiries = [_DEADLINE.get(), None if seconds is None else time.monotonic() + seconds]
    token = _DEADLINE.set(min((expiry for expiry in expiries if expiry is not None), default=None))
    try:
        yield
    finally:
        _DEADLINE.reset(token)


def get_remaining_seconds() -> float | None:
    return None if (expiry := _DEADLINE.get()) is None else max(expiry - time.monotonic(), 0)


def sleep_within_deadline(seconds: float) -> None:
    """Sleep for `seconds`, or until the deadline if that is sooner."""
    time.sleep(
        seconds if (remaining := get_remaining_seconds()) is None else min(seconds, remaining)
    )
