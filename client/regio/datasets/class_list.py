"""Parsing of the class list, which maps mask values to class names."""

import re
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from regio.errors import InvalidError
from regio.files import read_text
from regio.safe_csv import unescape_formula

CLASS_LIST_FILE_NAMES = ("classes.txt", "labelmap.txt")

_HEADER_PATTERN = re.compile(r".*:|classes|labels|categories|(class|label|category).?names?", re.I)
_TITLE_HINT_PATTERN = re.compile(r"class|label|categor|name|list|data|legend|mask|\d")
_LABELMAP_PATTERN = re.compile(r"([^:]+):[\d, ]*:[^:]*:[^:]*")  # CVAT's name:colour:parts:actions
_NUMBERED_LINE_PATTERN = re.compile(r"(\d{1,9})[\s:,;=.)]+(.+)")
_CSV_CELL_PATTERN = re.compile(r'"?(.*?)"?[\s,;]*')  # quotes, and the empty cells of wider rows


@dataclass(frozen=True)
class ClassList:
    names: list[str]
    may_have_title: bool  # the first line may be a title; only the masks' values can tell


def read_class_list(file: Path) -> ClassList:
    """Parse `file`: one class per line, indexed from 0, or CVAT's labelmap. Skips header lines."""
    lines = list(enumerate(map(_parse_cell, read_text(file).rstrip().splitlines()), start=1))
    lines = list(dropwhile(lambda line: _is_header(line[1]), lines))
    if not lines:
        raise InvalidError(f"{file} names no class")
    for line_number, text in lines:
        if not text or text.startswith("#"):
            raise InvalidError(
                f"line {line_number} of {file} is {'a comment' if text else 'empty'}; a mask's "
                "values are line numbers, so from the first class on, each line must name one"
            )
    texts = [text for _, text in lines]
    if matches := _match_all_lines(_LABELMAP_PATTERN, texts):
        return ClassList([match[1] for match in matches], False)
    if matches := _match_all_lines(_NUMBERED_LINE_PATTERN, texts):
        class_numbers = [int(match[1]) for match in matches]
        if class_numbers == list(range(len(texts))):
            return ClassList([match[2] for match in matches], False)
        raise InvalidError(
            f"the lines of {file} start with numbers, but not with 0, 1, 2 and so on; number them "
            "so, as the masks do, or leave the numbers out"
        )
    return ClassList(texts, _may_be_title(texts[0], texts[1:]))


def _parse_cell(line: str) -> str:
    match = _CSV_CELL_PATTERN.fullmatch(line.strip())
    return unescape_formula(match[1].strip()) if match else ""


def _is_header(text: str) -> bool:
    return text.startswith("#") or bool(
        _HEADER_PATTERN.fullmatch(text) and not _LABELMAP_PATTERN.fullmatch(text)
    )


def _match_all_lines(pattern: re.Pattern[str], lines: list[str]) -> list[re.Match[str]]:
    matches = [match for match in map(pattern.fullmatch, lines) if match]
    return matches if len(matches) == len(lines) else []


def _may_be_title(first_line: str, other_lines: list[str]) -> bool:
    """Return False only if `first_line` looks like a class name.

    That is: lower case, no more words than the longest of `other_lines`, and no title keyword.
    """
    max_word_count = max((len(text.split()) for text in other_lines), default=1)
    is_class_like = (
        first_line.islower()
        and first_line[0].isalpha()
        and len(first_line.split()) <= max_word_count
    )
    return not is_class_like or bool(_TITLE_HINT_PATTERN.search(first_line))
