"""File system events for directories, which may be replaced, mounted or unmounted meanwhile."""

import logging
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import watchfiles
from watchfiles._rust_notify import WatchfilesRustInternalError

from regio.ingest.sources.base import is_subpath
from regio.ingest.sources.mounts import list_mount_points
from regio.ingest.sources.s3 import S3_SCHEME

POLL_INTERVAL_SECONDS = 0.25

log = logging.getLogger(__name__)


def poll_changes(paths: Sequence[str], stop: threading.Event) -> Iterator[bool]:
    """Yield whether anything under `paths` may have changed, until `stop` is set.

    Yields about every POLL_INTERVAL_SECONDS. S3 paths are ignored.
    """
    paths = [path for path in paths if not path.startswith(S3_SCHEME)]
    while not stop.is_set():
        watched = _read_directory_identities(paths)
        with closing(_watch_changed_paths(list(watched), stop)) as events:
            for event_index, changed in enumerate(events):
                yield bool(changed) or not event_index  # changes before this watch are unknown
                # A recreated directory may reuse its inode, so check its own events too.
                if changed & watched.keys() or _read_directory_identities(paths) != watched:
                    break


def _read_directory_identities(paths: Sequence[str]) -> dict[str, object]:
    """Map each existing directory to (device, inode, mounts); a change invalidates its watch."""
    mount_points, identities = list_mount_points(), dict[str, object]()
    for path in map(Path, paths):
        with suppress(OSError):
            directory = path.parent if path.is_file() else path
            directory_stat = directory.stat()
            nested_mounts = {point for point in mount_points if is_subpath(point, str(directory))}
            identities[str(directory)] = directory_stat.st_dev, directory_stat.st_ino, nested_mounts
    return identities


def _watch_changed_paths(
    directories: list[str], stop: threading.Event
) -> Generator[set[str], None, None]:
    """Yield the changed paths of each poll interval. Returns if the watch must be recreated."""
    try:
        if directories:
            for changes in watchfiles.watch(
                *directories,
                watch_filter=None,
                stop_event=stop,
                rust_timeout=int(POLL_INTERVAL_SECONDS * 1000),
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                yield {path for _, path in changes}
    except (WatchfilesRustInternalError, FileNotFoundError):  # e.g. a non-UTF-8 name
        stop.wait(POLL_INTERVAL_SECONDS)
        yield set()
        return
    except (OSError, UnicodeError) as error:  # e.g. the inotify watch limit is reached
        log.warning("Cannot watch for changes (%s); falling back to periodic scans", error)
    while not stop.wait(POLL_INTERVAL_SECONDS):
        yield set()
