"""Resolve a directory, given as a path or a name, to the key prefixes of its photos."""

import difflib
from collections.abc import Iterator
from unicodedata import normalize

from regio_server.errors import ResourceNotFoundError
from regio_sql.session import Session

MAX_SUGGESTIONS = 3


def resolve_key_prefixes(session: Session, directory: str) -> list[str]:
    """Return the key prefixes of `directory`: a key prefix, or a path in or above a root."""
    directory, prefixes = normalize("NFC", directory.rstrip("/") + "/"), []
    for root in session.fetch_rows("select_roots"):
        location = normalize("NFC", f"{root.location}/")
        if location.startswith(directory):
            prefixes.append(f"{root.name}/")
        elif directory.startswith(location):
            prefixes.append(f"{root.name}/{directory[len(location) :]}")
    prefixes = prefixes or [directory]
    if not all(prefix.isascii() for prefix in prefixes):  # macOS stores names decomposed (NFD)
        normalised_prefixes = {normalize("NFC", prefix) for prefix in prefixes}
        prefixes += [
            prefix
            for prefix in _list_directories(session)
            if normalize("NFC", prefix) in normalised_prefixes
        ]
    return prefixes


def find_directories(session: Session, name: str) -> list[str]:
    """Return the key prefixes of directory `name`.

    These are from `resolve_key_prefixes` if one has photos, and otherwise all directories whose
    paths end with `name`.
    """
    prefixes = resolve_key_prefixes(session, name)
    if any(session.fetch_value("has_prefix", prefix=prefix) for prefix in prefixes):
        return prefixes
    locations = {root.name: root.location for root in session.fetch_rows("select_roots")}
    directories, suffix = _list_directories(session), _casefold_path(f"/{name.strip('/')}/")

    def list_spellings(directory: str) -> tuple[str, str]:
        root, _, rest = directory.partition("/")
        return _casefold_path(f"/{directory}"), _casefold_path(
            f"{locations.get(root, root)}/{rest}"
        )

    if not name.startswith("/"):
        matches = [
            prefix
            for prefix in directories
            if any(spelling.endswith(suffix) for spelling in list_spellings(prefix))
        ]
        matches = matches or [
            f"{root}/" for root, location in locations.items() if suffix in _casefold_path(location)
        ]
        if matches:
            return matches
    raise ResourceNotFoundError(
        f"no photo lies in a folder {name[:200]!r}{_format_suggestions(name, directories)}"
    )


def _list_directories(session: Session) -> list[str]:
    """Return every directory that has photos in or below it, with a trailing slash."""
    return sorted(
        {
            ancestor
            for directory in session.fetch_column("select_directories")
            for ancestor in _iter_ancestors(directory)
        }
    )


def _iter_ancestors(directory: str) -> Iterator[str]:
    return (directory[: index + 1] for index, character in enumerate(directory) if character == "/")


def _casefold_path(text: str) -> str:
    return normalize("NFC", text).casefold()


def _format_suggestions(name: str, directories: list[str]) -> str:
    """Suggest the `directories` most similar to `name`, or else the top-level ones."""
    by_name = {_extract_basename(path): path for path in reversed(directories)}
    similar = difflib.get_close_matches(_extract_basename(name)[:200], by_name, MAX_SUGGESTIONS)
    if similar:
        return f"; did you mean {' or '.join(repr(by_name[path][:-1]) for path in similar)}?"
    top_level = [repr(path[:-1]) for path in directories if path.count("/") == 1][:MAX_SUGGESTIONS]
    return f"; its folders include {', '.join(top_level)}" if top_level else ""


def _extract_basename(directory: str) -> str:
    return _casefold_path(directory.rstrip("/").rpartition("/")[2])
