"""A PostgreSQL cluster's files: creation, and locking against concurrent use."""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from regio_sql.disk_space import MIN_FREE_BYTES, is_disk_full
from regio_sql.embedded.install import MAJOR_VERSION, ensure_program
from regio_sql.embedded.privileges import build_unprivileged_prefix
from regio_sql.errors import StoreError

SUPERUSER = "postgres"
DATABASE = "regio"
POLL_INTERVAL_SECONDS = 0.02
LOCK_TIMEOUT_SECONDS = 120

# Make glibc keep freed memory for the next query instead of returning it to the kernel.
_MALLOC_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": str(16 * 2**20),
    "MALLOC_MMAP_THRESHOLD_": str(4 * 2**20),
}
_INITDB_OPTIONS = (
    f"--username={SUPERUSER}",
    "--encoding=UTF8",
    # Unlike the system's, the built-in collation is stable across upgrades, so indexes stay valid.
    "--locale=C",
    "--locale-provider=builtin",
    "--builtin-locale=C.UTF-8",
    "--auth-local=trust",  # each run supplies its own, stricter pg_hba.conf
    "--auth-host=reject",
    "--no-instructions",
)


@dataclass(frozen=True)
class PostgresCluster:
    directory: Path

    @property
    def data_directory(self) -> Path:
        return self.directory / "cluster"

    @property
    def log_file(self) -> Path:
        return self.directory / "postgresql.log"

    @property
    def pid_file(self) -> Path:
        return self.data_directory / "postmaster.pid"

    def measure_size(self) -> int:
        """Return the size of the data files in bytes, excluding the write-ahead log."""
        total_bytes = 0
        for file in (self.data_directory / "base").glob("*/*"):
            with suppress(FileNotFoundError):  # an earlier run may still be shutting down
                total_bytes += file.stat().st_size
        return total_bytes

    def build_command(self, program_name: str) -> list[str]:
        """Return the command for `program_name` in the major version that created this cluster."""
        version_file = self.data_directory / "PG_VERSION"
        path = ensure_program(
            program_name, int(version_file.read_text()) if version_file.exists() else MAJOR_VERSION
        )
        return [*build_unprivileged_prefix(self.data_directory), str(path)]

    @contextmanager
    def acquire_lock(self) -> Iterator[int]:
        """Wait until no process uses the cluster, and yield the lock's file descriptor.

        Every process started on the cluster must inherit that descriptor. The lock is then released
        exactly when the last of them exits, which a PID file cannot indicate.
        """
        with (self.directory / "lock").open("a") as lock:
            if not _try_lock(lock.fileno()):
                with suppress(OSError, ValueError):
                    os.kill(int(self.pid_file.read_text().partition("\n")[0]), signal.SIGINT)
                deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
                while not _try_lock(lock.fileno()):
                    if time.monotonic() > deadline:
                        raise self.make_error("is still in use by an earlier run")
                    time.sleep(POLL_INTERVAL_SECONDS)
            self.pid_file.unlink(missing_ok=True)
            yield lock.fileno()

    def launch_process(self, command: list[str], lock_descriptor: int) -> subprocess.Popen[bytes]:
        """Start `command` in a new session, so that it does not receive the terminal's SIGINT."""
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[lock_descriptor],
                cwd=self.directory,
                env={
                    "PATH": os.environ.get("PATH", os.defpath),
                    "LC_ALL": "C",
                    **_MALLOC_ENVIRONMENT,
                },
                start_new_session=True,
            )

    def create_cluster(self) -> None:
        """Create the cluster and its database atomically."""
        staging_directory = self.data_directory.with_suffix(".new")
        with self.acquire_lock() as lock:
            shutil.rmtree(staging_directory, ignore_errors=True)
            for name, arguments, script in (
                ("initdb", [*_INITDB_OPTIONS, "-D", str(staging_directory)], ""),
                (
                    "postgres",
                    [
                        "--single",
                        "-c",
                        "exit_on_error=on",
                        "-D",
                        str(staging_directory),
                        "postgres",
                    ],
                    f"CREATE DATABASE {DATABASE}\n",
                ),
            ):
                process = self.launch_process([*self.build_command(name), *arguments], lock)
                process.communicate(script.encode())
                if process.returncode:
                    raise self.make_error("could not be made")
            staging_directory.rename(self.data_directory)

    def make_error(self, problem: str) -> StoreError:
        if is_disk_full(self.directory):
            return StoreError(
                f"The database in {self.directory} {problem}: its disk is full (under "
                f"{MIN_FREE_BYTES // 2**20} MiB is free). Free some space, or use another --data."
            )
        log_tail = " ".join(self.log_file.read_text(errors="replace").splitlines()[-3:])
        root_hint = ", run Regio as an ordinary user" if os.geteuid() == 0 else ""
        return StoreError(
            f"The database in {self.directory} {problem}: {log_tail or 'it logged nothing'}. "
            f"See {self.log_file.name} there{root_hint}, "
            "or name another PostgreSQL with --database."
        )


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
