"""The processes that serve a data directory."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from regio.settings import resolve_settings
from regio_api.discovery import RuntimeDirectory
from regio_indexer.workers import process
from regio_sql.embedded.cluster import PostgresCluster

REGIO_COMMAND = [sys.executable, "-c", "from regio.cli import main; main()"]


def find_server_process(data_directory: Path) -> psutil.Process:
    server_info = RuntimeDirectory(resolve_settings(data_directory)).read_server_info()
    assert server_info
    return psutil.Process(server_info["pid"])


def list_worker_processes(data_directory: Path) -> list[psutil.Process]:
    return [
        child
        for child in find_server_process(data_directory).children()
        if process.__name__ in child.cmdline()
    ]


def find_postgres_process(data_directory: Path) -> psutil.Process:
    return psutil.Process(
        int(PostgresCluster(data_directory / "postgres").pid_file.read_text().split()[0])
    )


@contextmanager
def run_server(data_directory: Path) -> Iterator[tuple[str, str]]:
    """Run `regio serve` in a subprocess, and yield its gRPC and HTTP addresses."""
    command = [
        *REGIO_COMMAND,
        "serve",
        "--data",
        str(data_directory),
        "--port",
        "0",
        "--http-port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            lines = [server.stdout.readline().split() for _ in ("gRPC", "Page")]
            if not all(lines):
                raise RuntimeError("`regio serve` did not start")
            yield lines[0][1], urlsplit(lines[1][1]).netloc
        finally:
            server.terminate()
