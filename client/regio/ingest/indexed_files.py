"""Listing the server's file records, and the updates to them that need no upload."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from regio.ingest.roots import CollectionRoots
from regio.ingest.sources.base import FileSignature, ScannedFile, is_subpath
from regio.ingest.targets import ScanTarget
from regio.ingest.upload_stream import RemoteCollection
from regio_api.paths import unescape_path
from regio_api.v1 import ingest_pb2 as pb

FILES_PER_REQUEST = 2000


class IndexedFile(NamedTuple):
    id: int
    key: str
    path: str
    size: int
    version: str
    signature: FileSignature
    content_hash: bytes
    is_outdated: bool


def list_indexed_files(
    remote: RemoteCollection,
    roots: CollectionRoots,
    target: ScanTarget,
    state: Literal["present", "missing", "failed"],
) -> Iterator[IndexedFile]:
    for prefix in roots.list_key_prefixes(target):
        request = pb.ListFilesRequest(collection=remote.collection, key_prefix=prefix)
        request.state = request.State.Value(f"STATE_{state.upper()}")
        while True:
            page = remote.connection.call_unary(remote.connection.ingest.ListFiles, request)
            yield from (
                file
                for file in map(_to_indexed_file, page.files)
                if is_subpath(file.path, target.path)
            )
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token


def find_same_size_files(
    remote: RemoteCollection, files: Sequence[tuple[str, ScannedFile]]
) -> Iterator[tuple[str, list[IndexedFile]]]:
    """Yield each needed key in `files` with indexed files of the same size, from any root."""
    for start in range(0, len(files), FILES_PER_REQUEST):
        request = pb.FindNeededRequest(collection=remote.collection)
        for key, file in files[start : start + FILES_PER_REQUEST]:
            request.files.add(key=key, version=file.version, size=file.size)
        for needed in remote.connection.call_unary(
            remote.connection.ingest.FindNeeded, request
        ).needed:
            yield needed.key, [_to_indexed_file(match) for match in needed.same_size]


def update_files(
    remote: RemoteCollection,
    change: Literal["confirmed", "missing", "forgotten"],
    files: Sequence[IndexedFile],
) -> None:
    """Mark `files` as `change`, in batches. See UpdateFilesRequest in ingest.proto."""
    for start in range(0, len(files), FILES_PER_REQUEST):
        request = pb.UpdateFilesRequest(collection=remote.collection)
        for file in files[start : start + FILES_PER_REQUEST]:
            getattr(request, change).add(
                id=file.id,
                key=file.key,
                version=file.version,
                stamp=str(file.signature),
                content_hash=file.content_hash,
            )
        remote.connection.call_unary(remote.connection.ingest.UpdateFiles, request)


def _to_indexed_file(file: pb.StoredFile) -> IndexedFile:
    path, signature = unescape_path(file.path), FileSignature.from_string(file.stamp)
    return IndexedFile(
        file.id,
        file.key,
        path,
        file.size,
        file.version,
        signature,
        file.content_hash,
        file.outdated,
    )
