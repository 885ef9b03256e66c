"""The count at the start of a noun phrase: `3`, `at least two`, `a couple of`."""

import re
from collections.abc import Callable

from regio_server.search.spatial.keywords import WORD_END, build_alternation
from regio_server.search.spatial.query import MAX_COUNT

CountRange = tuple[int, int | None]  # inclusive (min_count, max_count)

NUMBER_WORDS = [
    *("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    *("nineteen", "twenty"),
]
NUMBER_PATTERN = f"(?:[1-9][0-9]?|{'|'.join(NUMBER_WORDS)})"

# N is a placeholder for a number. The first matching template is used.
COUNT_TEMPLATES: dict[str, Callable[..., CountRange]] = {
    r"at least N|no (?:fewer|less) than N|N or more|N\+": lambda n: (n, None),
    "at most N|up to N|no more than N|N or (?:fewer|less)": lambda n: (1, n),
    "more than N": lambda n: (n + 1, None),
    "(?:fewer|less) than N": lambda n: (1, n - 1),
    "N (?:to|or) N|N-N|between N and N": lambda n, m: (n, m),
    "(?:exactly |just |only )?N": lambda n: (n, n),
    "a single|a lone": lambda: (1, 1),
    "(?:a )?pair of": lambda: (2, 2),
    "(?:a )?couple of": lambda: (2, 3),
    "a few": lambda: (2, 5),
    "multiple": lambda: (2, None),
    "several|(?:a )?(?:group|herd|flock) of": lambda: (3, None),
    "many|lots of|a lot of|(?:a )?crowd of": lambda: (5, None),
}
# After a number, these make it part of a name: a 5 star hotel, a one way street.
UNIT_PATTERN = build_alternation(
    "years? old|months? old|year|way|star|story|storey|door|wheel|wheeler|lane|piece|tier|layer"
    "|inch|foot|speed|eyed|legged|wheeled|hundred|thousand|am|pm|o'clock|d|"
    + "|".join(NUMBER_WORDS)
)


def _expand_template(template: str) -> str:
    return f"(?:{template.replace('N', NUMBER_PATTERN)})".replace(" ", r"\s+")


COUNT_PATTERN = f"(?:{'|'.join(map(_expand_template, COUNT_TEMPLATES))}){WORD_END}"


def split_count(phrase: str) -> tuple[CountRange | None, str]:
    """Return the leading count or None, and the rest of `phrase` (lowercase, single-spaced)."""
    for template, to_range in COUNT_TEMPLATES.items():
        if match := re.match(
            rf"({_expand_template(template)}) (?!{UNIT_PATTERN} )(?:of )?", phrase
        ):
            numbers = re.findall(rf"\b{NUMBER_PATTERN}\b", match[1])
            min_count, max_count = to_range(
                *(int(n) if n.isdigit() else NUMBER_WORDS.index(n) + 1 for n in numbers)
            )
            if 1 <= min_count <= (min_count if max_count is None else max_count) <= MAX_COUNT:
                return (min_count, max_count), phrase[match.end() :]
            break
    return None, phrase
