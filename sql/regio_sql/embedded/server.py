"""Supervision of the embedded PostgreSQL for the lifetime of its parent process."""

import logging
import secrets
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import psycopg
from psycopg import sql

from regio_sql.embedded.cluster import DATABASE, POLL_INTERVAL_SECONDS, SUPERUSER, PostgresCluster
from regio_sql.errors import StoreError
from regio_sql.watchdog import DISARM_MESSAGE, wrap_with_watchdog

PORT = 5432  # only part of the socket's name
HEALTH_CHECK_INTERVAL_SECONDS = 0.25
RETRY_DELAY_SECONDS = 2
HBA_FILENAME = "pg_hba.conf"  # in the socket directory
MIN_SHARED_BUFFERS_MB = 256
MAX_MAINTENANCE_WORKERS = 7  # per index build: the free ones of PostgreSQL's 8 worker processes
WORKING_SET_FRACTION = 0.2  # of the store's size: the recall tables and indexes that searches read

SETTINGS = {
    "listen_addresses": "",
    "port": PORT,
    "unix_socket_permissions": "0700",
    "fsync": "on",
    "work_mem": "32MB",
    "scram_iterations": 1,  # passwords are random, so key stretching adds nothing
    "max_wal_size": "2GB",
    "checkpoint_timeout": "15min",
    "wal_compression": "lz4",
    "random_page_cost": 1.1,
    "jit": "off",  # compiling takes longer than any search
    "timezone": "UTC",
    "log_checkpoints": "off",
    "regio.embedded_database": DATABASE,  # read by the query select_role_suffix
}

log = logging.getLogger(__name__)


@contextmanager
def run_postgres(directory: Path, memory_bytes: int = 2**31, core_count: int = 2) -> Iterator[str]:
    """Run the cluster in `directory`, creating it if needed, and yield a superuser URL.

    It is tuned for `memory_bytes` and `core_count`. The URL stays valid if PostgreSQL crashes and
    restarts. Only one caller may use `directory` at a time: a second would treat the first's
    server as an orphan and stop it.
    """
    cluster = PostgresCluster(directory.absolute())
    with ExitStack() as stack:
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            cluster.log_file.write_bytes(b"")
            if not cluster.data_directory.exists():
                cluster.create_cluster()
            # A socket path is limited to about 100 bytes, which `directory` or $TMPDIR may exceed.
            socket_directory = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="regio-", dir="/tmp")
            )
            Path(socket_directory, HBA_FILENAME).write_text("local all all trust\n")
            stack.callback(
                _PostgresSupervisor(
                    partial(_start_postgres, cluster, socket_directory, memory_bytes, core_count)
                ).close
            )
            url = _require_passwords(socket_directory)
        except (OSError, psycopg.Error) as error:
            raise StoreError(f"Cannot start the database in {directory}: {error}.") from error
        yield url


def _require_passwords(socket_directory: str) -> str:
    """Enable password authentication and return the superuser URL.

    Call this before publishing `socket_directory`, so one role's URL cannot be used as another's.
    """
    url = f"postgresql://{SUPERUSER}@/{DATABASE}?host={socket_directory}&port={PORT}"
    password = secrets.token_hex(24)
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(sql.SQL("ALTER ROLE CURRENT_USER PASSWORD {}").format(password))
        Path(socket_directory, HBA_FILENAME).write_text("local all,replication all scram-sha-256\n")
        connection.execute("SELECT pg_reload_conf()")
    return f"{url}&password={password}"


class _PostgresSupervisor:
    """Starts PostgreSQL, and restarts it whenever it exits."""

    def __init__(self, start: Callable[[], subprocess.Popen[bytes]]) -> None:
        self._start = start
        self._closing = threading.Event()
        self._process = self._start()
        self._thread = threading.Thread(
            target=self._supervise_process, name="postgresql", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        _stop_postgres(self._process)

    def _supervise_process(self) -> None:
        while not self._closing.wait(HEALTH_CHECK_INTERVAL_SECONDS):
            if self._process.poll() is None:
                continue
            log.warning("PostgreSQL has stopped; starting it again")
            _stop_postgres(self._process)
            try:
                self._process = self._start()
            except (StoreError, OSError) as error:
                log.error("%s", error)
                self._closing.wait(RETRY_DELAY_SECONDS)


def compute_shared_buffers_mb(store_bytes: int, memory_bytes: int) -> int:
    """Size the buffers for the search working set, up to the recommended quarter of memory."""
    return max(
        MIN_SHARED_BUFFERS_MB, min(int(WORKING_SET_FRACTION * store_bytes), memory_bytes // 4) >> 20
    )


def _start_postgres(
    cluster: PostgresCluster, socket_directory: str, memory_bytes: int, core_count: int
) -> subprocess.Popen[bytes]:
    settings = {
        **SETTINGS,
        "unix_socket_directories": socket_directory,
        "hba_file": Path(socket_directory, HBA_FILENAME),
        "shared_buffers": f"{compute_shared_buffers_mb(cluster.measure_size(), memory_bytes)}MB",
        # An HNSW build uses up to half of this.
        "effective_cache_size": f"{memory_bytes // 2 >> 20}MB",
        "max_parallel_maintenance_workers": min(core_count, MAX_MAINTENANCE_WORKERS),
    }
    command = [*cluster.build_command("postgres"), "-D", str(cluster.data_directory)]
    command += [f"--{name}={value}" for name, value in settings.items()]
    with cluster.acquire_lock() as lock:
        Path(socket_directory, f".s.PGSQL.{PORT}.lock").unlink(missing_ok=True)
        process = cluster.launch_process(wrap_with_watchdog(command, Path(socket_directory)), lock)
    try:
        while not _is_ready(cluster):
            if process.poll() is not None:
                raise cluster.make_error("did not start")
            time.sleep(POLL_INTERVAL_SECONDS)
    except BaseException:
        _stop_postgres(process)
        raise
    return process


def _is_ready(cluster: PostgresCluster) -> bool:
    with suppress(FileNotFoundError):
        return cluster.pid_file.read_bytes().split()[-1:] == [b"ready"]
    return False


def _stop_postgres(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGINT)  # PostgreSQL's "fast" shutdown
    if process.stdin and not process.stdin.closed:
        process.communicate(DISARM_MESSAGE)
