"""The syntax tree of a spatial query: terms, joined by relations, `and`, `or` and `not`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from regio_indexer.arrays import Box, Bytes
from regio_indexer.describe.colours import COLOUR_NAMES, classify_colours

MAX_TERMS = 12
MAX_COUNT = 20
MONOCHROME = "monochrome"  # the word of a term that describes the whole photo


@dataclass(frozen=True)
class Term:
    """One entity to find. Any field may be empty."""

    word: str = ""
    size: str = ""
    position: str = ""
    box: Box | None = None  # its box in a sketch
    entity_index: int = field(default=0, compare=False)  # equal for terms of the same entity
    colours: tuple[str, ...] = ()  # each one of COLOUR_NAMES, or #rrggbb
    min_count: int = 1  # of instances
    max_count: int | None = None
    excluded_colours: tuple[str, ...] = ()  # a matching instance has none of these

    @property
    def has_count(self) -> bool:
        return (self.min_count, self.max_count) != (1, None)

    @property
    def text(self) -> str:
        """The adjectives and the word, without count or position."""
        return " ".join(filter(None, (*self._adjectives, self.word)))

    @property
    def name(self) -> str:
        return self.text or "thing"

    def __str__(self) -> str:
        word = f'"{self.word}"' if self.word else "thing"
        box = self.box and "[" + ", ".join(f"{edge:.2g}" for edge in self.box) + "]"
        location = self.position or box
        parts = self.count_text, *self._adjectives, word, location and f"at {location}"
        return " ".join(filter(None, parts))

    @property
    def _adjectives(self) -> list[str]:
        excluded = [f"non-{colour}" for colour in self.excluded_colours]
        return [self.size, *excluded, " and ".join(self.colours)]

    @property
    def count_text(self) -> str:
        if self.max_count is None:
            return f"at least {self.min_count}" if self.has_count else ""
        return (
            str(self.max_count)
            if self.min_count == self.max_count
            else f"{self.min_count} to {self.max_count}"
        )


@dataclass(frozen=True)
class Relation:
    subject: "Node"
    relation: str
    object: "Node"

    def __str__(self) -> str:
        return f"{_format_operand(self.subject)} {self.relation} {_format_operand(self.object)}"


@dataclass(frozen=True)
class And:
    operands: tuple["Node", ...]

    def __str__(self) -> str:
        return " and ".join(map(_format_operand, self.operands))


@dataclass(frozen=True)
class Or:
    operands: tuple["Node", ...]

    def __str__(self) -> str:
        return " or ".join(map(_format_operand, self.operands))


@dataclass(frozen=True)
class Not:
    operand: "Node"

    def __str__(self) -> str:
        return f"not {_format_operand(self.operand)}"


Node = Term | Relation | And | Or | Not


@dataclass(frozen=True)
class SpatialQuery:
    root: Node
    distinct: bool = True  # different terms must match different instances

    def __str__(self) -> str:
        return str(self.root)

    @property
    def words(self) -> tuple[str, ...]:
        """The noun phrases that `match_arrangement` needs evidence for."""
        return _deduplicate_texts(
            node.word for node in walk_nodes(self.root) if isinstance(node, Term)
        )

    @property
    def required_words(self) -> tuple[str, ...]:
        """The subset of `words` outside any `not`."""
        return _deduplicate_texts(term.word for term in list_required_terms(self.root))

    @property
    def colours(self) -> tuple[str, ...]:
        """The basic colours of the required terms."""
        return _deduplicate_texts(
            name for term in list_required_terms(self.root) for name in list_basic_colours(term)
        )


def walk_nodes(node: Node, include_negated: bool = True) -> Iterator[Node]:
    """Yield `node` and its descendants in pre-order; those under a `not` if `include_negated`."""
    yield node
    match node:
        case Relation(subject, _, other):
            yield from walk_nodes(subject, include_negated)
            yield from walk_nodes(other, include_negated)
        case And(parts) | Or(parts):
            for part in parts:
                yield from walk_nodes(part, include_negated)
        case Not(part) if include_negated:
            yield from walk_nodes(part)


def list_required_terms(node: Node) -> list[Term]:
    return [term for term in walk_nodes(node, include_negated=False) if isinstance(term, Term)]


def expand_alternatives(node: Node) -> list[Node]:
    """Return the disjuncts of the disjunctive normal form. An `or` under a `not` is kept."""
    match node:
        case Term() | Not():
            return [node]
        case Relation(subject, relation, other):
            pairs = product(expand_alternatives(subject), expand_alternatives(other))
            return [Relation(first, relation, second) for first, second in pairs]
        case And(parts):
            return list(map(And, product(*map(expand_alternatives, parts))))
        case Or(parts):
            return [disjunct for part in parts for disjunct in expand_alternatives(part)]


def list_head_terms(node: Node) -> list[Term]:
    """Return the terms that a relation with `node` applies to: the cup, in `cup on table`."""
    match node:
        case Term():
            return [node]
        case Relation(subject):
            return list_head_terms(subject)
        case And(parts) | Or(parts):
            return [head for part in parts for head in list_head_terms(part)]
        case Not():
            return []


def parse_hex_colour(hex_code: str) -> Bytes:
    """Parse #rrggbb into a (1, 3) uint8 array."""
    return np.frombuffer(bytes.fromhex(hex_code[1:]), np.uint8)[None]


def list_basic_colours(term: Term) -> list[str]:
    named = term.colours or ([term.word] if term.word in COLOUR_NAMES else [])
    return [
        c if c in COLOUR_NAMES else COLOUR_NAMES[int(classify_colours(parse_hex_colour(c))[0])]
        for c in named
    ]


def _format_operand(node: Node) -> str:
    return str(node) if isinstance(node, Term) else f"({node})"


def _deduplicate_texts(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, texts)))
