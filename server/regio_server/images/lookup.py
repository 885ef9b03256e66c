"""Finding and deleting stored photos by id or key."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from regio_api.limits import MAX_PAGE_BYTES
from regio_indexer.arrays import Records
from regio_server.context.request_context import RequestContext
from regio_server.errors import ResourceNotFoundError
from regio_sql.session import Session

DELETE_BATCH_SIZE = 1000


@dataclass(frozen=True)
class StoredImage:
    id: int
    key: str
    path: str | None
    width: int
    height: int
    taken: datetime | None
    camera: str | None
    metadata: str  # JSON
    version: str
    taken_source: str | None = None
    title: str | None = None
    caption: str | None = None
    keywords: Sequence[str] = ()
    rating: int | None = None
    turned_by_sidecar: bool = False
    sha256: str = ""

    @property
    def text_byte_count(self) -> int:
        return len(
            "".join([self.metadata, self.title or "", self.caption or "", *self.keywords]).encode()
        )


def resolve_image_id(session: Session, id_or_key: int | str) -> int:
    by_key = isinstance(id_or_key, str)
    values = {"id": None, "key": id_or_key} if by_key else {"id": id_or_key, "key": None}
    image_id: int | None = session.fetch_value("select_image_id", **values)
    if image_id is None and by_key:
        image_id = session.fetch_value("select_id_by_normalised_key", key=id_or_key)
    if image_id is None:
        raise make_unknown_image_error(id_or_key)
    return image_id


def make_unknown_image_error(id_or_key: int | str) -> ResourceNotFoundError:
    identifier = f"key {id_or_key[:200]!r}" if isinstance(id_or_key, str) else f"id {id_or_key}"
    return ResourceNotFoundError(f"the collection has no photo with the {identifier}")


def read_images(session: Session, image_ids: list[int]) -> dict[int, StoredImage]:
    return {
        image.id: image
        for image in session.fetch_objects(StoredImage, "select_images", ids=image_ids)
    }


def delete_stored_images(
    context: RequestContext, collection_name: str, image_ids: list[int], keys: list[str]
) -> int:
    """Delete photos and keep their corrections. Returns the number of photos deleted.

    Each batch has its own transaction, so that other writers can take the lock in between.
    """
    with context.open_write_transaction(collection_name) as (session, _):
        for key in keys:
            with suppress(ResourceNotFoundError):
                if not key.isascii():
                    image_ids = [*image_ids, resolve_image_id(session, key)]
        rows = session.fetch_rows("select_images_to_delete", ids=image_ids, keys=keys)
        session.run("clear_failures", keys=keys + [row.key for row in rows if not row.missing])
    deleted_count = 0
    for start in range(0, len(rows), DELETE_BATCH_SIZE):
        batch = [row.id for row in rows[start : start + DELETE_BATCH_SIZE]]
        with context.open_write_transaction(collection_name) as (session, _):
            deleted_count += session.run("delete_images", ids=batch)
    return deleted_count


def count_items_within_page(sizes: Iterable[int]) -> int:
    """Count the leading items whose `sizes` in bytes fit MAX_PAGE_BYTES; at least 1."""
    return max(1, sum(total <= MAX_PAGE_BYTES for total in accumulate(sizes)))


def validate_row_index(regions: Records, row_index: int) -> int:
    if row_index >= len(regions):
        raise ResourceNotFoundError(
            f"the photo has no region or object {row_index}; it has 0 to {len(regions) - 1}"
        )
    return row_index
