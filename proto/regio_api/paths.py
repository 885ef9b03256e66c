"""File name conventions that the client and the server share."""

import re

RAW_SUFFIX_PATTERN = (
    "3fr|arw|cr[23w]|dcr|dng|erf|iiq|kdc|mef|mos|mrw|nef|nrw|orf|pef|raf|rw[2l]|sr[2fw]"
)

_UNSAFE_PATTERN = re.compile("[\udc80-\udcff]|%(?=25|[89A-F][0-9A-F])")
_ESCAPED_PATTERN = re.compile("%(25|[89A-F][0-9A-F])")


def escape_path(path: str) -> str:
    """Percent-encode the non-UTF-8 bytes of `path`, for protobuf and PostgreSQL; see Image.path."""
    return _UNSAFE_PATTERN.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", path)


def unescape_path(text: str) -> str:
    return _ESCAPED_PATTERN.sub(
        lambda match: bytes.fromhex(match[1]).decode(errors="surrogateescape"), text
    )
