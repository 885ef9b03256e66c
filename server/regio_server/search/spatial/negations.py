"""Extract the negated parts of a natural-language phrase."""

from dataclasses import replace

from regio_server.search.spatial.keywords import parse_position, parse_relation
from regio_server.search.spatial.noun_phrases import DETERMINERS
from regio_server.search.spatial.query import Node, Not, Relation, Term
from regio_server.search.spatial.tokenizer import PhraseToken


def extract_negations(tokens: list[PhraseToken]) -> tuple[list[PhraseToken], list[Node]]:
    """Return the remaining tokens, and a Not node for each negated term or relation."""
    kept: list[PhraseToken] = []
    excluded: list[Node] = []
    rest = list(tokens)
    while rest:
        token = rest.pop(0)
        subject = next((other.term for other in reversed(kept) if other.kind == "thing"), None)
        if token.kind == "not" and subject and rest and rest[0].kind == "place":
            excluded.append(Not(replace(subject, position=parse_position(rest.pop(0).text))))
            continue
        noun_index = next(
            (index for index, other in enumerate(rest) if other.kind in ("thing", "nothing")), None
        )
        if token.kind != "not" or noun_index is None or rest[noun_index].kind == "nothing":
            kept.append(replace(token, kind="link") if token.kind == "not" else token)
            continue
        relations = [
            parse_relation(other.text) for other in rest[:noun_index] if other.kind == "relation"
        ]
        del rest[:noun_index]
        for term in _pop_term_list(rest):
            if subject and relations:
                excluded.append(Not(Relation(subject, relations[-1], term)))
            else:
                excluded.append(Not(term))
        while kept and kept[-1].kind in ("and", "or", "with"):
            kept.pop()
        if not any(other.kind in ("thing", "not") or "at" in other.text.split() for other in rest):
            break  # "in it", "in sight"
    return kept, excluded


def _pop_term_list(remaining: list[PhraseToken]) -> list[Term]:
    """Pop `a, b or c` from `remaining`. In `no people and a dog`, the list ends before `a dog`."""
    nouns = [remaining.pop(0)]
    while True:
        noun_index = next(
            (index for index, token in enumerate(remaining) if token.kind not in ("and", "or")), 0
        )
        if not noun_index or remaining[noun_index].kind != "thing":
            break
        if remaining[noun_index - 1].kind == "and" and _has_determiner(
            remaining[noun_index]
        ) > _has_determiner(nouns[0]):
            break
        nouns.append(remaining[noun_index])
        del remaining[: noun_index + 1]
    position = (
        parse_position(remaining.pop(0).text) if remaining and remaining[0].kind == "place" else ""
    )
    return [replace(token.term, position=position) for token in nouns]


def _has_determiner(token: PhraseToken) -> bool:
    return token.term.has_count or token.text.lower().split()[0] in DETERMINERS
