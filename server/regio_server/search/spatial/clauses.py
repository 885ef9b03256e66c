"""Build clauses from the noun tokens of a phrase and the connectives between them."""

import re
from dataclasses import dataclass, replace

from regio_server.search.spatial.builders import (
    build_between,
    build_disjunction,
    split_plural_operand,
)
from regio_server.search.spatial.keywords import parse_position, parse_relation
from regio_server.search.spatial.query import MAX_TERMS, Node, Relation, Term
from regio_server.search.spatial.tokenizer import PhraseToken


@dataclass
class _Operand:
    """A term or a disjunction of terms, with the connective tokens that precede it."""

    connectives: list[PhraseToken]
    choices: list[Term]

    @property
    def connective_kind(self) -> str:
        return self.connectives[-1].kind if self.connectives else ""

    @property
    def node(self) -> Node:
        return build_disjunction(dict.fromkeys(self.choices))


def _split_operands(tokens: list[PhraseToken]) -> list[_Operand]:
    operands: list[_Operand] = []
    connectives: list[PhraseToken] = []
    for token in tokens:
        if (
            token.kind == "place"
            and operands
            and {connective.kind for connective in connectives} <= {"verb"}
        ):
            position = parse_position(token.text)
            operands[-1].choices = [
                replace(term, position=position) for term in operands[-1].choices
            ]
        elif token.kind != "thing":
            connectives.append(token)
        elif operands and [connective.kind for connective in connectives] == ["or"]:
            operands[-1].choices.append(token.term)
            connectives = []
        else:
            operands.append(_Operand(connectives, [token.term]))
            connectives = []
    return operands


def build_clauses(tokens: list[PhraseToken]) -> list[Node]:
    """Return the conjuncts of `tokens`, in which each `or` must be between two noun tokens."""
    operands = _split_operands(tokens)[:MAX_TERMS]
    clauses: list[Node] = []
    while operands:
        operand = operands.pop(0)
        if clauses and operand.connective_kind == "relation":
            clauses[-1] = _attach_relation(clauses[-1], operand)
        elif (
            clauses
            and operand.connective_kind == "between"
            and (sides := _pop_between_operands(operand, operands))
        ):
            clauses[-1] = build_between(clauses[-1], *sides)
        else:
            clauses.append(operand.node)
    return clauses


def _pop_between_operands(operand: _Operand, remaining: list[_Operand]) -> tuple[Node, ...]:
    return (
        (operand.node, remaining.pop(0).node)
        if remaining and remaining[0].connective_kind == "and"
        else split_plural_operand(operand.node)
    )


def _attach_relation(clause: Node, operand: _Operand) -> Node:
    """Attach `operand` to `clause`.

    In `cup on table near window` it attaches to the table; in `man in suit on horse`, to the man.
    """
    relation = parse_relation(operand.connectives[-1].text)
    if not isinstance(clause, Relation):
        return Relation(clause, relation, operand.node)
    has_verb = re.match(r"\w+ing\b", operand.connectives[0].text) or len(operand.connectives) > 1
    if has_verb or clause.relation == "touching":
        return Relation(clause, relation, operand.node)
    return replace(clause, object=_attach_relation(clause.object, operand))
