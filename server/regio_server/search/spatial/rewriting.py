"""Rewrite the tokens of a phrase into the order `subject relation object`."""

import re
from dataclasses import replace

from regio_server.search.spatial import noun_phrases
from regio_server.search.spatial.dictionary import is_known_noun, normalise_verb
from regio_server.search.spatial.keywords import POSTURE, RELATION_VERBS, parse_relation
from regio_server.search.spatial.plurals import to_singular
from regio_server.search.spatial.query import Term
from regio_server.search.spatial.tokenizer import PhraseToken, build_noun_token

# Passive participles before `by`, and the active relations.
ACTIVE_VERBS = {"ridden": "riding", "held": "holding", "carried": "carrying", "worn": "wearing"}


def merge_predicates(tokens: list[PhraseToken]) -> list[PhraseToken]:
    """Move predicate adjectives into their subjects, and drop all copulas and fillers.

    `a dog that is wet` becomes `wet dog`, and `a dog that is not black` becomes `non-black dog`.
    """
    merged: list[PhraseToken] = []
    rest = [token for token in tokens if token.kind != "filler"]
    while rest:
        token = rest.pop(0)
        subject = merged[-1] if merged and merged[-1].kind == "thing" else None
        if token.kind == "copula" and subject and rest and _is_adjective(rest[0]):
            merged[-1] = _apply_adjectives(subject, _pop_adjectives(rest))
        elif token.kind == "not" and rest and _is_colour(rest[0]) and _has_subject(merged):
            while merged[-1].kind != "thing":
                merged.pop()
            term = replace(merged[-1].term, excluded_colours=_pop_colours(rest))
            merged[-1] = replace(merged[-1], term=term)
        elif token.kind == "copula" and subject and _is_negated_adjective(rest):
            rest[1] = _apply_adjectives(subject, rest[1].text)
        elif token.kind != "copula":
            merged.append(token)
    return _distribute_nouns(merged)


def _apply_adjectives(subject: PhraseToken, adjectives: str) -> PhraseToken:
    """`the dog` and `wet` give `wet dog`."""
    term = subject.term
    name = replace(term, word=term.word or "thing").text
    return build_noun_token(f"{term.count_text} {adjectives} {name}")


def _is_adjective(token: PhraseToken) -> bool:
    is_bare_word = token.text.isalpha() and not is_known_noun(token.text.lower())
    return token.kind == "thing" and (is_bare_word or _is_colour(token))


def _is_negated_adjective(remaining: list[PhraseToken]) -> bool:
    """`not wet`. A negated colour is an attribute of the subject's own term instead."""
    is_negated = len(remaining) > 1 and remaining[0].kind == "not"
    return is_negated and _is_adjective(remaining[1]) and not _is_colour(remaining[1])


def _pop_adjectives(remaining: list[PhraseToken]) -> str:
    """Pop `small and black` from the front of `remaining`, and return `small black`."""
    texts = [remaining.pop(0).text]
    while len(remaining) > 1 and remaining[0].kind == "and" and _is_adjective(remaining[1]):
        texts.append(remaining[1].text)
        del remaining[:2]
    return " ".join(texts)


def _is_colour(token: PhraseToken) -> bool:
    text = re.sub(r" ones?$", "", token.text.lower())
    return token.kind == "thing" and bool(re.fullmatch(noun_phrases.COLOUR_LIST_PATTERN, text))


def _has_subject(tokens: list[PhraseToken]) -> bool:
    kinds = [token.kind for token in tokens if token.kind not in ("with", "and")]
    return kinds[-1:] == ["thing"]


def _pop_colours(remaining: list[PhraseToken]) -> tuple[str, ...]:
    """Pop `black or white` from the front of `remaining`, and return the colours."""
    texts = [remaining.pop(0).text]
    while len(remaining) > 1 and remaining[0].kind == "or" and _is_colour(remaining[1]):
        texts.append(remaining[1].text)
        del remaining[:2]
    words = re.findall(noun_phrases.WORD_PATTERN, " ".join(texts).lower())
    return tuple(dict.fromkeys(filter(None, map(noun_phrases.parse_colour, words))))


