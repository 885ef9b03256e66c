"""The database, or TMPDIR, is on a small tmpfs that only the process under test can see."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import tifffile

import regio
from tests.processes import REGIO_COMMAND, wait_until
from tests.servers import assert_fully_indexed, inject_fault, run_server_process
from tests.synthetic_photos import render_scene


def build_mount_prefix(directory, size):
    """Return a command prefix that mounts a tmpfs of `size` on `directory`."""
    directory.mkdir(parents=True)
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount += [f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"', directory]
    if not shutil.which("unshare") or subprocess.call([*mount, "true"]):
        pytest.skip("this user may not mount a tmpfs")
    return mount


def test_full_disk_is_reported_without_data_loss(tmp_path, bulk_directory):
    mount = build_mount_prefix(postgres_directory := tmp_path / "data/postgres", "300m")
    with (
        run_server_process(postgres_directory.parent, prefix=mount) as server,
        server.connect() as client,
    ):
        mount_path = Path(f"/proc/{server.process.pid}/root{postgres_directory}")

        def fill_disk():
            with suppress(OSError), (mount_path / "filler").open("ab", buffering=0) as filler:
                while filler.write(bytes(2**20)):
                    pass

        photos = client.collection(create=True, profile="classic")
        with pytest.raises(regio.UnavailableError, match=r"disk.* is full"):
            photos.index(bulk_directory, progress=inject_fault(fill_disk))
        assert photos.image(f"{bulk_directory.name}/000.png")

        # PostgreSQL cannot start on a full disk; the supervisor retries until it does.
        os.kill(int((mount_path / "cluster/postmaster.pid").read_text().split()[0]), signal.SIGKILL)
        wait_until(lambda: fill_disk() or "did not start" in server.log_file.read_text())
        wait_until(lambda: fill_disk() or not server.is_healthy())
        with pytest.raises(regio.UnavailableError, match="disk is full"):
            photos.classes.add("dog")
        (mount_path / "filler").unlink()
        wait_until(server.is_healthy)
        assert photos.index(bulk_directory).unchanged
        assert_fully_indexed(server.data_directory, photos, bulk_directory)


def test_startup_reports_full_disk(tmp_path):
    mount = build_mount_prefix(data_directory := tmp_path / "data", "4k")
    result = subprocess.run(
        [*mount, *REGIO_COMMAND, "status", "--data", data_directory], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "disk is full" in result.stderr and str(data_directory) in result.stderr


def test_full_tmpdir_is_reported_and_marks_no_photo_failed(
    tmp_path, create_database, training_directory
):
    mount = build_mount_prefix(temp_directory := tmp_path / "tmp", "4k")
    prefix = [*mount, "env", f"TMPDIR={temp_directory}"]
    tifffile.imwrite(tiff := tmp_path / "deep.tif", render_scene("odd", 1)[0].astype("uint16") << 8)
    expected = f"disk is full.*{re.escape(str(temp_directory))}"
    with (
        run_server_process(
            tmp_path / "data", "--database", create_database(), prefix=prefix
        ) as server,
        server.connect() as client,
    ):
        photos = client.collection(create=True, profile="classic")
        with pytest.raises(regio.UnavailableError, match=expected):
            photos.index(tiff)
        assert not photos.status().failures
        with pytest.raises(regio.UnavailableError, match=expected):
            photos.train(training_directory)

    script = "from regio.datasets.disk_table import DiskTable; DiskTable().add('', bytes(2**23))"
    result = subprocess.run([*prefix, sys.executable, "-c", script], capture_output=True, text=True)
    assert re.search(r"StateError: .*disk is full; set TMPDIR", result.stderr)
