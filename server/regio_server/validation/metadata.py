"""Validation of user-supplied JSON metadata, which is stored with a photo and used in filters."""

import json
import re
from typing import Any, NoReturn

from regio_server.errors import InvalidArgumentError

MAX_BYTES = 64 * 2**10  # of compact JSON in UTF-8
MAX_TEXT_LENGTH = 64 * MAX_BYTES  # before parsing, with room for escapes and indentation
MAX_DEPTH = 32

_QUERY_OPERATOR_PATTERN = re.compile(
    r"\$(eq|neq?|[lg]te?|n?in|n?or|and|not|exists|between|regex|i?like|(not_)?contains|all|size"
    r"|elemMatch)"
)
CONTAINMENT_HINT = (
    "tests only containment: it selects photos whose metadata has exactly the given values, as in "
    '{"price": 60}. For comparisons, query the column regio.images.metadata in SQL'
)


def validate_metadata(text: str) -> str:
    """Return `text` as compact JSON.

    Reject what PostgreSQL would reject, so that one invalid file cannot fail a whole batch.
    """
    too_large = InvalidArgumentError(f"the metadata is past the limit of {MAX_BYTES // 2**10} KiB")
    if len(text) > MAX_TEXT_LENGTH:
        raise too_large
    try:
        value = json.loads(text, parse_constant=_reject_constant)
        _validate_value(value, MAX_DEPTH)
        compact = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(
            f"the metadata is not JSON that can be stored: {error}"
        ) from error
    if len(compact.encode()) > MAX_BYTES:
        raise too_large
    if not isinstance(value, dict):
        raise InvalidArgumentError('the metadata must be a JSON object, such as {"album": "Rome"}')
    return compact


def validate_metadata_filter(text: str) -> str:
    """Also reject the operators of document databases, which would silently match nothing."""
    compact = validate_metadata(text)
    json.loads(compact, object_hook=_reject_operators)
    return compact


def _reject_operators(value: dict[str, Any]) -> None:
    if operator := next(filter(_QUERY_OPERATOR_PATTERN.fullmatch, value), None):
        raise InvalidArgumentError(
            f"the metadata filter has no operator {operator}. It {CONTAINMENT_HINT}"
        )


def _reject_constant(constant: str) -> NoReturn:
    raise ValueError(f"it holds {constant}")


def _validate_value(value: Any, remaining_depth: int) -> None:
    if remaining_depth < 0:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, str) and b"\0" in value.encode():  # a lone surrogate fails to encode
        raise ValueError("it holds a NUL character")
    if isinstance(value, dict | list):
        for child in [*value, *value.values()] if isinstance(value, dict) else value:
            _validate_value(child, remaining_depth - 1)
