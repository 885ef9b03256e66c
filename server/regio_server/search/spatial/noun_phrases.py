"""Parse a noun phrase, such as `two big black and white dogs`, into a Term."""

import re

from regio_indexer.describe.colours import COLOUR_NAMES
from regio_server.search.spatial.counts import COUNT_PATTERN, split_count
from regio_server.search.spatial.keywords import PHOTO, WORD_CHARACTER, build_alternation
from regio_server.search.spatial.plurals import to_singular
from regio_server.search.spatial.query import MONOCHROME, Term

DETERMINERS = {
    "a",
    "an",
    "the",
    "some",
    "any",
    "another",
    "my",
    "our",
    "his",
    "her",
    "its",
    "their",
    "your",
    "this",
    "these",
    "those",
    "all",
    "every",
}
GENERIC_NOUNS = {"thing", "area", "region", "things", "something", "anything"}
SIZE_WORDS = {"large": "large", "big": "large", "small": "small", "little": "small"}
PERSON_PRONOUNS = {"someone", "somebody", "anyone", "anybody"}

# Names that contain a keyword.
FIXED_NAME_PATTERN = build_alternation(
    "salt and pepper|fish and chips|mac and cheese|macaroni and cheese|bread and butter"
    "|peanut butter and jelly|bed and breakfast|rock and roll|gin and tonic|track and field"
    r"|walk in closet|check in desk|carry on bag|jack in the box"
    r"|close up|pick up truck|no \w+ signs?|do not \w+ signs?"
)
# Names that start with a colour or a size, which does not describe their pixels.
COMPOUND_NOUN_PATTERN = build_alternation(
    "red (?:panda|fox|foxe|deer|squirrel|onion)s?|(?:white|red) wines?|blue (?:whale|cheese)s?"
    "|orange (?:juice|tree|fruit)s?|white (?:house|bread|chocolate)s?|green (?:onion|house)s?"
    "|big cats?|(?:little|small|big) (?:girl|boy|kid|child|children|baby|babie)s?"
)
_COLOUR_PATTERN = build_alternation([*COLOUR_NAMES, "gray", "#[0-9a-f]{6}"])
_MULTIPLE_COLOURS_PATTERN = (
    rf"{_COLOUR_PATTERN}(?:(?:,?\s+and|\s+&|,)\s+{_COLOUR_PATTERN})+(?!,?\s+or\s+{_COLOUR_PATTERN})"
)
COLOUR_LIST_PATTERN = f"{_MULTIPLE_COLOURS_PATTERN}|{_COLOUR_PATTERN}"
# A multi-word part of a noun phrase that is not split at the keywords in it.
MULTIWORD_PATTERN = f"{FIXED_NAME_PATTERN}|{_MULTIPLE_COLOURS_PATTERN}|{COUNT_PATTERN}"
WORD_PATTERN = rf"#?\w{WORD_CHARACTER}*"


def parse_colour(word: str) -> str:
    """Return the basic colour name or #rrggbb for `word`, or "" if it is not a colour."""
    return word.replace("gray", "grey") if re.fullmatch(_COLOUR_PATTERN, word) else ""


def strip_determiners(phrase: str) -> str:
    return re.sub(rf"^(?:{build_alternation(DETERMINERS)} )+", "", phrase, flags=re.IGNORECASE)


def parse_noun_phrase(phrase: str, quoted: str = "", position: str = "") -> Term:
    """Parse `phrase` into a Term. `quoted` includes its quotes, and ends the name verbatim."""
    words = phrase.lower().split() + [quoted] * bool(quoted)
    while len(words) > 1 and words[0] in DETERMINERS and not split_count(" ".join(words))[0]:
        del words[0]
    count, rest = split_count(" ".join([*words[:-1], "_"]))
    size, colours, excluded, words = _split_adjectives([*rest.split()[:-1], words[-1]])
    if quoted:
        words[-1:] = quoted[1:-1].lower().split()
    name = " ".join(words)
    if count and not quoted:
        if to_singular(name) == name and "pair of" in phrase.lower() and name.endswith("s"):
            count = None  # a pair of scissors
        name = to_singular(name)
    if not quoted and (match := re.fullmatch(rf"(?:some|any)thing ({_COLOUR_PATTERN})", name)):
        name, colours = "", (*colours, parse_colour(match[1]))
    elif not quoted and colours == ("black", "white") and re.fullmatch(PHOTO, name):
        name, colours = MONOCHROME, ()
    elif not quoted and name != "orange" and parse_colour(name):
        name, colours = "", (*colours, parse_colour(name))
    elif not quoted:
        name = "" if name in GENERIC_NOUNS else "person" if name in PERSON_PRONOUNS else name
    min_count, max_count = count or (1, None)
    colours = tuple(dict.fromkeys(colours))
    return Term(
        name,
        size,
        position,
        colours=colours,
        min_count=min_count,
        max_count=max_count,
        excluded_colours=excluded,
    )


def _split_adjectives(words: list[str]) -> tuple[str, tuple[str, ...], tuple[str, ...], list[str]]:
    """Return the leading size, colours and excluded colours, and the other words (at least one)."""
    size, colours, excluded = "", list[str](), list[str]()
    while len(words) > 1 and not re.match(COMPOUND_NOUN_PATTERN, " ".join(words)):
        if not size and words[0] in SIZE_WORDS:
            size = SIZE_WORDS[words[0]]
        elif colour := parse_colour(words[0].rstrip(",")):
            colours.append(colour)
        elif colour := parse_colour(words[0].removeprefix("non-")):
            excluded.append(colour)
        elif words[0] not in DETERMINERS and not (colours and words[0] in ("and", "&")):
            break
        words = words[1:]
    return size, tuple(colours), tuple(excluded), words
