"""Streaming uploads, which resume after the last result if the stream fails."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from regio.ingest.sources.base import format_os_error
from regio.transport.connection import Connection
from regio_api.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from regio_api.v1.ingest_pb2 import IngestRequest, IngestResponse

CHUNK_BYTES = 2**20
RETRY_TIMEOUT_SECONDS = 60

ProgressCallback = Callable[[str, int, int], None]
"""Called with the step's name, its completed count and its total count (0 if unknown)."""


@dataclass(frozen=True)
class RemoteCollection:
    """A collection on a server."""

    connection: Connection
    collection: str


@dataclass(frozen=True, slots=True)
class FileUpload:
    key: str
    read_bytes: Callable[[], bytes]  # called when the server is ready; may raise OSError
    version: str = ""
    metadata_json: str | None = None
    path: str = ""
    root: str = ""
    moved_from: Sequence[str] = ()
    file_signature: str = ""
    read_sidecars: Callable[[], IngestRequest.Sidecars] = IngestRequest.Sidecars


@dataclass(frozen=True)
class Failure:
    """A file that failed or gave a warning: its `key`, its `path`, and the `reason`."""

    key: str
    path: str
    reason: str


@dataclass
class Report:
    """The outcome of indexing or uploading: counts of photos, and the files that `failed`."""

    added: int = 0
    replaced: int = 0
    moved: int = 0
    unchanged: int = 0
    failed: list[Failure] = field(default_factory=list)
    missing: int = 0  # photos whose files this run found to be missing
    returned: int = 0  # missing photos whose files exist again
    unplugged: int = 0  # photos on an unmounted drive; they stay searchable
    skipped: Counter[str] = field(default_factory=Counter, compare=False)  # other files, by suffix
    warnings: list[Failure] = field(default_factory=list)  # indexed; an invalid sidecar was ignored
    excluded: int = 0  # stored photos that this run hid because an exclusion matches them

    def record_result(self, upload: FileUpload, result: IngestResponse) -> None:
        if result.warning:
            self.warnings.append(Failure(upload.key, upload.path, result.warning))
        match result.outcome:
            case IngestResponse.OUTCOME_ADDED:
                self.added += 1
            case IngestResponse.OUTCOME_REPLACED:
                self.replaced += 1
            case IngestResponse.OUTCOME_MOVED:
                self.moved += 1
            case IngestResponse.OUTCOME_UNCHANGED:
                self.unchanged += 1
            case IngestResponse.OUTCOME_RETURNED:
                self.returned += 1
            case _:
                self.failed.append(Failure(upload.key, upload.path, result.reason))


def upload_files(
    remote: RemoteCollection,
    uploads: Sequence[FileUpload],
    description: str,
    on_result: Callable[[FileUpload, IngestResponse], None],
) -> None:
    """Send `uploads` and call `on_result` for each; return once the indexes are built."""
    done_count = 0

    def stream_remaining_files() -> None:
        nonlocal done_count
        start = IngestRequest.Start(
            collection=remote.collection,
            description=description,
            expected=len(uploads) - done_count,
        )
        results = remote.connection.ingest.Ingest(_generate_requests(start, uploads[done_count:]))
        try:
            for result in results:
                on_result(uploads[done_count], result)
                done_count += 1
        finally:
            results.cancel()

    remote.connection.call_with_retry(
        stream_remaining_files, RETRY_TIMEOUT_SECONDS, lambda: done_count
    )


def _generate_requests(
    start: IngestRequest.Start, uploads: Sequence[FileUpload]
) -> Iterator[IngestRequest]:
    yield IngestRequest(start=start)
    for upload in uploads:
        try:
            data, read_error = upload.read_bytes(), ""
        except OSError as error:
            data, read_error = b"", format_os_error(error)
        if len(data) > MAX_FILE_BYTES:
            data, read_error = b"", FILE_TOO_LARGE_MESSAGE
        header = IngestRequest.Header(
            key=upload.key,
            size=len(data),
            version=upload.version,
            metadata_json=upload.metadata_json,
            root=upload.root,
            moved_from=upload.moved_from,
            unreadable=read_error,
            stamp=upload.file_signature,
            sidecars=upload.read_sidecars(),
        )
        yield IngestRequest(header=header)
        for offset in range(0, len(data), CHUNK_BYTES):
            yield IngestRequest(chunk=data[offset : offset + CHUNK_BYTES])
