"""Normalisation of class names for storage and for comparison."""

import re
import unicodedata

# Unicode's default ignorable characters, and the Braille blank. Joiners and selectors shape
# their neighbours, as in Persian or an emoji, so they are stored but not compared.
_SHAPING_CHARACTERS = re.compile("[\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0020-\U000e01ef]")
# Common in pasted text: soft hyphens, directional marks and zero-width spaces.
_INVISIBLE_CHARACTERS = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f"
    "\u2800\u3164\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e001f]"
)
_POSTGRESQL_CASE_MAP = str.maketrans("\u0130\u03c3\u03c2", "i\u03a3\u03a3")


def clean_class_name(name: str) -> str:
    """Return the stored form of `name`: NFC, with single spaces and no invisible characters."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE_CHARACTERS.sub("", name)).split())


def casefold_class_name(name: str) -> str:
    """Return the comparison key of `name`. Names equal under PostgreSQL's lower() get equal keys.

    PostgreSQL lowercases each character independently, whereas Python maps a dotted capital I to
    two characters, and chooses between the small sigmas by their position in the word.
    """
    return (
        clean_class_name(_SHAPING_CHARACTERS.sub("", name)).translate(_POSTGRESQL_CASE_MAP).lower()
    )
