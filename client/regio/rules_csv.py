"""Read and write rules as CSV, in the dialects that spreadsheets save."""

import csv
import io
import re
from collections.abc import Iterable
from typing import NamedTuple, TextIO

from regio.errors import InvalidError
from regio.files import read_text
from regio.rules import Rule
from regio.safe_csv import unescape_formula, write_csv
from regio.settings import AnyPath

COLUMNS = ("class_a", "class_b", "consistency")
DELIMITERS = ",;\t|"

NumberedRow = tuple[int, list[str]]  # a row's line number and cells


class _CsvLayout(NamedTuple):
    delimiter: str
    column_indices: list[int]  # the index of each of COLUMNS
    column_count: int


def write_rules(rules: Iterable[Rule], output: TextIO) -> None:
    rows = ((rule.class_a, rule.class_b, rule.consistency, rule.origin) for rule in rules)
    write_csv(output, (*COLUMNS, "origin"), rows)


def read_rules(path: AnyPath) -> list[Rule]:
    """Read the CSV file at `path`. Its header is optional, in any case and order, after any title.

    Raises InvalidError for an invalid row, or for two rows that conflict.
    """
    try:
        table = _parse_table(read_text(path))
    except csv.Error as error:
        raise InvalidError(f"{path} is not CSV: {error}") from error
    if not table:
        raise InvalidError(f"{path} has no header with {', '.join(COLUMNS)}")
    layout, rows = table
    rules: dict[frozenset[str], tuple[int, Rule]] = {}
    for line_number, cells in rows:
        try:
            rule = _parse_rule(cells, layout)
        except InvalidError as error:
            raise InvalidError(f"{path}, line {line_number}: {error}") from None
        pair = frozenset((rule.class_a.lower(), rule.class_b.lower()))
        first_line, earlier = rules.setdefault(pair, (line_number, rule))
        if earlier.consistency != rule.consistency:
            raise InvalidError(
                f"{path}, lines {first_line} and {line_number} give {rule.class_a!r} and "
                f"{rule.class_b!r} different values; keep one"
            )
    return [rule for _, rule in rules.values()]


def parse_consistency(text: str) -> float:
    """Parse `text` such as 0.25, 0,25 or 25%. In the range 0 to 1, a comma is always decimal."""
    number = text.strip().lstrip("'").replace(",", ".")
    try:
        value = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise InvalidError(f"the consistency {text[:40]!r} is not a number from 0 to 1")
    return value


def _parse_table(text: str) -> tuple[_CsvLayout, list[NumberedRow]] | None:
    """Return the layout of `text` and its data rows, or None if no layout is recognised."""
    rows_by_delimiter = {delimiter: _parse_rows(text, delimiter) for delimiter in DELIMITERS}
    required = [column.replace("_", "") for column in COLUMNS]
    for delimiter, rows in rows_by_delimiter.items():
        for index, (_, cells) in enumerate(rows):
            names = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            if all(names.count(name) == 1 for name in required):
                layout = _CsvLayout(delimiter, [names.index(name) for name in required], len(cells))
                return layout, [row for row in rows[index + 1 :] if row[1] != cells]
    for delimiter, rows in rows_by_delimiter.items():
        if rows and len(rows[0][1]) == 3 and re.fullmatch(r"[\d.,% ]+", rows[0][1][2]):
            return _CsvLayout(delimiter, [0, 1, 2], 3), rows
    return None


def _parse_rows(text: str, delimiter: str) -> list[NumberedRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [" ".join(cell.split()) for cell in row]) for row in reader)
    return [(line_number, cells) for line_number, cells in rows if any(cells)]


def _parse_rule(cells: list[str], layout: _CsvLayout) -> Rule:
    cells = cells + [""] * (layout.column_count + 1)
    a, b, value = (cells[column] for column in layout.column_indices)
    if any(cells[layout.column_count :]):
        raise InvalidError("it has more cells than the header; quote a cell that holds a comma")
    if (
        layout.delimiter == ","
        and value == "0"
        and (rest := cells[layout.column_indices[2] + 1]).isdigit()
    ):
        raise InvalidError(
            f"0,{rest} may be one number or two cells; quote it, or write 0.0,{rest}"
        )
    if not (a and b and value):
        raise InvalidError("a rule needs two classes and a consistency")
    return Rule(unescape_formula(a), unescape_formula(b), parse_consistency(value))
