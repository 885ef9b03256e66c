"""Adding, removing, renaming and merging classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from regio_indexer.label.class_names import casefold_class_name
from regio_indexer.label.vocabulary import ClassRow, Vocabulary
from regio_indexer.store.collection import load_vocabulary
from regio_server.edit.rules import set_rules
from regio_server.errors import FailedPreconditionError, InvalidArgumentError, ResourceNotFoundError
from regio_server.validation.class_names import (
    MAX_CLASSES,
    MAX_NAME_LENGTH,
    make_unknown_class_error,
    validate_class_name,
)
from regio_sql.session import Session

MAX_SYNONYMS = 20
MAX_PROMPTS = 30  # per class, in `looks_for`; views.sql has the same limit


@dataclass(frozen=True)
class ClassDefinition:
    name: str
    synonyms: Sequence[str] = ()
    parent: str | None = None
    looks_for: Sequence[str] | None = None
    prior: float | None = None


def add_classes(session: Session, classes: Iterable[ClassDefinition]) -> None:
    """Add `classes`. An existing class gains the synonyms and takes the other fields given."""
    vocabulary, merged = load_vocabulary(session), dict[str, ClassDefinition]()
    for definition in classes:
        name = validate_class_name(definition.name)
        existing = (
            merged.get(casefold_class_name(name))
            or vocabulary.find_by_name(name)
            or ClassDefinition(name)
        )
        synonyms = _validate_synonyms(name, [*existing.synonyms, *definition.synonyms])
        new_synonyms = synonyms[len(existing.synonyms) :]
        merged[casefold_class_name(name)] = ClassDefinition(
            existing.name,
            synonyms,
            validate_class_name(definition.parent) if definition.parent else existing.parent,
            _validate_prompts(
                name,
                definition.looks_for
                or (existing.looks_for and [*existing.looks_for, *new_synonyms]),
            ),
            existing.prior if definition.prior is None else definition.prior,
        )
    new_rows = []
    for definition in merged.values():
        if old := vocabulary.find_by_name(definition.name):
            _update_class(session, old, definition)
            session.run("set_prior", class_id=old.class_id, prior=definition.prior)
        else:
            new_rows.append(vars(definition))
    if len(vocabulary.classes) + len(new_rows) > MAX_CLASSES:
        raise InvalidArgumentError(f"a collection holds up to {MAX_CLASSES} classes")
    session.run_many("add_class", new_rows)
    _reject_parent_cycles(session, [definition.name for definition in merged.values()])
    _reject_shared_synonyms(session, merged.values())


def unset_class_fields(
    session: Session, name: str, synonyms: Sequence[str], clear_parent: bool, prior: bool = False
) -> None:
    old = _require_class_by_name(load_vocabulary(session), name)
    if not (synonyms or clear_parent or prior):
        raise InvalidArgumentError(
            f"name what to unset on {old.name!r}: synonyms, its parent or its prior"
        )
    excluded = set(map(casefold_class_name, synonyms))
    if unknown := excluded - set(map(casefold_class_name, old.synonyms)):
        raise ResourceNotFoundError(
            f"{old.name!r} has no synonym {min(unknown)[:MAX_NAME_LENGTH]!r}"
        )
    kept_synonyms = [word for word in old.synonyms if casefold_class_name(word) not in excluded]
    prompts = [word for word in old.prompts if casefold_class_name(word) not in excluded]
    _update_class(
        session,
        old,
        ClassDefinition(old.name, kept_synonyms, None if clear_parent else old.parent, prompts),
    )
    if prior:
        session.run("set_prior", class_id=old.class_id, prior=None)


def remove_class(
    session: Session, name: str, force: bool, max_correction_id: int | None, editor: str
) -> None:
    removed = _require_class_by_name(load_vocabulary(session), name)
    if max_correction_id is not None and session.fetch_value(
        "count_corrections_after", class_id=removed.class_id, id=max_correction_id
    ):
        raise FailedPreconditionError(
            f"{removed.name!r} has corrections that were made after the preview, so it was not "
            "removed; preview the removal again"
        )
    (edits,) = session.fetch_rows(
        "count_manual_edits", name=removed.name, class_id=removed.class_id
    )
    if any(edits) and not force:
        raise FailedPreconditionError(
            f"{removed.name!r} has {edits.rules} manual rules and {edits.corrections} corrections, "
            "which would be deleted; merge it into another class, or use --force"
        )
    _delete_class(session, removed, editor)


def rename_class(session: Session, name: str, new_name: str, editor: str) -> None:
    vocabulary, new_name = load_vocabulary(session), validate_class_name(new_name)
    old = _require_class_by_name(vocabulary, name)
    if vocabulary.find_by_name(new_name) not in (None, old):
        raise InvalidArgumentError(f"there is already a class {new_name!r}; merge the two instead")
    session.run("set_edit_origin", origin="carried", editor=editor)
    parent = None if _has_parent(old, new_name) else old.parent
    _update_class(session, old, ClassDefinition(new_name, old.synonyms, parent, old.prompts))
    session.run("replace_parent", old=old.name, new=new_name)
    _reject_parent_cycles(session, [new_name])


def merge_class(session: Session, name: str, target_name: str, editor: str) -> None:
    """Merge class `name` into class `target_name`.

    If both have a rule with a third class, the target's rule is kept, unless only the source's
    rule is manual.
    """
    vocabulary = load_vocabulary(session)
    source, target = (
        _require_class_by_name(vocabulary, name),
        _require_class_by_name(vocabulary, target_name),
    )
    if source is target:
        raise InvalidArgumentError(f"{source.name!r} cannot be merged into itself")
    target_rules = _load_class_rules(session, target)
    for other_name, rule in _load_class_rules(session, source).items():
        takes_precedence = (
            other_name not in target_rules
            or rule.origin == "manual" != target_rules[other_name].origin
        )
        if other_name != target.name and takes_precedence:
            set_rules(session, {(target.name, other_name): rule.consistency}, rule.origin, editor)
    session.run("replace_class_id", old=source.class_id, new=target.class_id)
    model, object_model = target.model or source.model, target.object_model or source.object_model
    session.run("set_models", class_id=target.class_id, model=model, object_model=object_model)
    _delete_class(session, source, editor)
    synonyms = [*target.synonyms, source.name, *source.synonyms][:MAX_SYNONYMS]
    parent = source.parent if _has_parent(target, source.name) else target.parent
    prompts = _validate_prompts(target.name, [*target.prompts, *source.prompts][:MAX_PROMPTS])
    _update_class(session, target, ClassDefinition(target.name, synonyms, parent, prompts))
    session.run("replace_parent", old=source.name, new=target.name)
    _reject_parent_cycles(session, [target.name])


def _require_class_by_name(vocabulary: Vocabulary, name: str) -> ClassRow:
    """Return the class `name`. Ignore synonyms: removing `puppy` must not remove `dog`."""
    if class_row := vocabulary.find_by_name(name):
        return class_row
    raise make_unknown_class_error(vocabulary, name)


def _has_parent(class_row: ClassRow, parent_name: str) -> bool:
    return casefold_class_name(class_row.parent or "") == casefold_class_name(parent_name)


def _reject_parent_cycles(session: Session, names: Iterable[str]) -> None:
    """Raise, which rolls back the edit, if a class in `names` is now its own ancestor."""
    vocabulary = load_vocabulary(session)
    for name in names:
        class_row = _require_class_by_name(vocabulary, name)
        parent = vocabulary.resolve_class(class_row.parent or "")
        if parent and parent.class_id in vocabulary.collect_subtree_ids(class_row.name):
            raise InvalidArgumentError(
                f"{parent.name!r} cannot be the parent of {class_row.name!r}, as it lies under it"
            )


def _reject_shared_synonyms(session: Session, edited: Iterable[ClassDefinition]) -> None:
    """Raise if a synonym of an `edited` class has two classes, making searches ambiguous."""
    words, owners = (
        {casefold_class_name(word) for definition in edited for word in definition.synonyms},
        dict[str, str](),
    )
    for row in load_vocabulary(session).classes:
        for word in words.intersection(map(casefold_class_name, row.synonyms)):
            if owners.setdefault(word, row.name) != row.name:
                raise InvalidArgumentError(
                    f"{word!r} cannot be a synonym of both {owners[word]!r} and {row.name!r}; "
                    "unset it on one, or make it the parent of both"
                )


def _validate_synonyms(name: str, synonyms: Sequence[str]) -> list[str]:
    distinct = {
        casefold_class_name(word): validate_class_name(word)
        for word in synonyms
        if casefold_class_name(word) != casefold_class_name(name)
    }
    if len(distinct) > MAX_SYNONYMS:
        raise InvalidArgumentError(f"{name!r} may have up to {MAX_SYNONYMS} synonyms")
    return list(distinct.values())


def _validate_prompts(name: str, prompts: Sequence[str] | None) -> list[str] | None:
    distinct = {casefold_class_name(word): validate_class_name(word) for word in prompts or ()}
    if len(distinct) > MAX_PROMPTS:
        raise InvalidArgumentError(f"{name!r} may look for up to {MAX_PROMPTS} words")
    return list(distinct.values()) or None


def _update_class(session: Session, old: ClassRow, new: ClassDefinition) -> None:
    synonyms, prompts = _validate_synonyms(new.name, new.synonyms), list(new.looks_for or ())
    looks_for = None if prompts in ([], [new.name, *synonyms]) else prompts
    values = {"name": new.name, "synonyms": synonyms, "parent": new.parent, "looks_for": looks_for}
    session.run("update_class", class_id=old.class_id, **values)


def _load_class_rules(session: Session, class_row: ClassRow) -> dict[str, Any]:
    """Return the rules that involve `class_row`, keyed by the name of the other class."""
    rules = (
        rule
        for rule in session.fetch_rows("select_rules")
        if class_row.name in (rule.class_a, rule.class_b)
    )
    return {
        rule.class_b if rule.class_a == class_row.name else rule.class_a: rule for rule in rules
    }


def _delete_class(session: Session, class_row: ClassRow, editor: str) -> None:
    session.run("set_edit_origin", origin="carried", editor=editor)
    # Delete the rules first, so that the history can still record both class names.
    for other_name in _load_class_rules(session, class_row):
        session.run("delete_rule", class_a=class_row.name, class_b=other_name, origin=None)
    session.run("delete_class", class_id=class_row.class_id)
