"""Classification of files as photos, by name and magic number."""

import re

from regio_api.paths import RAW_SUFFIX_PATTERN

_PHOTO_SUFFIX_PATTERN = re.compile(
    "jpe?g|jpe|jfif|mpo|a?png|webp|gif|bmp|tiff?|hei[cf]|hif|avif|jp2|p[gp]m|jxl|ps[bd]"
    f"|{RAW_SUFFIX_PATTERN}"
)
# Never opened. A suffix in neither list is classified by the file's magic number.
_NON_PHOTO_SUFFIX_PATTERN = re.compile(
    "3gp|avi|m2ts|m4v|mkv|mov|mp4|mpg|mts|webm|wmv"
    "|aae|db|dop|ini|json|pp3|thm|xml|xmp|bak|crdownload|download|part|partial|tmp"
)
_SYSTEM_FILE_PATTERN = re.compile(
    r"\..*|.*~|.*_original|.*\.lrdata|@eaDir|@Recycle|@Recently-Snapshot|#recycle|#snapshot"
    r"|\$RECYCLE\.BIN|System Volume Information|__MACOSX|lost\+found",
    re.IGNORECASE | re.DOTALL,
)
MAGIC_NUMBER_BYTES = 12
_MAGIC_NUMBER_PATTERN = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(hei[cx]|avi[fs]|mif1|crx )"
    rb"|II\+\0|MM\0\+|8BPS|\0\0\0\x0cJXL ",
    re.DOTALL,
)


def _parse_suffix(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def is_system_file(name: str) -> bool:
    """Return whether `name` is hidden, or a thumbnail cache, recycle bin or editor backup."""
    return _SYSTEM_FILE_PATTERN.fullmatch(name) is not None


def may_be_photo(name: str) -> bool:
    return not _NON_PHOTO_SUFFIX_PATTERN.fullmatch(_parse_suffix(name))


def classify_skipped_file(path: str) -> str | None:
    """Return the suffix to count skipped `path` under; None for a sidecar, which is read."""
    suffix = _parse_suffix(path.rpartition("/")[2])
    return None if suffix in ("xmp", "json") else suffix or "other"


def has_photo_suffix(name: str) -> bool:
    return _PHOTO_SUFFIX_PATTERN.fullmatch(_parse_suffix(name)) is not None


def has_photo_magic_number(header: bytes) -> bool:
    return _MAGIC_NUMBER_PATTERN.match(header) is not None
