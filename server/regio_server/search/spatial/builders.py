"""Build and transform query trees."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import count

from regio_server.search.spatial.plurals import to_singular
from regio_server.search.spatial.query import (
    MAX_COUNT,
    And,
    Node,
    Not,
    Or,
    Relation,
    SpatialQuery,
    Term,
    expand_alternatives,
)


def build_conjunction(parts: Iterable[Node]) -> Node:
    """Return the `and` of `parts`. Repeated terms become a count: `dog and dog` is at least two."""
    operands: list[Node] = []
    for part, repeat_count in Counter(parts).items():
        if isinstance(part, Term) and repeat_count > 1 and not part.has_count:
            operands.append(replace(part, min_count=min(repeat_count, MAX_COUNT)))
        else:
            operands.append(part)
    return operands[0] if len(operands) == 1 else And(tuple(operands))


def build_disjunction(parts: Iterable[Node]) -> Node:
    first, *others = parts
    return Or((first, *others)) if others else first


def build_between(subject: Node, first: Node, second: Node) -> Node:
    orders = [("right of", "left of"), ("left of", "right of")][: 1 if first == second else 2]
    return build_disjunction(Relation(Relation(subject, a, first), b, second) for a, b in orders)


def split_plural_operand(node: Node) -> tuple[Node, ...]:
    """Return the two operands in `between two chairs`, or () if `node` is not a plural term."""
    if not isinstance(node, Term) or (node.min_count < 2 and to_singular(node.word) == node.word):
        return ()
    return (replace(node, word=to_singular(node.word), min_count=1, max_count=None),) * 2


def split_query(query: SpatialQuery) -> list[SpatialQuery]:
    """Return one query per disjunct of `query`, each the same as if it were parsed alone."""
    disjuncts = list(dict.fromkeys(expand_alternatives(query.root)))
    if disjuncts == [query.root]:  # a sketch assigns its own entity indices
        return [query]
    return [replace(query, root=assign_entity_indices(disjunct)) for disjunct in disjuncts]


def assign_entity_indices(root: Node) -> Node:
    """Set each term's `entity_index`. A term repeated in another relation is the same entity."""
    entity_indices: dict[tuple[Term, int], int] = {}
    counter = count()

    def index_node(node: Node, seen: Counter[Term] | None) -> Node:
        match node:
            case Term() if seen is None:
                entity_index = next(counter)
                entity_indices.setdefault((node, 1), entity_index)
                return replace(node, entity_index=entity_index)
            case Term() if seen is not None:
                seen[node] += 1
                if (node, seen[node]) not in entity_indices:
                    entity_indices[node, seen[node]] = next(counter)
                return replace(node, entity_index=entity_indices[node, seen[node]])
            case Relation(subject, relation, other):
                seen = Counter() if seen is None else seen
                return Relation(index_node(subject, seen), relation, index_node(other, seen))
            case Or(parts) if seen is not None:  # alternatives may share entities
                branch_counts = [seen.copy() for _ in parts]
                node = Or(tuple(map(index_node, parts, branch_counts)))
                for counts in branch_counts:
                    seen |= counts
            case And(parts) | Or(parts):
                return replace(node, operands=tuple(index_node(part, seen) for part in parts))
            case Not(part):
                return Not(assign_entity_indices(part))
        return node

    return index_node(root, None)
