"""File identity: whether a file is a new, moved, returned, replaced or unchanged image."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

WriteOutcome = Enum("WriteOutcome", ["ADDED", "REPLACED", "UNCHANGED", "MOVED", "RETURNED"])


class ImageRow(NamedTuple):
    id: int
    key: str
    root: str | None
    content_hash: bytes
    pixel_hash: bytes
    missing: bool
    decoder: int
    orientation: int | None
    turn: int


class IdentityDecision(NamedTuple):
    outcome: WriteOutcome
    row: ImageRow | None = None  # the row to update; None means insert a new one
    displaced_row: ImageRow | None = None  # it loses the key to `row`; mark it missing
    keeps_root: bool = False  # an upload under an indexed file's key stays in that file's root


def resolve_file_identity(
    key: str,
    root: str | None,
    content_hash: bytes,
    pixel_hashes: Sequence[bytes],
    candidates: Sequence[ImageRow],
) -> IdentityDecision:
    """Decide which of `candidates` (query `select_identity_candidates`) is the file at `key`.

    `root` is None for an upload. `pixel_hashes` has the hash of the file's pixels, then those of
    their other orientations. Rows are matched by content hash, then pixel hash, then key. Ties go
    to the same key, then to the same file name, then to an image that is not missing.
    """
    key_row = next((row for row in candidates if row.key == key and not row.missing), None)
    name = "/" + key.rpartition("/")[2]
    rows = sorted(candidates, key=lambda r: (r.key != key, not r.key.endswith(name), r.missing))
    matches = [row for row in rows if row.content_hash == content_hash]
    matches += [row for row in rows if row.pixel_hash == pixel_hashes[0]]
    matches += [row for row in rows if row.pixel_hash in pixel_hashes]
    if not (row := matches[0] if matches else key_row):
        return IdentityDecision(WriteOutcome.ADDED)
    if row is not key_row:
        outcome = WriteOutcome.RETURNED if row.key == key else WriteOutcome.MOVED
        return IdentityDecision(outcome, row, displaced_row=key_row)
    keeps_root = bool(row.root and not root)
    # An upload has no sidecar, so the same bytes may decode to another orientation.
    is_same = row.content_hash == content_hash and (keeps_root or row.pixel_hash == pixel_hashes[0])
    outcome = WriteOutcome.UNCHANGED if is_same else WriteOutcome.REPLACED
    return IdentityDecision(outcome, row, keeps_root=keeps_root)
