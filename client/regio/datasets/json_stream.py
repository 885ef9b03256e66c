"""Stream the values of a JSON file of any size."""

import json
from collections.abc import Iterator
from itertools import accumulate, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

CHUNK_LENGTH = 2**16  # characters
MAX_DEPTH = 100
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def read_chunks(file: Path, errors: str = "strict") -> Iterator[str]:
    with file.open("rb") as raw_file:
        encoding = json.detect_encoding(raw_file.read(4))
    with file.open(encoding=encoding, errors=errors) as text_file:
        while chunk := text_file.read(CHUNK_LENGTH):
            yield chunk


def validate_json(file: Path) -> None:
    """Raise ValueError on invalid syntax, or nesting deeper than MAX_DEPTH."""
    import ijson  # slow to import, and seldom needed

    events = ijson.basic_parse(ijson.from_iter(map(str.encode, read_chunks(file))))
    changes = map(_DEPTH_CHANGES.get, map(itemgetter(0), events), repeat(0))
    try:
        depth = max(accumulate(changes), default=0)
    except ijson.JSONError as error:
        raise ValueError(" ".join(str(error).split())) from error
    except (ArithmeticError, SystemError) as error:  # ijson's C backend raises the latter
        raise ValueError("a number has too many digits") from error
    if depth > MAX_DEPTH:
        raise ValueError(f"its nesting depth is {depth:,}, and the limit is {MAX_DEPTH}")


def read_items(file: Path, prefix: str) -> Iterator[Any]:
    """Call `validate_json` first: ijson's memory use is quadratic in the nesting depth."""
    import ijson

    yield from ijson.items(ijson.from_iter(map(str.encode, read_chunks(file))), prefix)
