"""Processes are killed during indexing. No photo is lost, partially stored or duplicated."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest

import regio
from regio.ingest import Report
from tests.faults.conftest import BULK_PHOTO_COUNT
from tests.processes import REGIO_COMMAND, has_exited, wait_until
from tests.proxy import TcpProxy
from tests.servers import assert_fully_indexed, inject_fault, read_postmaster_pid

CLIENT_SCRIPT = """
import os, sys, regio
address, token, name, directory, signal_number = sys.argv[1:]
def progress(step, done, total):
    if step == "Indexing" and done == 5:
        os.kill(os.getpid(), int(signal_number))
regio.connect(address, token=token).collection(name).index(directory, progress=progress)
"""


def list_job_states(photos):
    return [job.state for job in photos.status().jobs]


def test_killed_client_finishes_on_next_run(server, remote_collection, bulk_directory):
    arguments = [
        server.address,
        server.token,
        remote_collection.name,
        bulk_directory,
        str(signal.SIGKILL.value),
    ]
    assert subprocess.call([REGIO_COMMAND[0], "-c", CLIENT_SCRIPT, *arguments]) == -signal.SIGKILL
    wait_until(lambda: list_job_states(remote_collection) != ["running"])
    report = remote_collection.index(bulk_directory)
    assert report.unchanged >= 5
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


def test_sigint_exits_without_traceback(server, remote_collection, bulk_directory):
    command = [
        *REGIO_COMMAND,
        "index",
        bulk_directory,
        "--data",
        server.data_directory,
        "--collection",
        remote_collection.name,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, process_group=0) as client:
        wait_until(lambda: list_job_states(remote_collection))
        os.killpg(client.pid, signal.SIGINT)
        assert b"Traceback" not in client.communicate()[1]
    assert client.returncode == 130
    wait_until(lambda: list_job_states(remote_collection) == ["interrupted"])
    remote_collection.index(bulk_directory)
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


def test_killed_worker_loses_no_photo(server, remote_collection, bulk_directory):
    report = remote_collection.index(
        bulk_directory, progress=inject_fault(lambda: server.list_workers()[0].kill())
    )
    assert report == Report(added=BULK_PHOTO_COUNT)
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


def test_indexing_resumes_after_dropped_connection(server, remote_collection, bulk_directory):
    with closing(TcpProxy(server.port)) as proxy:
        with regio.connect(proxy.address, token=server.token) as client:
            assert (
                not client.collection(remote_collection.name)
                .index(bulk_directory, progress=inject_fault(proxy.drop_connections))
                .failed
            )
        assert proxy.connection_count == 2
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


def test_server_recovers_from_database_crash(server, remote_collection, bulk_directory):
    postmaster = psutil.Process(read_postmaster_pid(server.data_directory))

    def kill():
        for process in (postmaster, *postmaster.children()):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    assert not remote_collection.index(bulk_directory, progress=inject_fault(kill)).failed
    assert read_postmaster_pid(server.data_directory) != postmaster.pid
    assert server.process.poll() is None
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_client_resumes_after_server_restart(server, remote_collection, bulk_directory, how):
    def restart():
        child_pids = [
            child.pid for child in psutil.Process(server.process.pid).children(recursive=True)
        ]
        assert server.stop(how) == (0 if how == signal.SIGINT else -how)
        wait_until(lambda: all(map(has_exited, child_pids)))
        server.start()

    assert not remote_collection.index(bulk_directory, progress=inject_fault(restart)).failed
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


def test_concurrent_indexers_add_each_photo_once(server, remote_collection, bulk_directory):
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(remote_collection.index, [bulk_directory, bulk_directory])
    assert first.added + second.added == BULK_PHOTO_COUNT
    assert_fully_indexed(server.data_directory, remote_collection, bulk_directory)


def test_health_reflects_database_availability(server, remote_collection):
    wait_until(server.is_healthy)
    control_file = server.data_directory / "postgres/cluster/global/pg_control"
    pid, hidden_file = (
        read_postmaster_pid(server.data_directory),
        control_file.rename(control_file.with_suffix(".hidden")),
    )
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not server.is_healthy())
    hidden_file.rename(control_file)
    wait_until(server.is_healthy)
    assert remote_collection.status().images == 0


def test_health_check_detects_hung_database(server):
    postmaster = psutil.Process(read_postmaster_pid(server.data_directory))
    processes = [postmaster, *postmaster.children()]
    try:
        for process in processes:
            process.suspend()
        wait_until(lambda: not server.is_healthy())
    finally:
        for process in processes:
            process.resume()
    wait_until(server.is_healthy)
