"""Parse the text of a spatial query into a SpatialQuery."""

import unicodedata
from functools import cache
from importlib.resources import files
from itertools import accumulate

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from regio_server.errors import InvalidArgumentError
from regio_server.search.spatial import keywords, noun_phrases
from regio_server.search.spatial.builders import (
    assign_entity_indices,
    build_between,
    build_conjunction,
    split_plural_operand,
)
from regio_server.search.spatial.keywords import (
    COPULA,
    RELATION,
    RELATION_PHRASES,
    WORD_END,
    build_alternation,
)
from regio_server.search.spatial.query import (
    MAX_TERMS,
    And,
    Node,
    Not,
    Or,
    Relation,
    SpatialQuery,
    Term,
    list_head_terms,
    walk_nodes,
)

MAX_QUERY_LENGTH = 500
MAX_DEPTH = 8  # of parentheses, and of `not`

# The grammar's terminals, with their priorities.
TERMINALS = {
    "JOINED.5": noun_phrases.MULTIWORD_PATTERN,
    "PLACE.4": keywords.POSITION,
    "UNRELATED.5": rf"(?:(?:{COPULA}|but)\s+)?not\s+{RELATION}",
    "_WITHOUT.4": rf"{keywords.WITHOUT}(?!\s+(?:more|fewer|less)\s+than{WORD_END})",
    "RELATION.3": rf"(?:{COPULA}\s+)?{RELATION}",
    "BETWEEN.4": rf"(?:{COPULA}\s+)?(?:in\s+)?between{WORD_END}",
    "_OR.3": rf"(?:,\s*)?or{WORD_END}",
    "_AND.2": rf"(?:,\s*)?and{WORD_END}|{keywords.WITH}|,",
    "_NOT.2": build_alternation("not|no|0"),
    # These three words begin or end a keyword, so alone they are a syntax error, not a name.
    "WORD": f"(?!{build_alternation('left|right|at')}){noun_phrases.WORD_PATTERN}",
    "QUOTED": keywords.QUOTED,
}
TERMINAL_DESCRIPTIONS = {
    "WORD": "a word",
    "QUOTED": "a quoted phrase",
    "RELATION": f"a relation ({', '.join(RELATION_PHRASES)})",
    "PLACE": "a place (at top, at bottom, at left, at right, at centre)",
    "_AND": "'and'",
    "_OR": "'or'",
    "_NOT": "'not'",
    "_OPEN": "'('",
    "_CLOSE": "')'",
    "$END": "the end",
}


def parse_query(text: str) -> SpatialQuery:
    if len(text) > MAX_QUERY_LENGTH:
        raise InvalidArgumentError(
            f"the spatial query has {len(text)} characters; shorten it to {MAX_QUERY_LENGTH}"
        )
    root = _build_node(_parse_tree(unicodedata.normalize("NFC", text)))
    _check_term_count(sum(isinstance(node, Term) for node in walk_nodes(root)))
    return SpatialQuery(assign_entity_indices(root))


@cache
def _load_parser() -> Lark:
    rules = files(__package__).joinpath("grammar.lark").read_text(encoding="utf-8")
    terminals = "".join(f"{name}: /{pattern}/i\n" for name, pattern in TERMINALS.items())
    return Lark(rules + terminals, parser="lalr", lexer="basic")


def _parse_tree(text: str) -> Tree[Token]:
    try:
        tree = _load_parser().parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        is_at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text) if is_at_end else error.pos_in_stream or 0
        actual = "the end" if is_at_end else repr(text[position:].split()[0])
        accepted = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
        *others, last = [words for name, words in TERMINAL_DESCRIPTIONS.items() if name in accepted]
        choices = f"{', '.join(others)} or {last}" if others else last
        raise _make_syntax_error(position, f"found {actual}, but expected {choices}") from None
    tokens = list(_load_parser().lex(text))
    depth = max(accumulate((t.type == "_OPEN") - (t.type == "_CLOSE") for t in tokens))
    if max(depth, sum(t.type in ("_NOT", "_WITHOUT", "UNRELATED") for t in tokens)) > MAX_DEPTH:
        raise InvalidArgumentError(
            f"the spatial query nests too deeply; use at most {MAX_DEPTH} levels of parentheses"
            f" and {MAX_DEPTH} of 'not'"
        )
    _check_term_count(len(list(tree.find_data("term"))))
    return tree


def _check_term_count(term_count: int) -> None:
    if term_count > MAX_TERMS:
        raise InvalidArgumentError(
            f"the spatial query has {term_count} terms; use at most {MAX_TERMS}"
        )


def _make_syntax_error(position: int, problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"the spatial query cannot be read at character {position + 1}: {problem}"
    )


def _build_node(tree: Tree[Token]) -> Node:
    tokens = [child for child in tree.children if isinstance(child, Token)]
    parts = tuple(_build_node(child) for child in tree.children if isinstance(child, Tree))
    match tree.data:
        case "term":
            return _build_term(tokens)
        case "any":
            return Or(parts)
        case "all":
            return build_conjunction(parts)
        case "negation":
            return Not(parts[0] if len(parts) == 1 else Or(parts))
    keyword, position = tokens[0], tokens[0].start_pos or 0
    if not all(map(list_head_terms, parts)):
        raise _make_syntax_error(
            position, f"'{keyword}' needs a thing on each side; write 'dog not on sofa'"
        )
    if tree.data == "between":
        sides = parts[1:] if len(parts) == 3 else split_plural_operand(parts[1])
        if not sides:
            raise _make_syntax_error(
                position, "'between' needs two things; write 'cup between fork and knife'"
            )
        return build_between(parts[0], *sides)
    related = Relation(parts[0], keywords.parse_relation(keyword), parts[1])
    return related if tree.data == "related" else And((parts[0], Not(related)))


def _build_term(tokens: list[Token]) -> Node:
    position = keywords.parse_position(tokens.pop()) if tokens[-1].type == "PLACE" else ""
    quoted = tokens.pop() if tokens[-1].type == "QUOTED" else None
    if quoted is not None and not quoted[1:-1].strip():
        raise _make_syntax_error(quoted.start_pos or 0, "the quotes are empty; put a name in them")
    term = noun_phrases.parse_noun_phrase(" ".join(tokens), quoted or "", position)
    if (
        len(term.colours) > 1
        and not term.word
        and tokens[-1].lower() not in noun_phrases.GENERIC_NOUNS
    ):
        return And(
            tuple(
                noun_phrases.parse_noun_phrase(f"{colour} thing", position=position)
                for colour in term.colours
            )
        )
    return term
