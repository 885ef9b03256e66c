"""How a client finds the server that owns a data directory on this machine.

Locks use `flock`, so they are released when a process is killed.
"""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

READY_MESSAGE = "ready"  # an on-demand server prints this, or else its startup error
SETTINGS_VARIABLE = "REGIO_SERVER_SETTINGS"  # not an argument, since a URL may contain a password
IDLE_SHUTDOWN_SECONDS = 5  # an on-demand server exits this long after its last client


@dataclass(frozen=True)
class ServerSettings:
    data: str  # an absolute path
    database: str | None = None  # a URL, instead of the embedded server
    model: str | None = None  # a checkpoint directory, instead of the hub's checkpoint
    device: str | None = None
    scheduler: str | None = None  # a Dask scheduler's address, instead of local workers
    workers: int | None = None  # by default, as many as the cores and memory allow
    detector: str | None = None  # a checkpoint directory, like `model`

    @property
    def token_file(self) -> Path:
        return Path(self.data, "token")


class RuntimeDirectory:
    """The lock, log and info files that a server and its clients share; one set per database."""

    def __init__(self, settings: ServerSettings) -> None:
        url = settings.database
        name = hashlib.sha256(url.encode()).hexdigest()[:16] if url else "embedded"
        self.path = Path(settings.data, "run", name)
        for directory in (Path(settings.data), self.path.parent, self.path):
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.log_file = self.path / "server.log"
        self._server_info_file = self.path / "server.json"

    def acquire_lock(self, name: str, operation: int) -> IO[bytes] | None:
        """Apply the flock `operation` to the lock `name`. Closing the returned file releases it.

        The server holds "server", its clients share "users", and "start" is held while starting or
        replacing a server. Returns None if `operation` has LOCK_NB and the lock is held.
        """
        file = (self.path / f"{name}.lock").open("ab")
        try:
            fcntl.flock(file, operation)
        except BlockingIOError:
            file.close()
            return None
        return file

    @contextmanager
    def hold_start_lock(self) -> Iterator[None]:
        lock = self.acquire_lock("start", fcntl.LOCK_EX)
        assert lock
        with lock:
            yield

    def is_server_running(self) -> bool:
        if lock := self.acquire_lock("server", fcntl.LOCK_SH | fcntl.LOCK_NB):
            lock.close()
        return not lock

    def read_server_info(self) -> dict[str, Any] | None:
        """Return the content of server.json if the server is running and ready, else None."""
        try:
            return (
                json.loads(self._server_info_file.read_bytes())
                if self.is_server_running()
                else None
            )
        except FileNotFoundError:
            return None

    def write_server_info(self, **server_info: Any) -> None:
        temporary = self._server_info_file.with_suffix(".new")
        try:
            temporary.write_text(json.dumps(server_info), "utf-8")
        except OSError as error:
            error.filename = str(temporary)  # a failed write, unlike a failed open, names no file
            raise
        temporary.replace(self._server_info_file)

    def delete_server_info(self) -> None:
        self._server_info_file.unlink(missing_ok=True)
