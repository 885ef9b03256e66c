"""Resolve the scope of `or` in a natural-language phrase."""

from itertools import islice, product, takewhile

from regio_server.search.spatial.query import MAX_TERMS
from regio_server.search.spatial.tokenizer import PhraseToken

PREDICATE_KINDS = {"relation", "between", "verb", "link", "place"}
CONJUNCTION_KINDS = {"and", "with"}


def split_alternatives(tokens: list[PhraseToken]) -> list[list[PhraseToken]]:
    """Split `tokens` at each `or` between clauses, but not between nouns: `dog on sofa or bed`.

    At most MAX_TERMS splits are made.
    """
    finished: list[list[PhraseToken]] = []
    pending = [tokens]
    while pending:
        current = pending.pop()
        splits = (_split_at_disjunction(current, index) for index in range(1, len(current) - 1))
        if len(finished) + len(pending) < MAX_TERMS and (split := next(filter(None, splits), None)):
            pending += reversed(split)
        else:
            finished.append(current)
    return finished


def _split_at_disjunction(tokens: list[PhraseToken], index: int) -> list[list[PhraseToken]]:
    if tokens[index].kind != "or":
        return []
    left, right = tokens[:index], tokens[index + 1 :]
    if right[0].kind in PREDICATE_KINDS:
        if left[-1].kind == right[0].kind:  # dog on or under table
            return [left + right[1:], left[:-1] + right]
        subject = takewhile(lambda token: token.kind not in PREDICATE_KINDS, left)
        return [left, [*subject, *right]]  # dog on sofa or under table
    if left[-1].kind != "thing" or right[0].kind != "thing":
        return [left, right]
    connective_kinds = {_find_connective_kind(left[::-1]), _find_connective_kind(right)}
    is_parallel = (
        connective_kinds <= PREDICATE_KINDS
        or connective_kinds <= CONJUNCTION_KINDS
        or connective_kinds == {"not"}
    )
    return [left, right] if is_parallel else []


def _find_connective_kind(tokens: list[PhraseToken]) -> str:
    """Return the kind of the first token after a leading list of alternative nouns."""
    return next((token.kind for token in tokens if token.kind not in ("thing", "or")), "")


def expand_choices(tokens: list[PhraseToken]) -> list[list[PhraseToken]]:
    """Return one phrase per combination of alternative nouns, up to MAX_TERMS phrases."""
    choices: list[list[PhraseToken]] = []
    for index, token in enumerate(tokens):
        if index > 1 and tokens[index - 1].kind == "or" and choices:
            choices[-1].append(token)
        elif token.kind != "or":
            choices.append([token])
    return list(map(list, islice(product(*choices), MAX_TERMS)))
