"""Parse dates in metadata and filenames. Time zones are dropped, which leaves the local time."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

MIN_YEAR = 1826  # the first photograph; an earlier date indicates an unset clock

_YEAR_FIRST_PATTERN = re.compile(
    r"(\d{4})(?:[-:/. ]? ?(\d\d?)(?:[-:/. ]? ?(\d\d?)"
    r"(?:[T :_-]+(\d\d?)[-:. ]? ?(\d\d)(?:[-:. ]? ?(\d\d))?)?)?)?"
)
_FILENAME_DATE_PATTERN = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?P<between>[-_. ]?)(\d\d)(?P=between)(\d\d)"
    r"(?:(?:[-_ T]| at )?(\d\d?)[-_.:h]?(\d\d)[-_.:m]?(\d\d)\d{0,3}(?:\s?([AP])M)?)?(?![^\W_])"
)
_FILENAME_TIMESTAMP_PATTERN = re.compile(r"(?:FB_IMG_|mmexport|wx_camera_)(1\d{9})\d{3}(?!\d)")


def parse_date(text: str) -> datetime | None:
    """Parse `text` in EXIF, XMP or IPTC format, or with a month name.

    A missing month or day defaults to 1. An ambiguous date such as 07/08/2019 returns None.
    """
    text = text.strip()[:100]
    if match := _YEAR_FIRST_PATTERN.match(text):
        year, month, day, *time_fields = (int(group or 0) for group in match.groups())
        timestamp = _make_datetime(year, month or 1, day or 1, *time_fields)
        return None if match[4] and _is_epoch_default(timestamp) else timestamp
    with suppress(ValueError, OverflowError):
        if re.search(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text, re.IGNORECASE):
            return _make_datetime(
                *parser.parse(text, default=datetime.min, ignoretz=True).timetuple()[:6]
            )
    return None


def parse_filename_date(filename: str) -> datetime | None:
    """Parse phone, messenger and screenshot names: IMG-20190714-WA0004, 2019-07-14 12.00.00."""
    if match := _FILENAME_TIMESTAMP_PATTERN.match(filename):
        return from_timestamp(int(match[1]))
    for match in _FILENAME_DATE_PATTERN.finditer(filename):
        year, _, month, day, hour, minute, second, meridiem = match.groups()
        hours = int(hour) % 12 + 12 * (meridiem == "P") if meridiem else int(hour or 0)
        taken = _make_datetime(
            int(year), int(month), int(day), hours, int(minute or 0), int(second or 0)
        )
        if taken and taken.year <= datetime.now().year + 1:  # a later year is not a date
            return taken
    return None


def from_timestamp(seconds: int) -> datetime | None:
    """Convert the Unix time `seconds` to UTC, because the local time zone is unknown."""
    with suppress(ValueError, OverflowError, OSError):
        return (
            _make_datetime(*datetime.fromtimestamp(seconds, UTC).timetuple()[:6])
            if seconds
            else None
        )
    return None


def _is_epoch_default(timestamp: datetime | None) -> bool:
    """Return whether `timestamp` is the Unix or the Mac epoch in some time zone."""
    epochs = datetime(1970, 1, 1), datetime(1904, 1, 1)
    return bool(
        timestamp and any(abs(timestamp - epoch) <= timedelta(hours=14) for epoch in epochs)
    )


def _make_datetime(year: int, month: int, day: int, *time_fields: int) -> datetime | None:
    """Return None for an invalid date. Invalid `time_fields` are replaced by midnight."""
    try:
        timestamp = datetime(year, month, day)
    except ValueError:
        return None
    with suppress(ValueError):
        timestamp = timestamp.replace(
            hour=time_fields[0], minute=time_fields[1], second=time_fields[2]
        )
    return timestamp if year >= MIN_YEAR else None
