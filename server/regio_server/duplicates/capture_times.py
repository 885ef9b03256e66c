"""Distinguish separate exposures by their recorded capture times."""

from dataclasses import dataclass
from datetime import datetime, timedelta

TIME_ZONE_STEP = timedelta(minutes=15)
MAX_TIME_ZONE_SHIFT = timedelta(hours=26)  # from UTC-12 to UTC+14


@dataclass(frozen=True)
class Capture:
    pixel_hash: bytes
    pixel_count: int
    camera: str | None
    taken: datetime | None
    subsecond: float | None
    is_metadata_current: bool  # if false, the file may have a `subsecond` that is not stored


def are_different_times(first: datetime | None, second: datetime | None) -> bool:
    """Return whether both times are known and differ by more than a time zone change explains."""
    if not (first and second):
        return False
    return abs(first - second) > MAX_TIME_ZONE_SHIFT or bool((first - second) % TIME_ZONE_STEP)


def are_separate_captures(first: Capture, second: Capture) -> bool:
    if not (first.camera and second.camera and first.taken and second.taken):
        return False
    has_subseconds = first.subsecond is not None and second.subsecond is not None
    if has_subseconds and first.subsecond != second.subsecond:
        return True
    if first.pixel_hash == second.pixel_hash:
        return False  # the time of an identical image may have been corrected
    if are_different_times(first.taken, second.taken):
        return True
    # Burst frames have equal pixel counts and differ only in `subsecond`. If that may be missing
    # from the stored metadata, assume separate captures.
    is_current = first.is_metadata_current and second.is_metadata_current
    return first.pixel_count == second.pixel_count and not is_current
