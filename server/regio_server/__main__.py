"""Entry point of a server that a client starts on demand. It exits soon after its last client."""

import fcntl
import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import ExitStack

from regio_api.discovery import (
    IDLE_SHUTDOWN_SECONDS,
    READY_MESSAGE,
    SETTINGS_VARIABLE,
    RuntimeDirectory,
    ServerSettings,
)
from regio_server.lifecycle.process import run_server
from regio_server.transport.dispatch import to_status_error

POLL_INTERVAL_SECONDS = 0.1


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    settings = ServerSettings(**json.loads(os.environ.pop(SETTINGS_VARIABLE)))
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    status_pipe = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with ExitStack() as stack:
        with status_pipe:
            try:
                stack.enter_context(run_server(settings, on_demand=True))
            except Exception as error:
                status_pipe.write(str(to_status_error(error)))
                return
            status_pipe.write(READY_MESSAGE)
        _wait_until_unused(RuntimeDirectory(settings), stopping)


def _wait_until_unused(runtime_directory: RuntimeDirectory, stopping: threading.Event) -> None:
    last_used = time.monotonic()
    while not stopping.wait(POLL_INTERVAL_SECONDS) and runtime_directory.path.exists():
        if not (
            exclusive_lock := runtime_directory.acquire_lock("users", fcntl.LOCK_EX | fcntl.LOCK_NB)
        ):
            last_used = time.monotonic()
            continue
        with exclusive_lock:
            if time.monotonic() > last_used + IDLE_SHUTDOWN_SECONDS:
                # After this, a new client waits for this server to exit and starts another.
                return runtime_directory.delete_server_info()
    return None


main()
