"""Tokenize an English phrase into noun phrases and connectives, using word lists."""

import re
from dataclasses import dataclass, replace
from itertools import groupby

from regio_server.search.spatial import keywords, noun_phrases
from regio_server.search.spatial.counts import COUNT_PATTERN
from regio_server.search.spatial.dictionary import is_known_noun
from regio_server.search.spatial.keywords import COPULA, POSTURE, WORD_END, build_alternation
from regio_server.search.spatial.query import Term

POSSESSION_PATTERN = build_alternation(
    "has|have|having|contain|contains|including|featuring|showing|shows|accompanied by"
)
# The first matching kind is used. A `link` is a connective with no scored relation.
TOKEN_PATTERNS = {
    "quoted": keywords.QUOTED,
    "joined": noun_phrases.MULTIWORD_PATTERN,
    "place": keywords.POSITION,
    "between": rf"(?:{POSTURE}\s+)?(?:in\s+)?between{WORD_END}",
    "passive": rf"(?:being\s+)?(?:ridden|held|carried|worn)\s+by{WORD_END}",
    "relation": keywords.RELATION,
    "reciprocal": build_alternation("each other|one another"),
    "nobody": build_alternation("nobody|no one|no-one|noone"),
    "not": build_alternation(
        "not|no|0|zero|never|neither|without|w/o|sans|except|except for|excluding|exclude|minus"
        "|lacking"
        r"|other than|apart from|free of|instead of|rather than|do not|does not|\w+n['\u2019]t"
    )
    + r"|(?<!\S)-(?=[^\W\d])",
    "or": build_alternation("or|nor|and/or") + r"|\||(?<=[^\W\d]{2})/(?=[^\W\d]{2})| / ",
    "and": build_alternation(r"and|&|\+"),
    "comma": "[,;]",
    "parenthesis": "[()]",
    "copula": COPULA,
    "with": f"{keywords.WITH}|{POSSESSION_PATTERN}",
    "filler": build_alternation("there|that|which|who|both|either|also|too|together|please|at all"),
    "link": build_alternation(
        "at|to|from|into|onto|through|across|along|around|among|towards?|past|during|while|as"
        "|for|off|out of|up|down|outside|outside of|when|where|being|full of"
    ),
    "verb": build_alternation(
        "eats|plays|looks|walks|runs|jumps|sleeps|swims|grazes|throws|catches"
    ),
    "word": noun_phrases.WORD_PATTERN,
}
TOKEN_PATTERN = re.compile(
    "|".join(f"(?P<{k}>{pattern})" for k, pattern in TOKEN_PATTERNS.items()), re.IGNORECASE
)

MAX_MODIFIERS = 6  # the maximum number of articles, counts, sizes and colours before a name
# After a noun, a word with such an ending is treated as a verb, unless NON_VERB_PATTERN matches.
PARTICIPLE_PATTERN = re.compile(r"\w*[aeiouy]\w*ing|\w{2,}[^e]ed")
NON_VERB_PATTERN = re.compile(
    build_alternation(
        r"\w*thing|building|painting|drawing|carving|ceiling|icing|frosting|topping|dressing"
        "|railing|awning|wedding|evening|morning|lightning|lighting|pudding|dumpling|duckling"
        "|seedling|earring|bedding|siding|parking|dining|living|frying|vending|sewing|shopping"
        "|rocking|wrapping|cutting board|chopping board|swimming pool|washing machine"
        "|steering wheel|fishing boat|sailing boat|bowling ball|sleeping bag|boxing glove"
    ).removesuffix(WORD_END)
)
PHOTO_OF_PATTERN = re.compile(
    r"(.*\b(?:photo|photograph|picture|image|shot|view|close.?up) of) ", re.I
)
PRONOUN_PATTERN = re.compile("it|them|him|her|itself|himself|herself")
# Nouns that have no bounding box.
NON_OBJECT_PATTERN = re.compile(
    "other|another|top|side|front|back|left|right"
    "|background|foreground|distance|air|view|sight|scene"
    r"|(\w+ )?(day|night|morning|evening)|dusk|dawn|winter|summer|spring|autumn"
)


@dataclass(frozen=True)
class PhraseToken:
    kind: str  # "thing", "nothing", "pronoun", or a key of TOKEN_PATTERNS
    text: str
    term: Term = Term()  # noqa: RUF009, as a Term is frozen
    is_quoted: bool = False


