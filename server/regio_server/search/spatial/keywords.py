"""Keyword patterns shared by the spatial query grammar and the natural-language tokenizer."""

import re
from collections.abc import Iterable

WORD_CHARACTER = r"[\w'\u2019&-]"
# Keywords match only whole words, so "on-ramp" and "orchid" contain none.
WORD_END = f"(?!{WORD_CHARACTER})"


def build_alternation(alternatives: str | Iterable[str]) -> str:
    """Return a pattern that matches any of `alternatives` as whole words, longest first.

    A string argument is split at `|`. An alternative may contain groups, but not nested groups.
    """
    choices = (
        re.split(r"\|(?![^()]*\))", alternatives) if isinstance(alternatives, str) else alternatives
    )
    return f"(?:{'|'.join(sorted(choices, key=len, reverse=True))}){WORD_END}".replace(" ", r"\s+")


def _build_side_pattern(side: str) -> str:
    prefixes = "", "to ", "on ", "at ", "to the ", "on the ", "at the ", "off to the "
    return "|".join(
        f"{prefix}{side}{suffix}" for prefix in prefixes for suffix in (" of", " side of")
    )


# Photos have no depth, so `behind` maps to `near`. `in` maps to `touching`: a man in a suit.
RELATION_PHRASES = {
    "left of": _build_side_pattern("left"),
    "right of": _build_side_pattern("right"),
    "above": "above|over|higher than",
    "below": "below|under|underneath|beneath|lower than",
    "on": "on|on top of|on the top of|upon|atop|riding|riding on|rides",
    "near": "near|near to|next to|close to|beside|alongside|adjacent to|by|behind|in front of",
    "touching": "touching|in|in the middle of|in the centre of|in the center of|against"
    "|holding|holds|carrying|carries|wearing|wears",
    "inside": "inside|inside of|within|surrounded by",
    "containing": "containing",
}
RELATION_VERBS = build_alternation(
    "riding|rides|holding|holds|carrying|carries|wearing|wears|touching"
)
# Present tenses that are verbs after a plural, and nouns elsewhere.
BASE_VERBS = build_alternation(
    "ride|hold|carry|wear|sit|stand|lie|eat|play|walk|run|sleep|fly|swim|graze"
)
COPULA = (
    rf"(?:(?:that|which|who)\s+)?{build_alternation('is|are|was|were|has been|have been|can be')}"
)
PHOTO = build_alternation("(?:photo|photograph|picture|pic|image|shot|snapshot)s?")
# Words that do not change the meaning of the relation that follows them.
POSTURE = build_alternation(
    "sitting|sits|seated|standing|stands|lying|laying|lies|resting|rests|parked|placed|perched"
    "|sat|stood|lay|lays|(?:sitting|sits|lying|lies|laying) down|positioned|situated|located"
    "|seen|shown|pictured|visible|appears?|appearing|being"
    "|right|just|directly|immediately|somewhere|slightly|very"
)
RELATION = rf"(?:{POSTURE}\s+){{0,3}}{build_alternation('|'.join(RELATION_PHRASES.values()))}"

_SIDE, _THE = "(?:left|right)", r"\s+(?:the\s+)?"
POSITION = (
    rf"(?:(?:at|in){_THE}(?:top|bottom)(?:[\s-]+{_SIDE}(?:\s+corner)?)?"
    rf"|(?:at|on|to){_THE}{_SIDE}(?:\s+side)?"
    rf"|(?:at|in){_THE}(?:centre|center|middle)){WORD_END}"
    rf"(?!\s+(?:side\s+)?of{WORD_END})"
)

WITH = build_alternation("with|along with|together with|as well as|plus|but")
WITHOUT = build_alternation("without|with no|but not|but no|except|except for|excluding|minus")
DOUBLE_QUOTED = r"""["“”„«»][^"“”„«»\x00]*["“”„«»]"""
QUOTED = DOUBLE_QUOTED + r"""|['\u2018][^'\u2018\u2019\x00]*['\u2019]"""


def parse_relation(text: str) -> str:
    """Return the name of the relation at the end of `text`, which matches RELATION."""
    names_by_offset = {
        match.start(): name
        for name, phrases in RELATION_PHRASES.items()
        if (match := re.search(rf"(?<!\S){build_alternation(phrases)}$", text, re.IGNORECASE))
    }
    return names_by_offset[min(names_by_offset)]


def parse_position(text: str) -> str:
    """Return the name of the position in `text`, which matches POSITION."""
    names = "top", "bottom", "left", "right"
    return " ".join(name for name in names if re.search(name, text, re.IGNORECASE)) or "centre"
