"""Filtering out the tags that darktable attaches to every photo, such as `darktable|format|jpg`."""

import re
from collections.abc import Sequence

_NAMESPACE = "darktable"
_TAG_NAMES = {"format", "changed", "exported", "printed"}
_FORMAT_PATTERN = re.compile(
    "jpe?g|png|tiff?|hei[cf]|dng|arw|cr[23w]|nef|orf|pef|raf|rw2", re.IGNORECASE
)


def merge_user_tags(flat_tags: Sequence[str], tag_paths: Sequence[list[str]] = ()) -> list[str]:
    """Return `flat_tags` and every level of `tag_paths`, without darktable's internal tags.

    darktable writes a tag as a path, and also writes each of its levels as a flat tag. A level that
    a user's tag has too is kept, because `tag_paths` lists that tag as well.
    """
    internal_tags = {level for path in tag_paths if _is_internal(path) for level in path}
    if not internal_tags and _NAMESPACE in flat_tags and not _TAG_NAMES.isdisjoint(flat_tags):
        # IPTC keywords and some exports have the levels without the paths.
        internal_tags = {_NAMESPACE, *_TAG_NAMES, *filter(_FORMAT_PATTERN.fullmatch, flat_tags)}
    return [
        *(tag for tag in flat_tags if not (tag in internal_tags or _is_internal(tag.split("|")))),
        *(level for path in tag_paths if not _is_internal(path) for level in path),
    ]


def _is_internal(tag_path: list[str]) -> bool:
    return len(tag_path) > 1 and tag_path[0] == _NAMESPACE
