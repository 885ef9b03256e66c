"""Text-level normalisation of a typed query: strip boilerplate and rewrite idioms."""

import re
import unicodedata

from regio_indexer.describe.colours import COLOUR_NAMES
from regio_server.search.spatial.dictionary import normalise_verb
from regio_server.search.spatial.keywords import (
    BASE_VERBS,
    DOUBLE_QUOTED,
    PHOTO,
    POSITION,
    POSTURE,
    RELATION,
    WORD_END,
    build_alternation,
)
from regio_server.search.spatial.plurals import to_singular
from regio_server.search.spatial.query import MONOCHROME, Node, Not, Term

_REQUEST_PATTERN = build_alternation(
    "please|can you|could you|show me|show us|find me|find|give me|get me|search for|look for"
    "|looking for|i want|i need|i would like|i am looking for|where is|where are|there is"
    "|there are|is there|are there|this is|do i have|do we have|do you have|to see|to find"
    "|all of|(?:only|show|list|get)(?= all | an? | any | the | my | photos| pictures| images)"
)
_DETERMINERS_PATTERN = (
    rf"(?:{build_alternation('all|an?|any|some|the|my|our|every|which|what|those')} )*"
)
_SHOWING_PATTERN = build_alternation(
    "of|with|showing|containing|featuring|depicting|having|where|in which"
    "|(?:that |which )?(?:shows?|have|has|contains?|includes?|features?|depicts?)"
)
_PHOTOS_OF_PATTERN = (
    rf"{_DETERMINERS_PATTERN}{PHOTO}"
    rf"(?: {_SHOWING_PATTERN}|:|(?= (?:without|no|that do|that does) ))"
)
PREFIX_PATTERN = re.compile(
    rf"^(?:(?:{_REQUEST_PATTERN}|{_PHOTOS_OF_PATTERN})[\s,:]*)+", re.IGNORECASE
)
SUFFIX_PATTERN = re.compile(
    r"(?:[\s,]+(?:please|thanks|photos|photographs|pictures|pics|images|photo))+$", re.IGNORECASE
)

_GREYSCALE_PATTERN = build_alternation(
    "black (?:and|&|n) white|black-and-white|b&w|b & w|b/w|bw|monochrome|gr[ae]yscale"
)
_MONOCHROME_PATTERN = re.compile(
    rf"(?<!\S)(?P<negation>(?:not|no|non|without|except)[ -])?(?:"
    rf"{_DETERMINERS_PATTERN}{_GREYSCALE_PATTERN} (?:{PHOTO}|photography|ones)"
    rf"(?: {_SHOWING_PATTERN})?"
    rf"|(?:{PHOTO} )?in {_GREYSCALE_PATTERN}(?=$|,| with| and )|^{_GREYSCALE_PATTERN}$"
    rf"|^{PHOTO} (?:that|which) are {_GREYSCALE_PATTERN}"
    rf"|{build_alternation('b&w|b/w|monochrome|gr[ae]yscale')})",
    re.IGNORECASE,
)

_FRAME_PATTERN = f"(?:{PHOTO}|frame|scene|sight|view)"
# Patterns and their replacements, applied in order.
IDIOM_REPLACEMENTS = {
    r"(that|there|which|who|where)['\u2019]s": r"\1 is",
    rf"(\w+)['\u2019]s(?= {RELATION})": r"\1 is",
    r"i['\u2019]m": "i am",
    r"i['\u2019]d": "i would",
    r"(do|does|is|are)n['\u2019]?t": r"\1 not",
    r"(left|right)[ -]hand side": r"\1 side",
    r"(?:to|on|at) (?:its|his|her|their) (left|right)(?: side)?(?=$|,| and )": r"\1 of it",
    rf"{POSTURE}(?= {POSITION})": "",
    rf"({'|'.join(COLOUR_NAMES)})[ -]colou?red": r"\1",
    r"side by side": "near each other",
    r"nearby|close by": "near it",
    r"on top(?=$|,| and )": "on it",
    rf"(?:anywhere |somewhere )?in (?:the |this |a )?{_FRAME_PATTERN}(?! of| frame)": "",
    rf"(left|right|top|bottom|middle|cent(?:re|er)|corner)"
    rf"(?: side)? of (?:the )?{_FRAME_PATTERN}": r"\1",
    r"w/out": "without",
    r"w/(?!o\b)": "with ",
}


def normalise_whitespace(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def strip_boilerplate(text: str) -> tuple[str, list[Node]]:
    """Return the subject description in `text`, and the clauses about the photo as a whole.

    `Show me b&w photos of dogs!` gives `dogs` and the monochrome term. Quoted text is unchanged.
    """
    parts, clauses = re.split(f"({DOUBLE_QUOTED})", text.rstrip(".!?… ")), list[Node]()
    for index in range(0, len(parts), 2):
        part = _rewrite_idioms(parts[index])
        if index == 0:
            part = PREFIX_PATTERN.sub("", part)
        if match := _MONOCHROME_PATTERN.search(part):
            clauses = [Not(Term(MONOCHROME)) if match["negation"] else Term(MONOCHROME)]
            part = f"{part[: match.start()]} {part[match.end() :]}"
        parts[index] = part
    return SUFFIX_PATTERN.sub(
        "", PREFIX_PATTERN.sub("", normalise_whitespace("".join(parts)))
    ), clauses


def _rewrite_idioms(text: str) -> str:
    for pattern, replacement in IDIOM_REPLACEMENTS.items():
        text = re.sub(
            rf"\b(?:{pattern})(?:(?<=/)|{WORD_END})", replacement, text, flags=re.IGNORECASE
        )
    return re.sub(rf"(\w+) ({BASE_VERBS})", _inflect_verb, text, flags=re.IGNORECASE)


def _inflect_verb(match: re.Match[str]) -> str:
    """`people ride` becomes `people riding`. After a singular it is a noun: `bus ride`."""
    noun, verb = match[1].lower(), match[2].lower()
    return match[0] if to_singular(noun) == noun else f"{match[1]} {normalise_verb(verb)}"
