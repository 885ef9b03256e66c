"""The photo metadata model, and the merging of metadata from several sources."""

import json
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime, time
from typing import Any

MAX_TEXT_LENGTH = 2000  # characters, as in IPTC's caption
MAX_KEYWORD_LENGTH = 200
MAX_KEYWORD_COUNT = 500


@dataclass(frozen=True)
class PhotoMetadata:
    """None means unspecified. An empty string or tuple is a value, and overrides other sources."""

    orientation: int = 0  # EXIF orientation, 1 to 8; not valid after `merge_metadata`
    taken: datetime | None = None  # local time, if the source provides it
    taken_source: str | None = None
    camera: str | None = None
    title: str | None = None
    caption: str | None = None
    keywords: tuple[str, ...] | None = None
    rating: int | None = None  # stars; 0 is unrated and -1 rejected
    subsecond: float | None = None  # EXIF SubSecTimeOriginal, in seconds

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=datetime.isoformat)

    @classmethod
    def from_json(cls, text: str) -> "PhotoMetadata":
        metadata = cls(**(values := json.loads(text)))
        taken = values["taken"] and datetime.fromisoformat(values["taken"])
        return replace(
            metadata, taken=taken, keywords=metadata.keywords and tuple(metadata.keywords)
        )


def make_date_metadata(taken: datetime | None, source: str) -> PhotoMetadata:
    return PhotoMetadata(taken=taken, taken_source=source if taken else None)


def merge_metadata(*sources: PhotoMetadata) -> PhotoMetadata:
    """Take each field from the first of `sources` in which it is not None.

    A date without a time is replaced by another source's time on the same day.
    """
    values: dict[str, Any] = {
        field.name: next(
            (value for source in sources if (value := getattr(source, field.name)) is not None),
            None,
        )
        for field in fields(PhotoMetadata)
    }
    if (taken := values["taken"]) and taken.time() == time():
        for source in sources:
            if source.taken and source.taken.date() == taken.date() and source.taken != taken:
                return replace(
                    PhotoMetadata(**values), taken=source.taken, taken_source=source.taken_source
                )
    return PhotoMetadata(**values)


def clean_text(text: str, max_length: int = MAX_TEXT_LENGTH) -> str:
    """Return `text` on one line in NFC, without control characters or surrogates."""
    characters = (
        " " if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in text[: 2 * max_length]
    )
    return unicodedata.normalize("NFC", " ".join("".join(characters).split()))[:max_length]


def clean_keywords(keywords: Iterable[str]) -> tuple[str, ...]:
    """Clean and deduplicate `keywords` case-insensitively, keeping the first spelling."""
    spellings: dict[str, str] = {}
    for keyword in filter(None, (clean_text(text, MAX_KEYWORD_LENGTH) for text in keywords)):
        spellings.setdefault(keyword.casefold(), keyword)
    return tuple(spellings.values())[:MAX_KEYWORD_COUNT]


def parse_rating(value: object) -> int | None:
    try:
        rating = round(float(str(value)))
    except (ValueError, OverflowError):
        return None
    return rating if -1 <= rating <= 5 else None
