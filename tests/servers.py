"""Additional servers, such as `regio serve` on loopback, and assertions on store integrity."""

import json
import signal
import subprocess
from contextlib import contextmanager

import grpc
import psutil
import psycopg
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

import regio
from regio.ingest import Report
from regio_api.discovery import ServerSettings
from regio_server.lifecycle.process import run_server
from tests.processes import REGIO_COMMAND


class ServerProcess:
    def __init__(self, data_directory, *options, prefix=()):
        self.data_directory = data_directory
        self.log_file = data_directory.with_suffix(".log")
        self.port = 0
        self._command = [
            *prefix,
            *REGIO_COMMAND,
            "serve",
            "--data",
            data_directory,
            "--http-port",
            "0",
            *options,
        ]

    def start(self):
        """Start the process. A restart reuses the previous gRPC port."""
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, "--port", str(self.port)],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                process_group=0,
            )
        self.banner = self.process.stdout.readline() + self.process.stdout.readline()
        assert self.banner.startswith("gRPC: "), self.log_file.read_text()
        self.address = self.banner.split()[1]
        self.port = int(self.address.rpartition(":")[2])

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        self.process.communicate()
        return self.process.returncode

    @property
    def token(self):
        return (self.data_directory / "token").read_text().strip()

    def connect(self):
        return regio.connect(self.address, token=self.token)

    def list_workers(self):
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "regio_indexer.workers.process" in child.cmdline()]

    def is_healthy(self):
        with grpc.insecure_channel(self.address) as channel:
            status = HealthStub(channel).Check(HealthCheckRequest(), timeout=30).status
        return status == HealthCheckResponse.SERVING


@contextmanager
def run_server_process(data_directory, *options, prefix=()):
    server = ServerProcess(data_directory, *options, prefix=prefix)
    server.start()
    try:
        yield server
    finally:
        if server.process.returncode is None:
            server.stop()


@contextmanager
def run_in_process_server(data_directory, database=None, **settings):
    """Run a server in this process and yield a client of it."""
    with (
        run_server(ServerSettings(str(data_directory), database, **settings), on_demand=False),
        regio.open(data_directory, database=database) as client,
    ):
        yield client


def read_postmaster_pid(data_directory):
    return int((data_directory / "postgres/cluster/postmaster.pid").read_text().split()[0])


def read_server_info(data_directory):
    """Return the parsed server.json of the server that uses `data_directory`."""
    return json.loads((data_directory / "run/embedded/server.json").read_text())


def inject_fault(fault):
    """Return a progress callback that calls `fault()` once, at the first acknowledged photo."""
    return lambda step, done, _: fault() if (step, done) == ("Indexing", 1) else None


def assert_fully_indexed(data_directory, photos, directory):
    """Assert that each file in `directory` is stored once, in every table, and is searchable."""
    images = list(photos.images())
    assert sorted(image.path for image in images) == sorted(map(str, directory.iterdir()))
    with (
        regio.open(data_directory) as client,
        psycopg.connect(client.database_url("owner")) as connection,
    ):
        for table in ("analyses", "previews", "labels", "acpvs", "photo_codes"):
            query = f"SELECT count(*) FROM regio_store.{table} WHERE image_id = ANY(%s)"
            assert connection.execute(query, [[i.id for i in images]]).fetchone() == (len(images),)
    assert photos.index(directory) == Report(unchanged=len(images))
    assert len(photos.search(like=images[-1].id, limit=10)) == 10