def _distribute_nouns(tokens: list[PhraseToken]) -> list[PhraseToken]:
    """Copy the noun across `or`: in `red or blue car` and `red car or blue`, both are cars."""
    rewritten = list(tokens)
    for step, indexes in (2, reversed(range(len(tokens) - 2))), (-2, range(2, len(tokens))):
        for index in indexes:
            token, other = rewritten[index], rewritten[index + step]
            is_choice = rewritten[index + step // 2].kind == "or" and other.term.colours
            if is_choice and _is_colour(token) and other.term.word:
                rewritten[index] = build_noun_token(f"{token.text} {other.term.word}")
    return rewritten


def resolve_references(tokens: list[PhraseToken]) -> list[PhraseToken]:
    """Resolve inversions, passives and pronouns in `tokens`, and drop redundant tokens."""
    tokens = _drop_redundant_tokens(tokens)
    kinds = [token.kind for token in tokens]
    match kinds:
        case ["relation", "thing", "thing", *_]:  # on the sofa is a dog
            return [tokens[2], *tokens[:2], *tokens[3:]]
        case ["relation", "thing", "with", "thing", *_]:  # on the sofa, a dog
            return [tokens[3], *tokens[:2], *tokens[4:]]
        case ["place", "thing", *_]:
            return [tokens[1], tokens[0], *tokens[2:]]
        case ["thing", "passive", "thing", *_]:
            relation = PhraseToken("relation", ACTIVE_VERBS[tokens[1].text.lower().split()[-2]])
            return [tokens[2], relation, tokens[0], *tokens[3:]]
        case ["thing", "with" | "and", "thing", "relation", "reciprocal"]:
            return [tokens[0], tokens[3], tokens[2]]
        case ["thing", "relation", "reciprocal"] if tokens[0].term.min_count <= 2:
            single = replace(tokens[0], term=_to_singular_term(tokens[0].term))
            return [single, tokens[1], single]
        case ["thing", "with" | "and", "thing", *_, "relation", "pronoun"]:
            return [*tokens[2:-1], tokens[0]]  # a sofa with a dog on it
        case ["thing", "with", "thing", "relation"] if _is_adverb(tokens[3]):
            return [*tokens[2:], tokens[0]]  # a table with a dog underneath
    return _resolve_missing_objects(tokens)


def _to_singular_term(term: Term) -> Term:
    return replace(term, word=to_singular(term.word), min_count=1, max_count=None)


def _is_adverb(relation: PhraseToken) -> bool:
    return parse_relation(relation.text) in ("above", "below", "inside", "near")


def _drop_redundant_tokens(tokens: list[PhraseToken]) -> list[PhraseToken]:
    """Drop a posture before `with`, and the object in `eating something`."""
    kept: list[PhraseToken] = []
    for index, token in enumerate(tokens):
        following = tokens[index + 1].kind if index + 1 < len(tokens) else ""
        is_posture = token.kind == "verb" and re.fullmatch(POSTURE, token.text, re.IGNORECASE)
        is_indefinite = token.kind == "thing" and token.term == Term()
        if not (
            (is_posture and following == "with")
            or (is_indefinite and kept and (kept[-1].kind == "verb" or _find_verb(kept[-1])))
        ):
            kept.append(token)
    return kept


def _find_verb(token: PhraseToken) -> str:
    """Return the verb of a relation such as `riding on`, or "" for a preposition."""
    match = re.search(rf"\b{RELATION_VERBS}", token.text.lower())
    return match[0] if match and token.kind == "relation" else ""


def _resolve_missing_objects(tokens: list[PhraseToken]) -> list[PhraseToken]:
    """A relation with no object is a verb (`people riding`), or is dropped (`dog in it`)."""
    resolved: list[PhraseToken] = []
    for index, token in enumerate(tokens):
        following = tokens[index + 1].kind if index + 1 < len(tokens) else ""
        if token.kind == "relation" and following not in ("thing", "nothing"):
            if verb := _find_verb(token):
                resolved.append(PhraseToken("verb", normalise_verb(verb)))
        elif token.kind in ("passive", "reciprocal"):
            resolved.append(replace(token, kind="link"))
        elif token.kind != "pronoun":
            resolved.append(token)
    while resolved and resolved[-1].kind in ("and", "or", "with"):
        resolved.pop()
    return resolved
