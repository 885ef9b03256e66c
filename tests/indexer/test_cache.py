import errno
import os

import pytest
from filelock import FileLock
from huggingface_hub import constants

from regio_indexer.errors import ModelError
from regio_indexer.inference import cache, hub


@pytest.mark.parametrize("content", [b"", b"who", b"wh\0le", b"whole"])
def test_corrupt_file_is_rebuilt_and_copied_file_is_reused(tmp_path, content):
    def write(file):
        writes.append(file.write(b"whole"))

    path, writes = tmp_path / "graph", []
    cache.ensure_file(path, write).write_bytes(content)
    os.utime(path, (1, 1))
    assert cache.ensure_file(path, write).read_bytes() == b"whole"
    assert len(writes) == (1 if content == b"whole" else 2)


def test_a_failed_write_leaves_no_partial_file(tmp_path):
    def write(file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        cache.ensure_file(tmp_path / "graph", write)
    assert {file.name for file in tmp_path.iterdir()} <= {"graph.lock"}


def test_partial_downloads_are_deleted_unless_in_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (blobs := tmp_path / "models--owner--name/blobs").mkdir(parents=True)
    for name in ("killed.0a1b2c3d.incomplete", "running.0a1b2c3d.incomplete", "complete"):
        (blobs / name).touch()
    checkpoint = hub.HubCheckpoint("Name", "model", "owner/name", "0" * 40, "", ("weights",), "")
    with (
        FileLock(tmp_path / ".locks/models--owner--name/running.lock"),
        pytest.raises(ModelError, match="cannot download"),
    ):
        hub.download_checkpoint(checkpoint, lambda *_: None)
    assert {file.name for file in blobs.iterdir()} == {"running.0a1b2c3d.incomplete", "complete"}
