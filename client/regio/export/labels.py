"""The input of every export format: photos with their labels, and class ids."""

from collections.abc import Sequence
from unicodedata import normalize

from regio.classes import Class
from regio.errors import NotFoundError
from regio.results import ExportLabel, Image

LabelledImage = tuple[Image, list[ExportLabel]]


def select_class_ids(classes: Sequence[Class], selected_names: Sequence[str]) -> dict[str, int]:
    """Map class names to ids: `selected_names` with descendants, in order; else all, by id."""
    by_id = sorted(classes, key=lambda class_: class_.id)
    selected = (
        [class_ for name in selected_names for class_ in _find_class_subtree(name, by_id)]
        if selected_names
        else by_id
    )
    return {class_.name: class_.id for class_ in selected}


def _find_class_subtree(class_name: str, classes: Sequence[Class]) -> list[Class]:
    """Return the class with `class_name` as its name or a synonym, and its descendants."""
    named = [
        class_
        for class_ in classes
        if _normalise_class_name(class_.name) == _normalise_class_name(class_name)
    ]
    subtree = named or [
        class_
        for class_ in classes
        if _normalise_class_name(class_name) in map(_normalise_class_name, class_.synonyms)
    ]
    names = {_normalise_class_name(class_name)}
    while True:
        names.update(
            _normalise_class_name(name)
            for class_ in subtree
            for name in (class_.name, *class_.synonyms)
        )
        children = [
            c
            for c in classes
            if _normalise_class_name(c.parent or "") in names and c not in subtree
        ]
        if not children:
            break
        subtree += children
    if not subtree:
        raise NotFoundError(
            f"the collection has no class {class_name!r}; `regio classes list` shows them"
        )
    return subtree


def _normalise_class_name(name: str) -> str:
    return " ".join(normalize("NFC", name).lower().split())
