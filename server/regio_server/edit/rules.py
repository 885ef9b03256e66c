"""Set, remove and learn consistency rules. Triggers on the table validate each rule."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from regio_indexer.label.cooccurrence import learn_rules
from regio_indexer.label.reduction import LABELS_DTYPE
from regio_indexer.label.vocabulary import Vocabulary
from regio_server.errors import ResourceNotFoundError
from regio_server.validation.class_names import require_class
from regio_sql.session import Session

SAMPLE_SIZE = 20000  # stored photos to learn rules from if there are no training masks

NamePair = tuple[str, str]


def set_rules(session: Session, rules: Mapping[NamePair, float], origin: str, editor: str) -> None:
    """Insert or update `rules`. Only a rule with `origin` "manual" replaces a manual rule."""
    session.run("set_edit_origin", origin=origin, editor=editor)
    session.run_many(
        "set_rule",
        (
            {"class_a": a, "class_b": b, "consistency": consistency, "origin": origin}
            for (a, b), consistency in rules.items()
        ),
    )


def apply_rule_edits(
    session: Session,
    vocabulary: Vocabulary,
    changes: Mapping[NamePair, float],
    removals: Iterable[NamePair],
    editor: str,
) -> None:
    def resolve_names(pair: NamePair) -> NamePair:
        return require_class(vocabulary, pair[0]).name, require_class(vocabulary, pair[1]).name

    set_rules(
        session, {resolve_names(pair): value for pair, value in changes.items()}, "manual", editor
    )
    for a, b in map(resolve_names, removals):
        if not session.run("delete_rule", class_a=a, class_b=b, origin=None):
            raise ResourceNotFoundError(f"there is no rule for {a!r} and {b!r}")


def update_learned_rules(
    session: Session,
    vocabulary: Vocabulary,
    editor: str,
    trained_ids: Collection[int] = (),
    helpful_pairs: Collection[tuple[int, int]] = (),
) -> dict[NamePair, float]:
    """Replace the learned rules and return them. Skip pairs that a user has set or deleted.

    If there are training masks, only pairs that improved a training get a rule: among the classes
    in `trained_ids`, the `helpful_pairs` (lower class id first), and otherwise the pairs that
    already have a learned rule.
    """
    names, pairs = vocabulary.name_by_id, None
    if masks := session.fetch_column("select_training_masks"):
        class_ids = {name: class_id for class_id, name in names.items()}
        old_rules = [
            rule for rule in session.fetch_rows("select_rules") if rule.origin == "learned"
        ]
        old_pairs = [
            sorted((class_ids[rule.class_a], class_ids[rule.class_b])) for rule in old_rules
        ]
        pairs = {
            *helpful_pairs,
            *((a, b) for a, b in old_pairs if a not in trained_ids or b not in trained_ids),
        }
    manual_pairs = {
        tuple(class_ids) for class_ids in session.fetch_column("select_manually_edited_pairs")
    }
    class_sets = [set(ids) & names.keys() for ids in masks or _sample_predicted_classes(session)]
    learned = learn_rules(class_sets, pairs)
    rules = {
        (names[a], names[b]): consistency
        for (a, b), consistency in learned.items()
        if (a, b) not in manual_pairs
    }
    set_rules(session, rules, "learned", editor)
    for old in session.fetch_rows("select_rules"):
        a, b = old.class_a, old.class_b
        if old.origin == "learned" and (a, b) not in rules and (b, a) not in rules:
            session.run("delete_rule", class_a=a, class_b=b, origin="learned")
    return rules


def _sample_predicted_classes(session: Session) -> list[list[int]]:
    """Return, per sampled photo, the top class id of each region before rules are applied.

    Using the labels after the rules would make the rules reinforce themselves.
    """
    photos = []
    for records in session.fetch_column("select_sample_labels", count=SAMPLE_SIZE):
        labels = np.frombuffer(records, LABELS_DTYPE)
        best = np.where(labels["corrected"], 0, labels["prior"].argmax(axis=1))
        labelled = (labels["kept"] > 0) | labels["dropped"].any(axis=1)
        photos.append(labels["class_id"][np.arange(len(labels)), best][labelled].tolist())
    return photos
