"""Full-text search over keywords, titles, captions and file names.

Metadata is not evidence of image content, so a text match has no score, only the matched fields.
"""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from regio_indexer.metadata.normalisation import (
    build_substring_patterns,
    normalise_filename,
    normalise_keyword,
    normalise_text,
    remove_substring_terms,
)
from regio_sql.session import Session

NEGATIONS = {"no", "not", "nor", "without"}


@dataclass(frozen=True)
class TextMatch:
    image_id: int
    is_whole: bool  # the query text equals one of the keywords or the file name
    fields: list[str]  # subset of keyword, title, caption and name


def find_text_matches(
    session: Session,
    text: str,
    filter_parameters: dict[str, Any],
    excluded: Set[int],
    limit: int,
    image_ids: list[int] | None = None,
) -> list[TextMatch]:
    """Return up to `limit` photos whose metadata contains every word of `text`.

    Ignores case, accents and English inflection. Orders by `is_whole`, then rating, then recency.
    """
    text = text.strip().strip('"')
    # Negations are stop words, so "beach with no people" would match "people on a beach".
    word_text = "" if NEGATIONS.intersection(normalise_text(text).split()) else text
    return session.fetch_objects(
        TextMatch,
        "select_text_matches",
        words=normalise_text(word_text),
        whole_words=normalise_text(remove_substring_terms(word_text)),
        patterns=build_substring_patterns(text),
        only=image_ids,
        keyword=normalise_keyword(text),
        name=normalise_filename(text) or None,
        excluded=list(excluded),
        count=limit,
        **filter_parameters,
    )
