"""Interpret search box text as a name, a spatial query or a free-form sentence."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from regio_server.errors import InvalidArgumentError
from regio_server.search.spatial import keywords
from regio_server.search.spatial.builders import (
    assign_entity_indices,
    build_conjunction,
    build_disjunction,
)
from regio_server.search.spatial.clauses import build_clauses
from regio_server.search.spatial.dictionary import (
    is_agent,
    is_known_noun,
    normalise_noun,
    normalise_verb,
)
from regio_server.search.spatial.disjunctions import expand_choices, split_alternatives
from regio_server.search.spatial.formatting import (
    TextSpan,
    describe_node,
    describe_term,
    join_spans,
)
from regio_server.search.spatial.negations import extract_negations
from regio_server.search.spatial.parser import parse_query
from regio_server.search.spatial.plurals import to_singular
from regio_server.search.spatial.preprocessing import normalise_whitespace, strip_boilerplate
from regio_server.search.spatial.query import (
    MAX_TERMS,
    MONOCHROME,
    Node,
    SpatialQuery,
    Term,
    expand_alternatives,
    list_required_terms,
    walk_nodes,
)
from regio_server.search.spatial.relations import DIRECTIONAL_RELATIONS
from regio_server.search.spatial.rewriting import merge_predicates, resolve_references
from regio_server.search.spatial.tokenizer import PhraseToken, tokenize_phrase

MAX_NAME_WORDS = 3  # a longer noun phrase is treated as a description
# Keywords that other languages use too: "cachorro no parque" is a dog in the park.
MULTILINGUAL_KEYWORDS = {"a", "an", "in", "no", "or", "as", "sans", ",", "(", ")", "/", "|"}
UNPARSED_KINDS = {"verb", "link", "nothing"}  # token kinds that a SpatialQuery cannot represent


@dataclass(frozen=True)
class Alternative:
    query: SpatialQuery
    # The normalised phrase, if `query` loses some of its meaning. A match must satisfy both.
    description: str = ""


@dataclass(frozen=True)
class Interpretation:
    """A photo matches if it matches one of the alternatives."""

    alternatives: tuple[Alternative, ...]
    sentence: str = ""  # the typed text without its negated parts; used only for reranking

    @classmethod
    def from_query(cls, query: SpatialQuery, sentence: str = "") -> "Interpretation":
        return cls((Alternative(query),), sentence)

    @classmethod
    def from_name(cls, name: str) -> "Interpretation":
        return cls.from_query(SpatialQuery(Term(name)))

    @property
    def queries(self) -> list[SpatialQuery]:
        return [alternative.query for alternative in self.alternatives]

    def to_spans(self) -> list[TextSpan]:
        """Return the parse as display text; empty for a bare name."""
        root = self.alternatives[0].query.root
        if isinstance(root, Term) and self == Interpretation.from_name(root.word):
            return [TextSpan(MONOCHROME)] if root.word == MONOCHROME else []
        groups = [
            describe_node(alternative.query.root)
            + [TextSpan(f", as in “{alternative.description}”")] * bool(alternative.description)
            for alternative in self.alternatives
        ]
        return join_spans(groups, "; or ")


def interpret_text(typed_text: str) -> Interpretation:
    typed_text = normalise_whitespace(typed_text)
    if re.fullmatch(keywords.QUOTED, typed_text) and typed_text[1:-1].strip():
        return Interpretation.from_name(typed_text[1:-1].strip())
    text, photo_clauses = strip_boilerplate(typed_text)
    tokens = tokenize_phrase(text)
    if _is_english(tokens) and (interpretation := _interpret_english(text, photo_clauses)):
        return interpretation
    name = re.sub(r"^an? (?!(few|lot) )", "", text, flags=re.IGNORECASE)
    if not photo_clauses:
        return Interpretation.from_name(name or typed_text)
    return Interpretation.from_query(_build_query([Term(name)] * bool(tokens) + photo_clauses))


def _interpret_english(text: str, photo_clauses: list[Node]) -> Interpretation | None:
    """Return the interpretation of `text`, or None if it has no terms or more than MAX_TERMS."""
    if "(" in text and (root := _parse_parentheses(_tokenize_text(text))):
        return Interpretation.from_query(_build_query([root, *photo_clauses]))
    alternatives: list[Alternative] = []
    sentences = []
    for phrase in split_alternatives(_tokenize_text(re.sub("[()]", " ", text))):
        kept, excluded = extract_negations(phrase)
        sentences.append(" ".join(token.text for token in kept).replace(" ,", ","))
        alternatives += _interpret_phrase(resolve_references(kept), [*photo_clauses, *excluded])
    exact_roots = list(
        dict.fromkeys(option.query.root for option in alternatives if not option.description)
    )
    described = [option for option in alternatives if option.description]
    merged = [Alternative(_build_query([build_disjunction(exact_roots)]))] if exact_roots else []
    term_counts = [_count_terms(option.query.root) for option in (*merged, *described)]
    if not term_counts or max(term_counts) > MAX_TERMS:
        return None
    is_reranked = not described and _needs_reranking(merged[0].query.root)
    return Interpretation(
        (*merged, *described[:MAX_TERMS]), " or ".join(sentences) if is_reranked else ""
    )


def _tokenize_text(text: str) -> list[PhraseToken]:
    return merge_predicates(_resolve_commas(tokenize_phrase(text)))


def _interpret_phrase(tokens: list[PhraseToken], other_clauses: list[Node]) -> list[Alternative]:
    """Interpret `tokens`, which have no negation, and `or` only between two noun tokens."""
    nouns = [token for token in tokens if token.kind == "thing"]
    is_lossy = any(token.kind in UNPARSED_KINDS for token in tokens) or any(
        len(token.term.word.split()) > MAX_NAME_WORDS and not token.is_quoted for token in nouns
    )
    if not (nouns and is_lossy):
        clauses = [*build_clauses(tokens), *other_clauses]
        return [Alternative(_build_query(clauses))] if clauses else []
    alternatives = []
    for phrase in expand_choices(tokens):
        clauses, description = build_clauses(phrase), _normalise_phrase(phrase)
        match clauses:
            case [Term(word) as term] if term == Term(word) and not is_agent(word):
                clauses, description = [Term(description)], ""  # rock climbing; city at night
        alternatives.append(Alternative(_build_query([*clauses, *other_clauses]), description))
    return alternatives


def _normalise_phrase(tokens: Sequence[PhraseToken]) -> str:
    """Return text that is invariant to articles, copulas, postures, plurals and present tenses."""
    return " ".join(map(_normalise_token, tokens))


def _normalise_token(token: PhraseToken) -> str:
    text = token.text.lower()
    match token.kind:
        case "thing":
            return describe_term(replace(token.term, word=normalise_noun(token.term.word)), False)
        case "nothing":
            return token.term.word
        case "verb":
            return normalise_verb(text)
        case "relation" if (
            relation := keywords.parse_relation(token.text)
        ) in DIRECTIONAL_RELATIONS:
            return relation
        case "relation" | "between":
            return re.sub(rf"^(?:{keywords.POSTURE} )+", "", text)
        case "with" | "and":
            return token.kind
    return text


def _parse_parentheses(tokens: list[PhraseToken]) -> Node | None:
    """Parse a phrase with parentheses by the spatial query grammar, if that accepts it."""
    if any(token.kind in UNPARSED_KINDS for token in tokens):
        return None
    with suppress(InvalidArgumentError):
        return parse_query(" ".join(map(_format_token, tokens))).root
    return None


def _format_token(token: PhraseToken) -> str:
    match token.kind:
        case "thing":
            return str(token.term)
        case "with" | "and":
            return "and"
        case "not" if re.fullmatch(keywords.WITHOUT, token.text, re.IGNORECASE):
            return "without"
        case "not" | "or":
            return token.kind
    return token.text


def _build_query(clauses: Sequence[Node]) -> SpatialQuery:
    return SpatialQuery(assign_entity_indices(build_conjunction(clauses)))


def _count_terms(root: Node) -> int:
    return sum(isinstance(node, Term) for node in walk_nodes(root))


def _needs_reranking(root: Node) -> bool:
    """Return whether the sentence embedding can rank the matches, e.g. `holding` vs `wearing`."""
    has_pair = any(len(list_required_terms(disjunct)) > 1 for disjunct in expand_alternatives(root))
    return has_pair or any(term.colours or term.size for term in list_required_terms(root))


def _is_english(tokens: list[PhraseToken]) -> bool:
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if before.kind == "thing" and token.text.lower() == "no":
            return _is_known_term(before.term) or to_singular(after.term.word) != after.term.word
    return any(
        token.term.has_count
        or _is_known_term(token.term)
        or re.match("(?i)(the|some|my) ", token.text)
        if token.kind == "thing"
        else token.kind != "verb" and token.text.lower() not in MULTILINGUAL_KEYWORDS
        for token in tokens
    ) or (bool(tokens) and tokens[0].kind == "not")


def _is_known_term(term: Term) -> bool:
    return bool(term.colours) or is_known_noun(term.word)


def _resolve_commas(tokens: list[PhraseToken]) -> list[PhraseToken]:
    """Give each comma the meaning of the `and` or `or` that ends its list."""
    resolved: list[PhraseToken] = []
    kind = "with"
    for token in reversed(tokens):
        if token.kind in ("and", "or"):
            kind = token.kind
        elif token.kind not in ("thing", "comma"):
            kind = "with"
        if token.kind != "comma":
            resolved.append(token)
        elif resolved and resolved[-1].kind in ("thing", "parenthesis"):  # other commas are dropped
            resolved.append(replace(token, kind=kind))
    return resolved[::-1]
