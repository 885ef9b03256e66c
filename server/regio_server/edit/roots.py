"""Roots: named directories. The server stores their locations, and does not access them."""

from collections.abc import Sequence
from itertools import count

from regio_server.context.request_context import RequestContext
from regio_server.errors import InvalidArgumentError, ResourceNotFoundError

MAX_LOCATION_BYTES = 2000
MAX_EXCLUSION_COUNT = 10_000
MAX_EXCLUSION_BYTES = 2**20  # of all patterns of one root


def get_or_create_root(
    context: RequestContext, collection_name: str, location: str
) -> tuple[str, str]:
    location = _validate_location(location)
    with context.open_write_transaction(collection_name) as (session, _):
        names = {root.location: root.name for root in session.fetch_rows("select_roots")}
        if location not in names:
            stem = location.rpartition("/")[2] or "root"
            candidates = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            names[location] = next(name for name in candidates if name not in names.values())
            session.run("add_root", name=names[location], location=location)
    return names[location], location


def move_root(context: RequestContext, collection_name: str, root: str, location: str) -> None:
    location = _validate_location(location)
    with context.open_write_transaction(collection_name) as (session, _):
        for other in session.fetch_rows("select_roots"):
            if other.location == location and other.name != root:
                raise InvalidArgumentError(f"the root {other.name!r} is at that location already")
        if not session.run("move_root", name=root, location=location):
            raise _make_unknown_root_error(root)


def update_exclusions(
    context: RequestContext,
    collection_name: str,
    root: str,
    add: Sequence[str],
    remove: Sequence[str],
) -> list[str]:
    """Return the root's updated patterns. `add` goes last, because the last match decides."""
    with context.open_write_transaction(collection_name) as (session, _):
        stored = {row.name: row.exclusions for row in session.fetch_rows("select_roots")}
        if root not in stored:
            raise _make_unknown_root_error(root)
        dropped = {*add, *remove}
        patterns = [pattern for pattern in stored[root] if pattern not in dropped]
        patterns += reversed(dict.fromkeys(reversed(add)))
        byte_count = len("".join(patterns).encode())
        if len(patterns) > MAX_EXCLUSION_COUNT or byte_count > MAX_EXCLUSION_BYTES:
            raise InvalidArgumentError(
                f"root {root!r} would have {len(patterns):,} exclusions of {byte_count:,} bytes; "
                f"the limits are {MAX_EXCLUSION_COUNT:,} and {MAX_EXCLUSION_BYTES:,} bytes"
            )
        session.run("update_exclusions", name=root, exclusions=patterns)
    return patterns


def _make_unknown_root_error(root: str) -> ResourceNotFoundError:
    return ResourceNotFoundError(f"there is no root {root[:200]!r}; `regio roots list` shows them")


def _validate_location(location: str) -> str:
    is_absolute = location.startswith("/") or "://" in location
    if not is_absolute or len(location.encode()) > MAX_LOCATION_BYTES:
        raise InvalidArgumentError(
            f"a root's location is an absolute path or a URL of up to {MAX_LOCATION_BYTES} bytes"
        )
    return location.rstrip("/")
