"""Installation of PostgreSQL and pgvector from conda-forge into the user's cache."""

import asyncio
import fcntl
import hashlib
import json
import logging
import re
import shutil
from pathlib import Path
from typing import Any

import platformdirs

from regio_sql.disk_space import is_disk_full
from regio_sql.errors import StoreError

MAJOR_VERSION = 18
PINS_FILE = Path(__file__).with_name("pins.json")  # the tested versions, by major version
# Packages embed their prefix, so they cannot be installed in a staging directory and renamed.
# This file distinguishes a complete installation from an interrupted one.
COMPLETION_MARKER = "complete"
# Slim container images delete these files, which are never used at run time.
_UNUSED_FILE_PATTERN = re.compile(
    r"(include|man|share/(doc|gtk-doc|info|locale|man|terminfo))/|.*\.a$"
)

log = logging.getLogger(__name__)


def ensure_program(name: str, major_version: int = MAJOR_VERSION) -> Path:
    """Return the path of the PostgreSQL program `name`, installing or repairing it if needed."""
    prefix = platformdirs.user_cache_path("regio") / f"postgresql-{major_version}"
    if not _is_installation_intact(prefix):
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with prefix.with_suffix(".lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not _is_installation_intact(prefix):
                    log.info("Installing PostgreSQL %d and pgvector into %s", major_version, prefix)
                    asyncio.run(_install_packages(prefix, major_version))
                    (prefix / COMPLETION_MARKER).touch()
        except Exception as error:  # rattler's errors share no base class
            advice = (
                "Its disk is full; free space"
                if is_disk_full(prefix.parent)
                else "Check the network"
            )
            raise StoreError(
                f"Cannot install PostgreSQL {major_version} from conda-forge into {prefix}: "
                f"{error}. {advice} and try again, or name another PostgreSQL with --database."
            ) from error
    return prefix / "bin" / name


def _is_installation_intact(prefix: Path) -> bool:
    """Verify the files under `prefix` against the packages' conda-meta manifests."""
    try:
        install_time = (prefix / COMPLETION_MARKER).stat().st_mtime
        packages = [json.loads(file.read_bytes()) for file in prefix.glob("conda-meta/*.json")]
        return {"postgresql", "pgvector"} <= {package["name"] for package in packages} and all(
            _is_file_intact(prefix / entry["_path"], entry, install_time)
            for package in packages
            for entry in package["paths_data"]["paths"]
            if not _UNUSED_FILE_PATTERN.match(entry["_path"])
        )
    except (OSError, ValueError, KeyError):
        return False


def _is_file_intact(file: Path, entry: dict[str, Any], install_time: float) -> bool:
    """Compare `file` with its manifest `entry`; hash it only if modified after `install_time`."""
    file_stat = file.lstat()
    if entry["path_type"] != "hardlink":
        return True
    if file_stat.st_size != entry["size_in_bytes"]:
        return False
    digest = entry.get("sha256_in_prefix") or entry["sha256"]
    return (
        file_stat.st_mtime <= install_time
        or hashlib.sha256(file.read_bytes()).hexdigest() == digest
    )


async def _install_packages(prefix: Path, major_version: int) -> None:
    import rattler  # slow to import, and needed once

    conda_cache = prefix.with_name("conda")
    pins = json.loads(PINS_FILE.read_bytes()).get(str(major_version), {})
    records = await rattler.solve(
        ["conda-forge"],
        [f"postgresql {major_version}.*", "pgvector >=0.8"],
        constraints=[f"{name} =={version}" for name, version in pins.items()],
        gateway=rattler.Gateway(cache_dir=conda_cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    # Installed files are hard links into the package cache, so both copies would be corrupt.
    for directory in (prefix, conda_cache / "packages"):
        shutil.rmtree(directory, ignore_errors=True)
    await rattler.install(records, prefix, cache_dir=conda_cache / "packages", show_progress=False)
