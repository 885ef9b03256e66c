"""Read user-specified files, and raise InvalidError on failure."""

from pathlib import Path

from regio.errors import InvalidError
from regio.settings import AnyPath
from regio_api.limits import MAX_MESSAGE_BYTES


def read_file(path: AnyPath | bytes) -> bytes:
    """Return the content of the file at `path`. A bytes `path` is returned as the content."""
    if isinstance(path, bytes):
        return path
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MAX_MESSAGE_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:  # a null character, or an unpaired surrogate
        raise InvalidError(f"cannot read {str(path)!r}: {error}") from error
    if len(data) > MAX_MESSAGE_BYTES:
        raise InvalidError(f"{path} is past the limit of {MAX_MESSAGE_BYTES // 2**20} MiB")
    return data


def read_text(path: AnyPath) -> str:
    """Decode the file at `path` by its byte-order mark, as UTF-8, or as Excel's Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import, and rarely needed

    if not (data := read_file(path)):
        return ""  # UnicodeDammit warns about empty input
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InvalidError(f"{path} is not text; save it as UTF-8 (or 'CSV UTF-8')")
    return text
