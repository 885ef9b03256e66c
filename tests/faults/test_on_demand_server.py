"""The server that commands start on demand."""

import os
import signal
import subprocess

import pytest

import regio
from tests.processes import REGIO_COMMAND, has_exited, wait_until
from tests.servers import (
    assert_fully_indexed,
    inject_fault,
    read_postmaster_pid,
    read_server_info,
    run_server_process,
)

IDLE_CLIENT_SCRIPT = (
    "import regio, sys; client = regio.open(sys.argv[1]); print(flush=True); input()"
)


def test_shared_server_stops_after_last_client_exits(tmp_path):
    data_directory = tmp_path / ("Données d'été " * 10)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    clients = [
        subprocess.Popen([REGIO_COMMAND[0], "-c", IDLE_CLIENT_SCRIPT, data_directory], **pipes)
        for _ in range(2)
    ]
    assert [client.stdout.readline() for client in clients] == [b"\n", b"\n"]
    server_pids = [read_server_info(data_directory)["pid"], read_postmaster_pid(data_directory)]
    clients[0].communicate(b"\n")
    with regio.open(data_directory):
        assert read_server_info(data_directory)["pid"] == server_pids[0]
    clients[1].kill()
    clients[1].communicate()
    wait_until(lambda: all(map(has_exited, server_pids)))
    assert data_directory.stat().st_mode & 0o077 == 0


def test_client_restarts_killed_server_and_reconnects_to_replacement(tmp_path, bulk_directory):
    data_directory = tmp_path / "data"
    with regio.open(data_directory) as client:
        photos, first = (
            client.collection(create=True, profile="classic"),
            read_server_info(data_directory),
        )
        kill = inject_fault(lambda: os.kill(first["pid"], signal.SIGKILL))
        assert not photos.index(bulk_directory, progress=kill).failed
        second = read_server_info(data_directory)
        with run_server_process(data_directory) as server:
            assert len({first["pid"], second["pid"], server.process.pid}) == 3
            wait_until(lambda: has_exited(second["pid"]))
            assert_fully_indexed(data_directory, photos, bulk_directory)
            result = subprocess.run(
                [*REGIO_COMMAND, "serve", "--data", data_directory], capture_output=True, text=True
            )
            assert result.returncode == 1
            assert f"process {server.process.pid} is serving" in result.stderr


def test_running_server_rejects_only_conflicting_options(app, shared_data_directory):
    regio.open(shared_data_directory, device="cpu").close()
    with pytest.raises(regio.StateError, match="another --device"):
        regio.open(shared_data_directory, device="cuda")
