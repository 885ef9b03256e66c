"""A collection's classes, with lookup by name, synonym and parent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from regio_indexer.label.class_names import casefold_class_name
from regio_indexer.profiles.base import ClassSpec


@dataclass(frozen=True)
class ClassRow:
    class_id: int
    name: str
    synonyms: Sequence[str]
    parent: str | None
    model: bytes | None
    taught: Sequence[bytes]
    looks_for: Sequence[str] | None = None  # None for its name and synonyms
    refuted: Sequence[bytes] = ()
    object_model: bytes | None = None
    prior: float | None = None  # None for the estimate from its words

    @property
    def is_trained(self) -> bool:
        return bool(self.model or self.object_model)

    @property
    def prompts(self) -> Sequence[str]:
        """The texts that the model scores for this class."""
        return self.looks_for or (self.name, *self.synonyms)

    @property
    def spec(self) -> ClassSpec:
        first, *others = self.prompts
        examples = tuple(self.taught), tuple(self.refuted)
        return ClassSpec(first, tuple(others), self.model, *examples, self.object_model, self.prior)


class Vocabulary:
    def __init__(self, classes: Sequence[ClassRow]) -> None:
        self.classes = classes
        self.name_by_id = {row.class_id: row.name for row in classes}
        self._by_name = {casefold_class_name(row.name): row for row in classes}
        self._by_synonym = {
            casefold_class_name(word): row for row in classes for word in row.synonyms
        }
        self._children: dict[str, list[ClassRow]] = defaultdict(list)
        for row in classes:
            if row.parent:  # which may be a class's synonym, or no class at all
                parent = self.resolve_class(row.parent)
                self._children[casefold_class_name(parent.name if parent else row.parent)].append(
                    row
                )

    def find_by_name(self, name: str) -> ClassRow | None:
        return self._by_name.get(casefold_class_name(name))

    def resolve_class(self, word: str) -> ClassRow | None:
        """Return the class whose name or, failing that, whose synonym is `word`."""
        return self.find_by_name(word) or self._by_synonym.get(casefold_class_name(word))

    def resolve_class_ids(self, word: str) -> frozenset[int]:
        """Return the id of the class of `word`, or its children's ids if it is only a parent."""
        resolved = self.resolve_class(word)
        return frozenset(
            row.class_id
            for row in (
                [resolved] if resolved else self._children.get(casefold_class_name(word), ())
            )
        )

    def collect_subtree_ids(self, word: str) -> frozenset[int]:
        """Return the ids of the class of `word` and of all its descendants."""
        resolved = self.resolve_class(word)
        class_ids, pending = (
            set(),
            [resolved] if resolved else list(self._children.get(casefold_class_name(word), ())),
        )
        while pending:
            if (row := pending.pop()).class_id not in class_ids:
                class_ids.add(row.class_id)
                pending += self._children.get(casefold_class_name(row.name), ())
        return frozenset(class_ids)
