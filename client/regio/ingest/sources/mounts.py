"""Mount identification, which distinguishes an unmounted drive from an emptied directory."""

import os
from pathlib import Path

import psutil

from regio_api.paths import escape_path


def list_mount_points() -> frozenset[str]:
    return frozenset(partition.mountpoint for partition in psutil.disk_partitions(all=True))


def find_existing_ancestor(directory: str) -> Path:
    path = Path(os.path.realpath(directory))
    return next(ancestor for ancestor in (path, *path.parents) if ancestor.exists())


def compute_mount_id(directory: str, mount_points: frozenset[str]) -> str:
    """Return "FSID:MOUNT_POINT" for `directory`.

    The file system id distinguishes drives that share a mount point. The mount point is included
    because network drives have no id.
    """
    path = find_existing_ancestor(directory)
    mount_point = next(
        (str(ancestor) for ancestor in (path, *path.parents) if str(ancestor) in mount_points), "/"
    )
    return f"{os.statvfs(path).f_fsid:x}:{escape_path(mount_point)}"