def tokenize_phrase(text: str) -> list[PhraseToken]:
    raw_tokens = [
        PhraseToken(match.lastgroup or "", match[0]) for match in TOKEN_PATTERN.finditer(text)
    ]
    tokens: list[PhraseToken] = []
    for is_word_run, run in groupby(
        raw_tokens, lambda token: token.kind in ("word", "joined", "quoted")
    ):
        if is_word_run:
            tokens += _split_at_verbs(list(run), _expects_verb(tokens))
            continue
        for token in run:
            if token.kind == "nobody":
                tokens += [PhraseToken("not", "no"), PhraseToken("thing", "one", Term("person"))]
            else:
                tokens.append(token)
    return tokens


def build_noun_token(phrase: str, quoted: str = "") -> PhraseToken:
    """A colour or size before an unknown noun is part of the name: `Big Ben`, `Red Square`."""
    term = noun_phrases.parse_noun_phrase(phrase, quoted)
    if (term.colours or term.size) and term.word and not (quoted or is_known_noun(term.word)):
        adjective = re.search(
            rf"\b(?:{noun_phrases.COLOUR_LIST_PATTERN}|{build_alternation(noun_phrases.SIZE_WORDS)})",
            phrase.lower(),
        )
        if adjective and not term.has_count:
            term = Term(phrase.lower()[adjective.start() :])
    return PhraseToken("thing", f"{phrase} {quoted}".strip(), term, bool(quoted))


def _expects_verb(previous: list[PhraseToken]) -> bool:
    """Whether a participle here is a verb: after a copula, or as in `running or jumping`."""
    kinds = [token.kind for token in previous]
    return kinds[-1:] == ["copula"] or ("verb" in kinds and kinds[-1] in ("or", "and"))


def _split_at_verbs(words: list[PhraseToken], expects_verb: bool) -> list[PhraseToken]:
    """Split the consecutive `words` into noun phrases at each verb."""
    tokens: list[PhraseToken] = []
    phrase: list[PhraseToken] = []
    for index, word in enumerate(words):
        rest = [token.text.lower() for token in words[index:]]
        if _is_verb(rest, phrase) if phrase else expects_verb and _is_participle(rest):
            tokens += [*_tokenize_noun_phrase(phrase), PhraseToken("verb", word.text)]
            phrase = []
        else:
            phrase.append(word)
    return tokens + _tokenize_noun_phrase(phrase)


def _is_participle(words: list[str]) -> bool:
    if words[0].endswith("ed") and len(words) > 1:  # a long haired cat
        return False
    return bool(PARTICIPLE_PATTERN.fullmatch(words[0])) and not NON_VERB_PATTERN.match(
        " ".join(words)
    )


def _is_verb(words: list[str], preceding: list[PhraseToken]) -> bool:
    """Return whether `words[0]` is a verb whose subject is `preceding`."""
    has_subject = (
        noun_phrases.parse_noun_phrase(
            " ".join([*(token.text for token in preceding[-MAX_MODIFIERS:]), "_"])
        ).word
        != "_"
    )
    if not has_subject or "of" in (words[0], preceding[-1].text.lower()):
        return False
    next_word = words[1] if len(words) > 1 else ""
    has_object = next_word in noun_phrases.DETERMINERS or bool(
        next_word.isalpha() and re.fullmatch(COUNT_PATTERN, next_word)
    )
    return has_object or _is_participle(words)


def _tokenize_noun_phrase(phrase: list[PhraseToken]) -> list[PhraseToken]:
    text = " ".join(token.text for token in phrase)
    if prefix := PHOTO_OF_PATTERN.match(text):
        return [
            PhraseToken("link", noun_phrases.strip_determiners(prefix[1])),
            *tokenize_phrase(text[prefix.end() :]),
        ]
    quoted = phrase[-1].text if phrase and phrase[-1].kind == "quoted" else ""
    if not text or (quoted and not quoted[1:-1].strip()):
        return []
    noun = build_noun_token(text.removesuffix(quoted).strip(), quoted)
    if not quoted and PRONOUN_PATTERN.fullmatch(noun.term.word):
        return [PhraseToken("pronoun", text)]
    if not quoted and NON_OBJECT_PATTERN.fullmatch(noun.term.word):
        return [replace(noun, kind="nothing")]
    return [noun]
