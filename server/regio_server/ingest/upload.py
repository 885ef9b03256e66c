"""An uploaded file and its validation."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from regio_api.limits import MAX_SIDECAR_BYTES
from regio_indexer.metadata.sidecars import SidecarContents, read_external_metadata
from regio_indexer.store.write import SourceFile
from regio_server.errors import InvalidArgumentError
from regio_server.validation.metadata import validate_metadata

MAX_KEY_BYTES = 2000  # a B-tree entry holds about 2,700 bytes
MAX_VERSION_BYTES = 200
MAX_STAMP_BYTES = 5000


@dataclass(frozen=True)
class UploadedFile:
    key: str
    data: bytes
    version: str = ""
    metadata: str | None = None
    root: str | None = None
    moved_from: Sequence[str] = ()
    read_error: str = ""  # why `data` is empty
    stamp: str = ""
    sidecars: SidecarContents = field(default_factory=SidecarContents)


def validate_upload(upload: UploadedFile, roots: set[str]) -> SourceFile:
    if not is_valid_key(upload.key):
        raise InvalidArgumentError(f"a key needs 1 to {MAX_KEY_BYTES} bytes, with no NUL")
    if upload.read_error:
        raise InvalidArgumentError(upload.read_error[:1000].replace("\0", ""))
    validate_version_and_stamp(upload.version, upload.stamp)
    if upload.root and not (upload.root in roots and upload.key.startswith(f"{upload.root}/")):
        raise InvalidArgumentError(
            "its root is unknown, or its key does not start with the root's name"
        )
    return SourceFile(
        upload.key,
        len(upload.data),
        hashlib.sha256(upload.data).digest(),
        upload.root,
        upload.version,
        None if upload.metadata is None else validate_metadata(upload.metadata),
        [key for key in upload.moved_from if is_valid_key(key)],
        upload.stamp,
        read_external_metadata(upload.key.rpartition("/")[2], upload.sidecars, MAX_SIDECAR_BYTES),
    )


def validate_version_and_stamp(version: str, stamp: str) -> None:
    for name, text, max_bytes in (
        ("version", version, MAX_VERSION_BYTES),
        ("stamp", stamp, MAX_STAMP_BYTES),
    ):
        if len(text.encode()) > max_bytes or "\0" in text:
            raise InvalidArgumentError(f"a {name} may have up to {max_bytes} bytes, with no NUL")


def is_valid_key(key: str) -> bool:
    return 0 < len(key.encode()) <= MAX_KEY_BYTES and "\0" not in key
