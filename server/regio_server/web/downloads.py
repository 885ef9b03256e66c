"""HTTP responses for original files, streamed in chunks so that slow clients use little memory."""

import io
import time
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse
from starlette.types import Send

from regio_server.context.request_context import RequestContext
from regio_server.errors import InvalidArgumentError, UnauthenticatedError
from regio_server.images.originals import (
    OriginalFile,
    find_originals,
    open_original,
    transcode_original,
)

CHUNK_BYTES = 2**20
MAX_ZIP_ENTRIES = 500


def download_original(
    context: RequestContext, collection_name: str, ids: Sequence[int]
) -> Response:
    (original,) = find_originals(context, collection_name, ids[:1])
    chunks = _read_chunks(open_original(original, context.app.served_directories), original.size)
    return _build_attachment_response(
        context, chunks, original.filename, {"content-length": str(original.size)}
    )


def download_enlarged(
    context: RequestContext, collection_name: str, ids: Sequence[int]
) -> Response:
    (original,) = find_originals(context, collection_name, ids[:1])
    headers = {"cache-control": "no-store"}
    return Response(transcode_original(context, original), headers=headers, media_type="image/jpeg")


def download_zip(context: RequestContext, collection_name: str, ids: Sequence[int]) -> Response:
    if len(ids) > MAX_ZIP_ENTRIES:
        raise InvalidArgumentError(f"a download holds up to {MAX_ZIP_ENTRIES} photos")
    originals = find_originals(context, collection_name, ids)
    for original in originals:  # verify first, while an error status can still be sent
        context.check_active()
        open_original(original, context.app.served_directories).close()
    return _build_attachment_response(
        context, _stream_zip(originals, context.app.served_directories), "photos.zip", {}
    )


def _build_attachment_response(
    context: RequestContext, chunks: Iterator[bytes], filename: str, headers: dict[str, str]
) -> Response:
    """Stream `chunks` as an attachment, which a browser never renders, whatever the content."""
    disposition = f"attachment; filename*=UTF-8''{quote(filename, safe='')}"
    headers = headers | {"content-disposition": disposition, "cache-control": "no-store"}
    chunks = context.iterate_until_revoked(chunks)
    return _RevocableResponse(chunks, headers=headers, media_type="application/octet-stream")


class _RevocableResponse(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        # Uvicorn drops the connection of an unfinished response, so the client sees it as failed.
        with suppress(UnauthenticatedError):
            await super().stream_response(send)


def _read_chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    with file:
        while chunk := file.read(min(CHUNK_BYTES, size - file.tell())):
            yield chunk


class _ZipStreamBuffer(io.RawIOBase):
    """A write-only stream that buffers its bytes until `drain_bytes` is called."""

    pending_bytes = b""

    def write(self, data: Any, /) -> int:
        self.pending_bytes += bytes(data)
        return len(data)

    def drain_bytes(self) -> bytes:
        data, self.pending_bytes = self.pending_bytes, b""
        return data


def _stream_zip(
    originals: Sequence[OriginalFile], served_directories: Sequence[Path]
) -> Iterator[bytes]:
    """Yield a ZIP archive of `originals`. Duplicate filenames are prefixed with the image id."""
    name_counts = Counter(original.filename.casefold() for original in originals)
    with zipfile.ZipFile(buffer := _ZipStreamBuffer(), "w") as archive:
        for original in originals:
            name = (
                original.filename
                if name_counts[original.filename.casefold()] == 1
                else f"{original.id}-{original.filename}"
            )
            entry = zipfile.ZipInfo(name.replace("\\", "_"), time.localtime()[:6])
            with archive.open(entry, "w") as member:
                for chunk in _read_chunks(
                    open_original(original, served_directories), original.size
                ):
                    member.write(chunk)
                    yield buffer.drain_bytes()
    yield buffer.drain_bytes()
