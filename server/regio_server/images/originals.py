"""Access to original files in the directories that were passed to `regio serve`.

Any client with write permission can set a stored path, through a key or by moving a root. So the
path is untrusted: the file must be in a served directory, and must match the indexed content hash.
"""

import hashlib
import io
import os
import stat
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from regio_api.paths import unescape_path
from regio_indexer.decode.sanitize import sanitize_image
from regio_indexer.decode.transcode import transcode_to_jpeg
from regio_indexer.workers.pool import Priority
from regio_server.context.request_context import POLL_INTERVAL_SECONDS, RequestContext
from regio_server.errors import InvalidArgumentError, PermissionDeniedError, ResourceNotFoundError
from regio_server.images.lookup import make_unknown_image_error, resolve_image_id

_transcode_semaphore = threading.BoundedSemaphore(4)  # each holds a whole file in memory


@dataclass(frozen=True)
class OriginalFile:
    id: int
    key: str
    path: str | None
    size: int
    content_hash: bytes
    turn: int

    @property
    def filename(self) -> str:
        return self.key.rpartition("/")[2]


def resolve_served_directories(locations: Iterable[str]) -> tuple[Path, ...]:
    """Return `locations` as paths with symlinks resolved once, at startup. Skip bucket URLs."""
    return tuple(
        Path(location).expanduser().resolve() for location in locations if "://" not in location
    )


def find_originals(
    context: RequestContext, collection_name: str, image_ids: Sequence[int]
) -> list[OriginalFile]:
    if not context.permissions.originals:
        raise PermissionDeniedError(
            "this token may not fetch originals; make one with `regio tokens create --originals`"
        )
    with context.open_read_transaction(collection_name) as (session, _):
        originals = {
            original.id: original
            for original in session.fetch_objects(
                OriginalFile, "select_originals", ids=list(image_ids)
            )
        }
    for image_id in image_ids:
        if image_id not in originals:
            raise make_unknown_image_error(image_id)
    return [originals[image_id] for image_id in dict.fromkeys(image_ids)]


def open_original(original: OriginalFile, served_directories: Sequence[Path]) -> io.BufferedReader:
    """Open and verify `original`. All failures have one message, to prevent probing for files."""
    with suppress(OSError, ValueError):
        path = Path(os.path.realpath(unescape_path(original.path or "/")))
        if original.path and any(
            path.is_relative_to(directory) for directory in served_directories
        ):
            file = open(path, "rb", opener=lambda *_: _open_without_links(path))  # noqa: SIM115
            if _is_unchanged(file, original):
                file.seek(0)
                return file
            file.close()
    raise ResourceNotFoundError(
        f"the original of {original.key[:200]!r} is not in a folder that this server was given, "
        "or has changed since it was indexed"
    )


def transcode_original(context: RequestContext, original: OriginalFile) -> bytes:
    """Return `original` as a JPEG for zooming, with the same orientation as the preview."""
    while not _transcode_semaphore.acquire(timeout=POLL_INTERVAL_SECONDS):
        context.check_active()
    try:
        with open_original(original, context.app.served_directories) as file:
            data = file.read(original.size)
        return context.wait_for_result(
            context.app.local_workers.submit(
                transcode_to_jpeg, data, original.turn, priority=Priority.HIGH
            )
        )
    finally:
        _transcode_semaphore.release()


def sanitize_original(
    context: RequestContext, collection_name: str, id_or_key: int | str, data: bytes
) -> bytes:
    """Apply `sanitize_image` to `data`, which must be the file that the photo was indexed from."""
    with context.open_read_transaction(collection_name) as (session, _):
        (original,) = session.fetch_objects(
            OriginalFile, "select_originals", ids=[resolve_image_id(session, id_or_key)]
        )
    if hashlib.sha256(data).digest() != original.content_hash:
        raise InvalidArgumentError(
            f"data is not the file that {original.key[:200]!r} was indexed from"
        )
    workers = context.app.local_workers
    return context.wait_for_result(
        workers.submit(sanitize_image, data, original.turn, priority=Priority.HIGH)
    )


def _open_without_links(path: Path) -> int:
    """Open `path` one component at a time, so a symlink created after the path check fails."""
    directory_flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    directory_fd = os.open(path.anchor, directory_flags)
    try:
        for part in path.parts[1:-1]:
            parent_fd, directory_fd = (
                directory_fd,
                os.open(part, directory_flags, dir_fd=directory_fd),
            )
            os.close(parent_fd)
        # Without O_NONBLOCK, opening a FIFO would block indefinitely.
        return os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory_fd)
    finally:
        os.close(directory_fd)


def _is_unchanged(file: io.BufferedReader, original: OriginalFile) -> bool:
    file_stat = os.fstat(file.fileno())
    return (
        stat.S_ISREG(file_stat.st_mode)
        and file_stat.st_size == original.size
        and hashlib.file_digest(file, "sha256").digest() == original.content_hash
    )
