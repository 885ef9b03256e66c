"""Add missing default classes to a collection, for example after an upgrade."""

from collections.abc import Sequence

from regio_indexer.classify.defaults import DefaultClass
from regio_indexer.label.class_names import casefold_class_name
from regio_indexer.store.collection import load_vocabulary
from regio_server.edit import classes
from regio_server.errors import InvalidArgumentError
from regio_sql.session import Session


def add_default_classes(session: Session, defaults: Sequence[DefaultClass]) -> None:
    """Add `defaults` to the collection. An existing class keeps its parent and its prompts."""
    if not defaults:
        raise InvalidArgumentError("this profile has no default classes; train it instead")
    vocabulary, default_names = (
        load_vocabulary(session),
        {casefold_class_name(default.name) for default in defaults},
    )
    for default in defaults:
        if old := vocabulary.find_by_name(default.name):
            # Prompts that are not synonyms: "woman" is a prompt of "person", but is narrower.
            narrower = default_names | set(default.looks_for) - set(default.synonyms)
            if obsolete := [word for word in old.synonyms if casefold_class_name(word) in narrower]:
                classes.unset_class_fields(session, old.name, obsolete, clear_parent=False)

    current, definitions = load_vocabulary(session), []
    for default in defaults:
        if current.resolve_class(default.name) and not current.find_by_name(default.name):
            continue  # a user has merged it into another class
        old = vocabulary.find_by_name(default.name)
        kept_prompts = (
            [word for word in old.prompts if casefold_class_name(word) not in default_names]
            if old
            else []
        )
        definitions.append(
            classes.ClassDefinition(
                default.name,
                [word for word in default.synonyms if not current.resolve_class(word)],
                None if old else default.parent,
                list(dict.fromkeys([*default.looks_for, *kept_prompts])),
            )
        )
    classes.add_classes(session, definitions)
