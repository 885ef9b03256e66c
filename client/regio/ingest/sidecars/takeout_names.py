"""How Google Takeout names photos, their edited copies and their JSON sidecars."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from unicodedata import normalize

MAX_STEM_LENGTH = 47  # Takeout truncates a photo's stem to this length, and a sidecar's to 46.
_SIDECAR_SUFFIXES = ".supplemental-metadata", ".metadata"  # Truncated at any position.
_COUNTER = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_EDIT_SUFFIX = re.compile(r"(?P<stem>.+)-(?P<suffix>[^-_\d]+)", re.DOTALL)
_KNOWN_EDIT_SUFFIX = re.compile(
    normalize(
        "NFD",
        "edited|effects|smile|mix|motion|animation|collage|bearbeitet|bewerkt|edytowane|editat"
        "|(ha )?editad[oa]|modifié|modificato|muokattu|redigerad|redigere?t|編集済み",
    )
)


class SidecarKey(NamedTuple):
    """The second IMG.jpg in a directory is exported as IMG(1).jpg, with IMG.jpg(1).json."""

    name: str  # The normalized name of the uploaded file.
    counter: str = ""  # With its parentheses.


def normalize_name(name: str) -> str:
    """Use NFD, in which a name truncated before a combining mark is still a prefix."""
    return normalize("NFD", name).lower()


def parse_sidecar_name(json_name: str) -> set[SidecarKey]:
    """Return both parses of `json_name`: a counter or suffix may be part of the photo's name."""
    full_stem = normalize_name(json_name).removesuffix(".json")
    stem, counter = _split_counter(full_stem)
    name, dot, suffix = stem.rpartition(".")
    has_suffix = dot and any(known.startswith(dot + suffix) for known in _SIDECAR_SUFFIXES)
    return {SidecarKey(full_stem), SidecarKey(name if has_suffix else stem, counter)}


def generate_photo_keys(name: str, extensions: Sequence[str]) -> Iterator[SidecarKey]:
    """Yield the keys of the photo `name`, then those of the originals that it may be a copy of.

    An edited copy has no sidecar of its own, and its original may have any of `extensions`.
    """
    name = normalize_name(name)
    yield SidecarKey(name)
    full_stem, dot, extension = name.rpartition(".")
    if not dot:
        return
    stem, counter = _split_counter(full_stem)
    yield SidecarKey(f"{stem}.{extension}", counter)
    yield SidecarKey(full_stem)  # Takeout adds an extension to a file uploaded without one.
    if extension in ("jpg", "jpeg"):
        yield SidecarKey(f"{stem}.heic", counter)
    while original_stem := _remove_edit_suffix(stem):
        stem, inner_counter = _split_counter(original_stem)
        for original_extension in (extension, *extensions):
            yield SidecarKey(f"{original_stem}.{original_extension}", counter)
            if inner_counter:
                yield SidecarKey(f"{stem}.{original_extension}", inner_counter)
        stem = original_stem


def _split_counter(stem: str) -> tuple[str, str]:
    match = _COUNTER.fullmatch(stem)
    assert match
    return match[1], match[2] or ""


def _remove_edit_suffix(stem: str) -> str | None:
    """The suffix is in the account's language, so no list is complete.

    Accept any word after a camera's numbered stem, or where the suffix may be truncated. Elsewhere
    require a known one: beach-sunset.jpg is not a copy of beach.jpg.
    """
    match = _EDIT_SUFFIX.fullmatch(stem)
    if match and (
        _KNOWN_EDIT_SUFFIX.fullmatch(match["suffix"])
        or re.search(r"\d{3}", match["stem"])
        or len(stem) >= MAX_STEM_LENGTH
    ):
        return match["stem"]
    return None
