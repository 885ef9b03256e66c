"""Paginated listing of photos. Each list function returns a page and the next page token."""

from calendar import monthrange
from datetime import datetime, time
from typing import Any

from regio_server.errors import InvalidArgumentError
from regio_server.images.lookup import StoredImage, count_items_within_page
from regio_sql.session import Session

MAX_IMAGE_ID = 2**63 - 1
INVALID_TOKEN_MESSAGE = "the page token is not one that ListImages returned"


def list_images_by_id(
    session: Session, filter_parameters: dict[str, Any], page_size: int, page_token: str
) -> tuple[list[StoredImage], str]:
    if page_token and not (page_token.isdecimal() and len(page_token) < 19):
        raise InvalidArgumentError(INVALID_TOKEN_MESSAGE)
    after = int(page_token or 0)
    page = session.fetch_objects(
        StoredImage, "select_image_page", after=after, count=page_size + 1, **filter_parameters
    )
    page_size = _count_images_within_page(page[:page_size])
    return page[:page_size], str(page[page_size - 1].id) if len(page) > page_size else ""


def list_images_by_date(
    session: Session, filter_parameters: dict[str, Any], page_size: int, page_token: str
) -> tuple[list[StoredImage], str]:
    """List photos newest first. Undated photos come last, by descending id."""
    taken, last_id = _parse_page_token(page_token) if page_token else (datetime.max, MAX_IMAGE_ID)
    page: list[StoredImage] = []
    if taken:
        values = {"taken": taken, "id": last_id, "count": page_size + 1}
        page += session.fetch_objects(
            StoredImage, "select_dated_image_page", **values, **filter_parameters
        )
    if len(page) <= page_size:
        values = {"id": MAX_IMAGE_ID if taken else last_id, "count": page_size + 1 - len(page)}
        page += session.fetch_objects(
            StoredImage, "select_undated_image_page", **values, **filter_parameters
        )
    page_size = _count_images_within_page(page[:page_size])
    if len(page) <= page_size:
        return page, ""
    last = page[page_size - 1]
    return page[:page_size], f"{last.id}@{last.taken.isoformat() if last.taken else ''}"


def make_month_token(month: str) -> str:
    """Return a page token for `list_images_by_date` that starts at the last photo of `month`.

    `month` is YYYY-MM, or empty to start at the undated photos.
    """
    if not month:
        return f"{MAX_IMAGE_ID}@"
    try:
        first = datetime.strptime(month, "%Y-%m")
    except ValueError:
        raise InvalidArgumentError(f"{month[:30]!r} is not a month; write it as 2024-07") from None
    last_day = first.replace(day=monthrange(first.year, first.month)[1])
    return f"{MAX_IMAGE_ID}@{datetime.combine(last_day, time.max).isoformat()}"


def _count_images_within_page(page: list[StoredImage]) -> int:
    return count_items_within_page(image.text_byte_count for image in page)


def _parse_page_token(token: str) -> tuple[datetime | None, int]:
    try:
        last_id, taken = token.split("@")
        return datetime.fromisoformat(taken) if taken else None, int(last_id)
    except ValueError:
        raise InvalidArgumentError(INVALID_TOKEN_MESSAGE) from None
