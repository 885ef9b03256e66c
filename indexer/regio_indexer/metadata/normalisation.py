"""Text normalisation for search, independent of the database's locale."""

import re
import unicodedata

# Accents, and the optional vowel marks of Hebrew and Arabic.
_ACCENT_PATTERN = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
    "\u0610-\u061a\u0640\u064b-\u065f\u0670]"
)
# Scripts that are searched by substring. Indic scripts and Thaana separate words, but attach
# suffixes. Chinese, Japanese, Thai, Lao, Khmer, Burmese and others do not separate words, and
# Korean joins compounds.
_PREFIX_SCRIPTS = "\u0780-\u07bf\u0900-\u0dff"
_SUBSTRING_SCRIPTS = _PREFIX_SCRIPTS + (
    "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u1900-\u1c7f"
    "\u3005-\u3007\u3040-\ua4cf\ua800-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"
)
_MARKS = "".join(
    character
    for character in re.findall(f"[{_SUBSTRING_SCRIPTS}]", "".join(map(chr, range(0xAC00))))
    if unicodedata.category(character).startswith("M")
)
_SUBSTRING_LETTER = rf"(?=[^\W\d])[{_SUBSTRING_SCRIPTS}]"
_SUBSTRING_TERM = re.compile(f"(?:{_SUBSTRING_LETTER}[{_MARKS}]*)+")
_TOKEN_PATTERN = re.compile(rf"\d+|{_SUBSTRING_LETTER}|[^\W\d_{_SUBSTRING_SCRIPTS}]+")
_ZERO_WIDTH = re.compile("[\u200b-\u200d]")  # full_text_search.sql removes them too
_EXTENSION_PATTERN = re.compile(r"\.[a-z][a-z0-9]{1,3}$", re.IGNORECASE)


def normalise_text(text: str) -> str:
    """Tokenise `text` and remove case and accents: "Été_2019" becomes "ete 2019".

    In scripts that are searched by substring, each letter is a token. These tokens only select
    candidates, which must also match `build_substring_patterns`.
    """
    return " ".join(_TOKEN_PATTERN.findall(normalise_keyword(text)))


def normalise_keyword(keyword: str) -> str:
    """Remove case and accents but keep punctuation, so that C and C++ are distinct keywords."""
    unaccented = _ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", keyword).casefold())
    return " ".join(unicodedata.normalize("NFC", unaccented).split())


def normalise_filename(filename: str) -> str:
    """Normalise `filename` without its extension."""
    return normalise_text(_EXTENSION_PATTERN.sub("", filename))


def build_substring_patterns(query: str) -> list[str]:
    """Return a PostgreSQL regular expression for each substring-searched term of `query`.

    A match may not end before a combining mark, which would change its last syllable.
    """
    terms = _SUBSTRING_TERM.findall(normalise_keyword(_ZERO_WIDTH.sub("", query)))
    word_start = f"(?:(?<![{_PREFIX_SCRIPTS}])|(?<=[\u0964-\u096f]))"  # or after a danda or digit
    return [
        f"{word_start if re.match(f'[{_PREFIX_SCRIPTS}]', term) else ''}{term}(?![{_MARKS}])"
        for term in terms
    ]


def remove_substring_terms(query: str) -> str:
    return _SUBSTRING_TERM.sub(" ", normalise_keyword(query))
