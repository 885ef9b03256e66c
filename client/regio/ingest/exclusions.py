"""Exclusions: case-insensitive .gitignore patterns, stored relative to a root's location."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from unicodedata import normalize

from pathspec import GitIgnoreSpec

from regio.errors import InvalidError
from regio.ingest.sources.base import is_subpath

# `*` is not escaped: it also matches itself, and makes a quoted '~/Pictures/private*' a pattern.
_SPECIAL_CHARACTER = re.compile(r"[\\\[\]?]|\s$")


class ExclusionMatcher:
    """A path is excluded if the patterns of any root above it match it or one of its parents."""

    def __init__(self, patterns_by_location: Mapping[str, Sequence[str]]) -> None:
        self._specs = {
            location: compile_patterns(patterns)
            for location, patterns in patterns_by_location.items()
            if patterns
        }
        self._excludes_directory = cache(lambda path: self.excludes_path(path, True))

    def excludes_path(self, path: str, is_directory: bool = False) -> bool:
        if not (path and self._specs):
            return False
        return self._excludes_directory(path.rpartition("/")[0]) or any(
            spec.match_file(_normalize_text(path[len(location) + 1 :]) + "/" * is_directory)
            for location, spec in self._specs.items()
            if path.startswith(f"{location}/")
        )


def compile_patterns(patterns: Sequence[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(map(_normalize_text, patterns))
    except (ValueError, re.error) as error:
        raise InvalidError(f"cannot read a pattern to exclude: {error}") from error


def resolve_exclusion(
    text: str, directories: Collection[str], locations: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Yield the (root location, pattern) pairs that the `--exclude` argument `text` stands for.

    It is a path in one of `locations`, or a pattern relative to each of the scanned `directories`.
    A bare relative path is both, and is a path only within `directories`.
    """
    is_explicit_path = text.startswith(("/", "~/", "./", "../")) or "://" in text
    scope = locations if is_explicit_path else directories
    paths = [
        path for path in _resolve_path(text) if any(is_subpath(path, start) for start in scope)
    ]
    for path in paths:
        # An outer root can exclude an inner root; an outermost root excludes all of its entries.
        outer_locations = [location for location in locations if location != path]
        location = _find_innermost_location(path, outer_locations, default=path)
        yield location, _escape_glob(path[len(location) :]) or "/*"
    if not (paths and is_explicit_path):
        for directory in directories:
            location = _find_innermost_location(directory, locations, default=directory)
            yield location, rebase_pattern(text, directory[len(location) :].rstrip("/"))


def rebase_pattern(pattern: str, subdirectory: str) -> str:
    """Make a pattern for `subdirectory`, which is "" or like "/a/b", relative to the root."""
    if not subdirectory or not pattern.strip() or pattern.startswith("#"):
        return pattern
    negation, body = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
    is_anchored = "/" in body.rstrip().removesuffix("/")
    separator = "/" if is_anchored else "/**/"
    return negation + _escape_glob(subdirectory) + separator + body.removeprefix("/")


def _find_innermost_location(path: str, locations: Collection[str], default: str) -> str:
    return max(
        (location for location in locations if is_subpath(path, location)), key=len, default=default
    )


def _resolve_path(text: str) -> list[str]:
    """Return the paths under which a scan may reach `text`; none if it can only be a pattern.

    A root's location has its symbolic links resolved, but the paths below it do not.
    """
    if "://" in text:
        return [text.rstrip("/")]
    is_pattern = "/" not in text or ("*" in text and not text.startswith(("/", "~", ".")))
    if is_pattern and not os.path.lexists(text):
        return []
    path = Path(os.path.abspath(os.path.expanduser(text)))  # noqa: PTH100, PTH111
    resolved = (
        Path(os.path.realpath(start), path.relative_to(start)) for start in (path, *path.parents)
    )
    return sorted(set(map(str, resolved)))


def _escape_glob(path: str) -> str:
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", path)


def _normalize_text(text: str) -> str:
    return normalize("NFC", text).lower()
