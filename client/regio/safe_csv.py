"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

# Leading quotes match too, so that escaping is reversible.
_FORMULA_PATTERN = re.compile(r"'*\s*[=+\-@]|'*[\t\r\n]")


def escape_formula(cell: object) -> object:
    """Prefix `cell` with a quote if a spreadsheet would evaluate it as a formula."""
    if not isinstance(cell, str):
        return cell
    text = cell.encode(errors="backslashreplace").decode()  # a file name may not be UTF-8
    return f"'{text}" if _FORMULA_PATTERN.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_PATTERN.match(text[1:]) else text


def write_csv(output: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `header` and `rows`. Text is always quoted, as some locales split on semicolons."""
    csv.writer(output).writerow(header)
    csv.writer(output, quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(escape_formula, row) for row in rows
    )


@contextmanager
def write_atomically(path: Path) -> Iterator[TextIO]:
    """Open a temporary file that replaces `path` on success. CSV gets the BOM that Excel needs."""
    temporary_path = path.with_name(f".{path.name}.part")
    encoding = "utf-8-sig" if path.suffix.lower() == ".csv" else "utf-8"
    try:
        with temporary_path.open("w", encoding=encoding, newline="") as file:
            yield file
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
