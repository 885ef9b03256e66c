"""Attach to the server that owns a data directory, or start one."""

import fcntl
import json
import os
import subprocess
import sys
import threading
import time
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

from regio.errors import StateError
from regio_api.discovery import (
    IDLE_SHUTDOWN_SECONDS,
    READY_MESSAGE,
    SETTINGS_VARIABLE,
    RuntimeDirectory,
    ServerSettings,
)

POLL_INTERVAL_SECONDS = 0.02


class LocalServerLease:
    """A shared lock that keeps an on-demand server running until `close`."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        try:
            self._runtime_directory = RuntimeDirectory(settings)
            self._wait_for_incompatible_server_exit()
            self._user_lock = self._runtime_directory.acquire_lock("users", fcntl.LOCK_SH)
        except OSError as error:
            raise StateError(f"cannot use the data folder {settings.data}: {error}") from error

    def resolve_address(self) -> str:
        """Return the server's address. Start a server if none is running, also after a crash."""
        if not (server_info := self._runtime_directory.read_server_info()):
            with self._runtime_directory.hold_start_lock():
                while not (server_info := self._runtime_directory.read_server_info()):
                    if self._runtime_directory.is_server_running():
                        time.sleep(POLL_INTERVAL_SECONDS)  # it is starting or shutting down
                    else:
                        self._start_server()
        return str(server_info["address"])

    def close(self) -> None:
        if self._user_lock:
            self._user_lock.close()

    def _start_server(self) -> None:
        if not find_spec("regio_server"):
            raise StateError(
                f"no server is running on {self._settings.data}, and regio-client cannot start "
                "one; run `regio serve` from the full package, or use regio.connect"
            )
        self._runtime_directory.delete_server_info()
        with self._runtime_directory.log_file.open("ab") as log:
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", "regio_server"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd="/",
                env=os.environ | {SETTINGS_VARIABLE: json.dumps(asdict(self._settings))},
                start_new_session=True,  # so that Ctrl-C does not reach the shared server
            )
        threading.Thread(target=server.wait, daemon=True).start()
        assert server.stdout
        with server.stdout:
            output = server.stdout.read().decode()
        if output != READY_MESSAGE:
            raise StateError(
                output or f"the server did not start; see {self._runtime_directory.log_file}"
            )

    def _wait_for_incompatible_server_exit(self) -> None:
        deadline = time.monotonic() + 2 * IDLE_SHUTDOWN_SECONDS
        while (server_info := self._runtime_directory.read_server_info()) and (
            conflicts := self._list_conflicting_settings(server_info)
        ):
            if not server_info["on_demand"] or time.monotonic() > deadline:
                raise StateError(
                    f"the server of this data folder (process {server_info['pid']}) runs with "
                    f"another --{conflicts[0]}; stop it, or leave the option out"
                )
            time.sleep(POLL_INTERVAL_SECONDS)

    def _list_conflicting_settings(self, server_info: dict[str, Any]) -> list[str]:
        requested = asdict(self._settings)
        return [
            name
            for name, value in server_info["choices"].items()
            if requested[name] not in (None, value)
        ]
