"""Convert photo filters to the parameters of the SQL query `passes_filter`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from regio_indexer.label.vocabulary import Vocabulary
from regio_indexer.metadata.normalisation import normalise_keyword
from regio_indexer.store.labels import format_class_ids
from regio_server.errors import InvalidArgumentError
from regio_server.images.directories import find_directories, resolve_key_prefixes
from regio_server.validation.class_names import make_unknown_class_error
from regio_server.validation.metadata import validate_metadata_filter
from regio_sql.session import Session

MAX_LABELS = 20


@dataclass(frozen=True)
class ImageFilter:
    labels: Sequence[str] = ()
    directory: str = ""
    taken_from: str = ""
    taken_to: str = ""
    metadata: str = ""
    keywords: Sequence[str] = ()
    min_rating: int = 0
    directory_name: str = ""


def build_filter_parameters(
    session: Session, vocabulary: Vocabulary, image_filter: ImageFilter
) -> dict[str, Any]:
    """Validate `image_filter` and return its query parameters, with None for unset conditions."""
    if len(image_filter.labels) > MAX_LABELS:
        raise InvalidArgumentError(f"a filter may name up to {MAX_LABELS} labels")
    for label in image_filter.labels:
        if not vocabulary.collect_subtree_ids(label):
            raise make_unknown_class_error(vocabulary, label)
    if len(image_filter.keywords) > MAX_LABELS:
        raise InvalidArgumentError(f"a filter may name up to {MAX_LABELS} keywords")
    if image_filter.min_rating > 5:
        raise InvalidArgumentError(f"a rating is from 1 to 5 stars, not {image_filter.min_rating}")
    prefixes = _resolve_directory_filter(session, image_filter)
    return {
        "labels": [
            format_class_ids(vocabulary.collect_subtree_ids(label)) for label in image_filter.labels
        ]
        or None,
        "folders": prefixes,
        "lowest": min(prefixes) if prefixes else None,
        # Exclusive upper bound: "0" is the character after "/".
        "highest": max(prefix[:-1] + "0" for prefix in prefixes) if prefixes else None,
        "taken_from": parse_period(image_filter.taken_from)[0] if image_filter.taken_from else None,
        "taken_before": parse_period(image_filter.taken_to)[1] if image_filter.taken_to else None,
        "metadata": validate_metadata_filter(image_filter.metadata)
        if image_filter.metadata
        else None,
        "keywords": [normalise_keyword(keyword) for keyword in image_filter.keywords] or None,
        "min_rating": image_filter.min_rating or None,
    }


def count_undated_images(session: Session, filter_parameters: dict[str, Any]) -> int:
    """Count the photos that the filter excludes only because they have no date."""
    if not (filter_parameters["taken_from"] or filter_parameters["taken_before"]):
        return 0
    return int(
        session.fetch_value(
            "count_undated_images", **filter_parameters | {"taken_from": None, "taken_before": None}
        )
    )


def parse_period(text: str) -> tuple[datetime, datetime]:
    """Parse `text` as a year, month, day or time, and return its start and its exclusive end."""
    text = text.strip()
    try:
        if re.fullmatch(r"\d{4}", text):
            return datetime(int(text), 1, 1), datetime(int(text) + 1, 1, 1)
        if re.fullmatch(r"\d{4}-\d\d", text):
            start = datetime.fromisoformat(f"{text}-01")
            return start, (start + timedelta(days=31)).replace(day=1)
        start = datetime.fromisoformat(text).replace(tzinfo=None)  # cameras keep local time
        if len(text) <= len("2024-07-31"):
            return start, start + timedelta(days=1)
        return start, start + timedelta(seconds=60 if text.count(":") == 1 else 1)
    except (ValueError, OverflowError):
        raise InvalidArgumentError(
            f"{text[:50]!r} is no date; write 2024, 2024-07, 2024-07-31 or 2024-07-31T18:00"
        ) from None


def _resolve_directory_filter(session: Session, image_filter: ImageFilter) -> list[str] | None:
    if image_filter.directory and image_filter.directory_name:
        raise InvalidArgumentError("give one of folder and folder_name")
    if image_filter.directory_name:
        return find_directories(session, image_filter.directory_name)
    return resolve_key_prefixes(session, image_filter.directory) if image_filter.directory else None
