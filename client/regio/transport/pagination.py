"""Read a long stream in short calls, so that the consumer may pause indefinitely."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from regio.requests import translate_argument_errors
from regio.transport.connection import Connection

PAGE_SIZE = 100

Response = TypeVar("Response")


def paginate_by_id(
    connection: Connection,
    stream: Callable[[Any], Iterator[Response]],
    request: Any,
    ids: Iterable[int] | None,
    get_image_id: Callable[[Response], int],
) -> Iterator[Response]:
    """Yield one response of `stream` per photo, in id order; only for `ids` if it is not None.

    `request` must have the fields `image_ids`, `after_id` and `limit`, and is modified.
    """

    def fetch_page() -> list[Response]:
        return connection.call_unary(lambda page_request: list(stream(page_request)), request)

    request.limit = PAGE_SIZE
    if ids is None:
        while responses := fetch_page():
            yield from responses
            request.after_id = get_image_id(responses[-1])
        return
    sorted_ids = sorted(set(ids))
    for start in range(0, len(sorted_ids), PAGE_SIZE):
        with translate_argument_errors():
            request.image_ids[:] = sorted_ids[start : start + PAGE_SIZE]
        yield from fetch_page()
