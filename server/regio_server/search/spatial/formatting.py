"""Format a parsed query as human-readable text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from regio_server.search.spatial.plurals import to_plural
from regio_server.search.spatial.query import And, Node, Not, Or, Relation, Term
from regio_server.search.spatial.tokenizer import tokenize_phrase


@dataclass(frozen=True)
class TextSpan:
    text: str
    term: str = ""  # the name of the term that `text` describes; empty if it is negated


def describe_node(node: Node) -> list[TextSpan]:
    match node:
        case Term():
            return [TextSpan(describe_term(node), node.name)]
        case Relation(subject, relation, other):
            conjunction = " and" if isinstance(subject, Relation) else ""
            relation_span = TextSpan(f"{conjunction} {relation} ")
            return [*_describe_operand(subject), relation_span, *_describe_object(other)]
        case Or(parts):
            is_simple = all(isinstance(part, Term) for part in parts)
            return join_spans(map(describe_node, parts), " or " if is_simple else ", or ")
        case And(parts):
            required = [part for part in parts if not isinstance(part, Not)]
            excluded = [part.operand for part in parts if isinstance(part, Not)]
            describe = _describe_operand if len(required) > 1 else describe_node
            spans = join_spans(map(describe, required), " and ")
            if not excluded:
                return spans
            has_relation = any(isinstance(part, Relation) for part in excluded)
            negation = "no" if not required else ", with no" if has_relation else " without"
            return [*spans, TextSpan(f"{negation} {_describe_alternatives(excluded)}")]
        case Not(Not(part)):
            return describe_node(part)
        case Not(part):
            return [TextSpan(f"no {_describe_alternatives([part])}")]


def describe_term(term: Term, quote: bool = True) -> str:
    """With `quote`, a name that would otherwise be parsed as more than a name is quoted."""
    word = term.word or "thing"
    if quote and term.word and [token.term for token in tokenize_phrase(word)] != [Term(word)]:
        word = f"“{word}”"
    elif (term.max_count or term.min_count) > 1:
        word = to_plural(word)
    name = replace(term, word=word).text
    return " ".join(filter(None, (term.count_text, name, term.position and f"at {term.position}")))


def join_spans(groups: Iterable[Sequence[TextSpan]], separator: str) -> list[TextSpan]:
    return [span for group in groups for span in (TextSpan(separator), *group)][1:]


def _describe_operand(node: Node) -> list[TextSpan]:
    """Describe `node`, with the prefix `either` or `both` instead of parentheses."""
    prefix = {Or: "either ", And: "both "}.get(type(node))
    return [TextSpan(prefix), *describe_node(node)] if prefix else describe_node(node)


def _describe_object(node: Node) -> list[TextSpan]:
    if not isinstance(node, Relation):
        return _describe_operand(node)
    relation = TextSpan(f" that is {node.relation} ")
    return [*_describe_operand(node.subject), relation, *_describe_object(node.object)]


def _describe_alternatives(nodes: Sequence[Node]) -> str:
    parts = [part for node in nodes for part in (node.operands if isinstance(node, Or) else [node])]
    return "".join(span.text for span in join_spans(map(_describe_operand, parts), " or "))
