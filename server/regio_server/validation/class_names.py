"""Validation and lookup of user-supplied class names."""

import difflib
import unicodedata
from collections.abc import Sequence

from regio_indexer.label.class_names import casefold_class_name, clean_class_name
from regio_indexer.label.vocabulary import ClassRow, Vocabulary
from regio_server.errors import InvalidArgumentError, ResourceNotFoundError

MAX_NAME_LENGTH = 100
MAX_CLASSES = 2000


def validate_class_name(name: str) -> str:
    name = clean_class_name(name)
    if (
        not casefold_class_name(name)
        or len(name) > MAX_NAME_LENGTH
        or "Cc" in map(unicodedata.category, name)
    ):
        raise InvalidArgumentError(
            f"{name[:MAX_NAME_LENGTH]!r} is no class name; "
            f"it needs 1 to {MAX_NAME_LENGTH} printable characters"
        )
    return name


def validate_class_names(names: Sequence[str]) -> list[str]:
    if len(names) > MAX_CLASSES:
        raise InvalidArgumentError(
            f"a collection holds up to {MAX_CLASSES} classes, not {len(names)}"
        )
    seen = set()
    for name in map(validate_class_name, names):
        if casefold_class_name(name) in seen:
            raise InvalidArgumentError(f"the class list has {name!r} twice")
        seen.add(casefold_class_name(name))
    return list(map(clean_class_name, names))


def require_class(vocabulary: Vocabulary, name: str) -> ClassRow:
    if class_row := vocabulary.resolve_class(name):
        return class_row
    raise make_unknown_class_error(vocabulary, name)


def make_unknown_class_error(vocabulary: Vocabulary, name: str) -> ResourceNotFoundError:
    name = name[:MAX_NAME_LENGTH]
    similar = difflib.get_close_matches(
        casefold_class_name(name), list(vocabulary.name_by_id.values()), 1, 0.75
    )
    hint = f"did you mean {similar[0]!r}?" if similar else "`regio classes list` shows them"
    return ResourceNotFoundError(f"the collection has no class {name!r}; {hint}")
