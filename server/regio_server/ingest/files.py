"""List and update the records of stored files for a directory scan, without uploading them."""

from collections.abc import Sequence
from dataclasses import dataclass

from regio_indexer.store.analyses import remove_from_index
from regio_server.context.request_context import RequestContext
from regio_server.errors import InvalidArgumentError
from regio_server.ingest.upload import validate_version_and_stamp

PAGE_SIZE = 2000


@dataclass(frozen=True)
class StoredFile:
    id: int  # 0 for a file that has only a failure record
    key: str
    version: str = ""
    stamp: str = ""
    content_hash: bytes = b""
    path: str = ""
    size: int = 0
    outdated: bool = False


def list_files(
    context: RequestContext, collection_name: str, state: str, prefix: str, page_token: str
) -> tuple[list[StoredFile], str]:
    """Return a page of files and the next page token. `state` is present, missing or failed."""
    last_id, _, last_key = (page_token or f"0:{prefix}").partition(":")
    if not (last_id.isdecimal() and len(last_id) < 19):
        raise InvalidArgumentError("the page token is not one that ListFiles returned")
    with context.open_read_transaction(collection_name) as (session, _):
        page = session.fetch_objects(
            StoredFile,
            "select_failed_file_page" if state == "failed" else "select_file_page",
            missing=state == "missing",
            prefix=prefix,
            key=last_key,
            id=int(last_id) if page_token else -1,
            count=PAGE_SIZE,
        )
    return page, f"{page[-1].id}:{page[-1].key}" if len(page) == PAGE_SIZE else ""


def update_files(
    context: RequestContext,
    collection_name: str,
    confirmed: Sequence[StoredFile],
    missing: Sequence[StoredFile],
    forgotten: Sequence[StoredFile],
) -> None:
    """Record a scan's results. Skip photos that moved or changed since the caller listed them."""
    for file in confirmed:
        validate_version_and_stamp(file.version, file.stamp)
    with context.open_write_transaction(collection_name) as (session, _):
        session.run_many("confirm_file", map(vars, confirmed))
        session.run("clear_failures", keys=[file.key for file in (*confirmed, *forgotten)])
        missing_values = {
            "ids": [file.id for file in missing],
            "keys": [file.key for file in missing],
        }
        if ids := session.fetch_column("mark_missing", **missing_values):
            remove_from_index(session, ids)
