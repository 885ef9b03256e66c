import hashlib
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest

from regio_sql.embedded import ensure_program, run_postgres
from regio_sql.errors import StoreError
from tests.processes import has_exited, wait_until

OWNER_SCRIPT = """
import pathlib, sys, time, psycopg
from regio_sql.embedded import run_postgres
with run_postgres(pathlib.Path(sys.argv[1])) as url:
    try:
        print(url, flush=True)
        time.sleep(300)
    except KeyboardInterrupt:
        time.sleep(0.3)
        print(psycopg.connect(url).execute("SELECT 'still up'").fetchone()[0])
"""


@pytest.fixture(scope="module")
def postgres_directory(tmp_path_factory):
    """A one-row cluster at a long non-ASCII path, created over an interrupted initialisation."""
    path = tmp_path_factory.mktemp("embedded") / ("l'été à Zürich, $HOME " * 6) / "postgres"
    (path / "cluster.new").mkdir(parents=True)
    (path / "cluster.new" / "PG_VERSION").write_text("18\n")
    path.parent.chmod(0o700)
    with run_postgres(path) as url, psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 'é' AS word")
    return path


@contextmanager
def run_owner_process(postgres_directory):
    command = [sys.executable, "-c", OWNER_SCRIPT, postgres_directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as owner:
        try:
            yield owner, owner.stdout.readline().strip()
        finally:
            owner.kill()


def fetch_value(url, query):
    try:
        with psycopg.connect(url) as connection:
            return connection.execute(query).fetchone()[0]
    except psycopg.OperationalError:
        return None


def read_postmaster_pid(postgres_directory):
    return int((postgres_directory / "cluster" / "postmaster.pid").read_text().split()[0])


def parse_socket_directory(url):
    return Path(psycopg.conninfo.conninfo_to_dict(url)["host"])


def test_cluster_is_durable_private_and_has_pgvector(postgres_directory):
    with run_postgres(postgres_directory) as url:
        assert fetch_value(url, "SELECT upper(word) FROM kept") == "É"
        assert fetch_value(url, "SHOW fsync") == "on"
        assert fetch_value(url, "SHOW listen_addresses") == ""
        version = fetch_value(
            url, "SELECT default_version FROM pg_available_extensions WHERE name='vector'"
        )
        assert [int(part) for part in version.split(".")] >= [0, 8]
        for directory in (
            parse_socket_directory(url),
            postgres_directory / "cluster",
            postgres_directory.parent,
        ):
            assert stat.S_IMODE(directory.stat().st_mode) == 0o700
        output = subprocess.check_output(
            [ensure_program("psql"), url, "-Atc", "SELECT current_database()"]
        )
        assert output == b"regio\n"
        pid = read_postmaster_pid(postgres_directory)
    assert has_exited(pid)
    assert not parse_socket_directory(url).exists()


def test_killed_postgres_restarts_at_same_url(postgres_directory):
    with run_postgres(postgres_directory) as url:
        pid = read_postmaster_pid(postgres_directory)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: has_exited(pid))
        assert wait_until(lambda: fetch_value(url, "SELECT word FROM kept")) == "é"


def test_postgres_stops_when_owner_is_killed(postgres_directory):
    with run_owner_process(postgres_directory) as (_, url):
        pid = read_postmaster_pid(postgres_directory)
    wait_until(lambda: has_exited(pid) and not parse_socket_directory(url).exists())


def test_new_owner_starts_immediately_after_owner_is_killed(postgres_directory):
    with run_owner_process(postgres_directory):
        pid = read_postmaster_pid(postgres_directory)
    with run_postgres(postgres_directory) as url:
        assert has_exited(pid)
        assert fetch_value(url, "SELECT word FROM kept") == "é"


def test_sigint_reaches_only_the_owner(postgres_directory):
    with run_owner_process(postgres_directory) as (owner, _):
        pid = read_postmaster_pid(postgres_directory)
        os.killpg(owner.pid, signal.SIGINT)
        assert owner.communicate()[0] == "still up\n"
    assert has_exited(pid)


def test_stale_pid_file_is_ignored(postgres_directory):
    with subprocess.Popen(["sleep", "300"]) as unrelated_process:
        (postgres_directory / "cluster" / "postmaster.pid").write_text(f"{unrelated_process.pid}\n")
        with run_postgres(postgres_directory) as url:
            assert fetch_value(url, "SELECT 1") == 1
        assert unrelated_process.poll() is None
        unrelated_process.kill()


def test_a_damaged_cluster_is_reported_with_its_cause(postgres_directory, tmp_path):
    shutil.copytree(
        postgres_directory / "cluster", tmp_path / "cluster", ignore=lambda *_: ["base", "pg_wal"]
    )
    (tmp_path / "cluster" / "global" / "pg_control").unlink()
    with pytest.raises(StoreError, match=r"did not start.*pg_control"), run_postgres(tmp_path):
        pass


@pytest.mark.skipif(os.geteuid() != 0, reason="only root runs PostgreSQL as another user")
def test_root_needs_no_user_namespace(tmp_path, monkeypatch):
    with run_postgres(tmp_path / "old") as url, psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 7")
    with monkeypatch.context() as patch:
        (tmp_path / "unshare").symlink_to(shutil.which("false"))
        patch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        for name, query in (
            ("old", "TABLE kept"),
            ("new", "SELECT vector_dims('[1]'::vector) + 6"),
        ):
            with run_postgres(tmp_path / name) as url, psycopg.connect(url) as connection:
                connection.execute("CREATE EXTENSION vector")
                assert connection.execute(query).fetchone() == (7,)
                assert psutil.Process(read_postmaster_pid(tmp_path / name)).uids().real != 0
    with run_postgres(tmp_path / "old") as url:
        assert fetch_value(url, "TABLE kept") == 7


@pytest.fixture
def installed_versions(tmp_path, monkeypatch):
    """The major versions installed so far. Installs one-file stub packages in a temporary cache."""

    async def install(prefix, major):
        for subdirectory in ("bin", "conda-meta"):
            (prefix / subdirectory).mkdir(parents=True, exist_ok=True)
        for name in ("postgresql", "pgvector"):
            (prefix / "bin" / name).write_bytes(b"whole")
            entry = {"_path": f"bin/{name}", "path_type": "hardlink", "size_in_bytes": 5}
            paths = {"paths": [{**entry, "sha256": hashlib.sha256(b"whole").hexdigest()}]}
            record = json.dumps({"name": name, "paths_data": paths})
            (prefix / "conda-meta" / f"{name}.json").write_text(record)
        majors.append(major)

    majors = []
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr("regio_sql.embedded.install._install_packages", install)
    return majors


def test_installed_major_version_matches_cluster(tmp_path, installed_versions):
    (tmp_path / "cluster").mkdir()
    (tmp_path / "cluster" / "PG_VERSION").write_text("17\n")
    with pytest.raises(StoreError, match="postgresql-17/bin/postgres"), run_postgres(tmp_path):
        pass
    assert installed_versions == [17]


@pytest.mark.parametrize("content", [None, b"who", b"wh\0le", b"whole"])
def test_corrupt_installation_is_reinstalled(installed_versions, content):
    (file := ensure_program("pgvector")).unlink()
    if content:
        file.write_bytes(content)
        os.utime(file, (time.time() + 1,) * 2)
    assert ensure_program("pgvector").read_bytes() == b"whole"
    assert len(installed_versions) == (1 if content == b"whole" else 2)
