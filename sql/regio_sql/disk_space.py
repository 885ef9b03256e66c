"""Disk-full detection for the embedded PostgreSQL, which cannot log the cause in that state."""

import shutil
from pathlib import Path

MIN_FREE_BYTES = 64 * 2**20  # about the size of a new cluster, or four WAL segments


def is_disk_full(directory: Path) -> bool:
    """Whether the file system of `directory` has less than MIN_FREE_BYTES free."""
    return directory.exists() and shutil.disk_usage(directory).free < MIN_FREE_BYTES
