from collections.abc import Iterator
from itertools import groupby

from regio_api.limits import FILE_TOO_LARGE_MESSAGE, MAX_FILE_BYTES
from regio_api.v1 import ingest_pb2 as pb
from regio_indexer.metadata.sidecars import SidecarContents
from regio_server import ingest as ingestion
from regio_server.context.request_context import RequestContext
from regio_server.edit import roots
from regio_server.errors import InvalidArgumentError
from regio_server.ingest import files as stored_files
from regio_server.transport.handlers.conversions import receive_start_message

SERVICE = pb.DESCRIPTOR.services_by_name["IngestService"]
MAX_FILES_PER_REQUEST = 10000


def ingest(
    context: RequestContext, requests: Iterator[pb.IngestRequest]
) -> Iterator[pb.IngestResponse]:
    start = receive_start_message(requests).start
    uploads = _receive_uploads(requests)
    for result in ingestion.ingest_uploads(
        context, start.collection, start.description, start.expected, uploads
    ):
        name = result.outcome.name if result.outcome else "FAILED"
        outcome = pb.IngestResponse.Outcome.Value(f"OUTCOME_{name}")
        yield pb.IngestResponse(
            key=result.key,
            outcome=outcome,
            image_id=result.image_id,
            reason=result.reason,
            warning=result.warning,
        )


def _receive_uploads(requests: Iterator[pb.IngestRequest]) -> Iterator[ingestion.UploadedFile]:
    too_large = False  # the last file exceeded MAX_FILE_BYTES, so its chunks are discarded
    for request in requests:
        if too_large and request.HasField("chunk"):
            continue
        if not request.HasField("header"):
            raise InvalidArgumentError(
                "each file needs a header, then chunks that total header.size bytes"
            )
        header, too_large = request.header, request.header.size > MAX_FILE_BYTES
        sidecars = header.sidecars
        yield ingestion.UploadedFile(
            header.key,
            b"" if too_large else _receive_file_data(header, requests),
            header.version,
            header.metadata_json if header.HasField("metadata_json") else None,
            header.root or None,
            list(header.moved_from),
            FILE_TOO_LARGE_MESSAGE if too_large else header.unreadable,
            header.stamp,
            SidecarContents(
                sidecars.xmp,
                sidecars.xmp_is_shared,
                sidecars.takeout,
                sidecars.unreadable,
                list(sidecars.xmp_stem_extensions),
            ),
        )


def _receive_file_data(
    header: pb.IngestRequest.Header, requests: Iterator[pb.IngestRequest]
) -> bytes:
    chunks, remaining_bytes = [], header.size
    while remaining_bytes > 0 and (request := next(requests, None)) and request.HasField("chunk"):
        chunks.append(request.chunk)
        remaining_bytes -= len(chunks[-1])
    if remaining_bytes:
        raise InvalidArgumentError(
            f"{header.key[:200]!r} was announced with {header.size} bytes, "
            f"but {header.size - remaining_bytes} were received"
        )
    return b"".join(chunks)


def find_needed(context: RequestContext, request: pb.FindNeededRequest) -> pb.FindNeededResponse:
    if len(files := request.files) > MAX_FILES_PER_REQUEST:
        raise InvalidArgumentError(f"ask about up to {MAX_FILES_PER_REQUEST:,} files at a time")
    with context.open_read_transaction(request.collection) as (session, _):
        rows = session.fetch_rows(
            "select_needed_files",
            keys=[file.key for file in files],
            versions=[file.version for file in files],
            sizes=[min(file.size, MAX_FILE_BYTES + 1) for file in files],
        )
    response = pb.FindNeededResponse()
    for key, key_rows in groupby(rows, lambda row: row.needed):
        needed = response.needed.add(key=key)
        for row in key_rows:
            if row.id:
                needed.same_size.add(**dict(zip(row._fields[1:], row[1:], strict=True)))
    return response


def list_files(context: RequestContext, request: pb.ListFilesRequest) -> pb.ListFilesResponse:
    state = {request.STATE_MISSING: "missing", request.STATE_FAILED: "failed"}.get(request.state)
    page, token = stored_files.list_files(
        context, request.collection, state or "present", request.key_prefix, request.page_token
    )
    files = [pb.StoredFile(**vars(file)) for file in page]
    return pb.ListFilesResponse(files=files, next_page_token=token)


def update_files(context: RequestContext, request: pb.UpdateFilesRequest) -> pb.UpdateFilesResponse:
    confirmed, missing, forgotten = (
        [
            stored_files.StoredFile(file.id, file.key, file.version, file.stamp, file.content_hash)
            for file in files
        ]
        for files in (request.confirmed, request.missing, request.forgotten)
    )
    if len(confirmed) + len(missing) + len(forgotten) > MAX_FILES_PER_REQUEST:
        raise InvalidArgumentError(f"update up to {MAX_FILES_PER_REQUEST:,} files at a time")
    stored_files.update_files(context, request.collection, confirmed, missing, forgotten)
    return pb.UpdateFilesResponse()


def list_roots(context: RequestContext, request: pb.ListRootsRequest) -> pb.ListRootsResponse:
    with context.open_read_transaction(request.collection) as (session, _):
        return pb.ListRootsResponse(
            roots=[pb.Root(**row._asdict()) for row in session.fetch_rows("select_roots")]
        )


def create_root(context: RequestContext, request: pb.CreateRootRequest) -> pb.CreateRootResponse:
    name, location = roots.get_or_create_root(context, request.collection, request.location)
    return pb.CreateRootResponse(root=pb.Root(name=name, location=location))


def move_root(context: RequestContext, request: pb.MoveRootRequest) -> pb.MoveRootResponse:
    roots.move_root(context, request.collection, request.root.name, request.root.location)
    return pb.MoveRootResponse()


def update_exclusions(
    context: RequestContext, request: pb.UpdateExclusionsRequest
) -> pb.UpdateExclusionsResponse:
    patterns = roots.update_exclusions(
        context, request.collection, request.root, request.add, request.remove
    )
    return pb.UpdateExclusionsResponse(exclusions=patterns)
