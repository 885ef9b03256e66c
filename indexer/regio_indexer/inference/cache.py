"""Files that are derived once from a checkpoint and stored in the user's cache directory."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock


def ensure_file(path: Path, write: Callable[[BinaryIO], object]) -> Path:
    """Create `path` with `write` if it is missing or corrupt, atomically and under a file lock."""
    if not _is_intact(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not _is_intact(path):
                _write_atomically(path, write)
    return path


def _write_atomically(path: Path, write: Callable[[BinaryIO], object]) -> None:
    partial_path = Path(f"{path}.partial")
    try:
        with partial_path.open("wb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        _get_checksum_path(path).write_text(
            f"{_read_file_signature(partial_path)} {_hash_file(partial_path)}"
        )
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _is_intact(path: Path) -> bool:
    """Verify `path`. Hashing would slow every startup, so hash only if size or mtime changed."""
    try:
        signature, digest = _get_checksum_path(path).read_text().split()
        return signature == _read_file_signature(path) or digest == _hash_file(path)
    except (OSError, ValueError):
        return False


def _get_checksum_path(path: Path) -> Path:
    return Path(f"{path}.receipt")


def _read_file_signature(path: Path) -> str:
    file_stat = path.stat()
    return f"{file_stat.st_size}@{file_stat.st_mtime_ns}"


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
