import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import islice

import pytest

from regio.ingest import Report
from tests.processes import wait_until
from tests.servers import run_server_process
from tests.synthetic_photos import generate_photo

watch = import_module("regio.ingest.watch")


@pytest.fixture(autouse=True)
def short_debounce(monkeypatch):
    monkeypatch.setattr(watch, "DEBOUNCE_SECONDS", 0.2)


@contextmanager
def run_watcher(photos, directory):
    stop, reports = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(
            lambda: [reports.append(r) for r in photos.watch(directory, stop=stop)]
        )
        try:
            wait_until(lambda: reports or watcher.done())
            yield reports
        finally:
            stop.set()
            watcher.result()


def count_outcome(reports, outcome):
    return sum(getattr(report, outcome) for report in reports)


def test_watch_detects_new_changed_and_moved_files(photos, tmp_path):
    (tmp_path / "old.png").write_bytes(generate_photo("odd", 0))
    (tmp_path / "bad.png").write_text("never a photo")
    with run_watcher(photos, tmp_path) as reports:
        (tmp_path / "day").mkdir()
        name = os.fsdecode(b"\xe9.png") if sys.platform == "linux" else "new.png"
        (tmp_path / "day" / name).write_bytes(generate_photo("odd", 1))
        wait_until(lambda: count_outcome(reports, "added") == 2)
        (tmp_path / "old.png").write_bytes(generate_photo("odd", 2))
        wait_until(lambda: count_outcome(reports, "replaced"))
        (tmp_path / "old.png").rename(tmp_path / "day/moved.png")
        wait_until(lambda: count_outcome(reports, "moved"))
    assert {image.path for image in photos.images()} == set(map(str, (tmp_path / "day").iterdir()))
    assert sum(len(report.failed) for report in reports) == 1


def test_watch_handles_deleted_file_and_recreated_directory(photos, tmp_path):
    (directory := tmp_path / "album").mkdir()
    (directory / "old.png").write_bytes(generate_photo("odd", 0))
    with run_watcher(photos, directory) as reports:
        shutil.rmtree(directory)
        directory.mkdir()
        wait_until(lambda: count_outcome(reports, "missing"))
        (directory / "new.png").write_bytes(generate_photo("odd", 1))
        wait_until(lambda: count_outcome(reports, "added") == 2)
    assert [image.key for image in photos.images()] == ["album/new.png"]


def test_serve_survives_absent_drive_and_deleted_collection(app, client, photos, tmp_path):
    (directory := tmp_path / "album").mkdir()
    (directory / "old.png").write_bytes(generate_photo("odd", 1))
    photos.index(directory)
    unmounted = directory.rename(tmp_path / "away")
    options = ["--database", app.database.url, "--collection", photos.name]
    with run_server_process(tmp_path / "data", directory, *options) as server:
        assert server.process.stdout.readline() == "1 failed.\n"
        assert photos.image("album/old.png")
        (unmounted / "new.png").write_bytes(generate_photo("odd", 0))
        unmounted.rename(directory)
        assert server.process.stdout.readline() == "1 added, 1 unchanged.\n"
        client.delete_collection(photos.name)
        (directory / "old.png").unlink()
        wait_until(lambda: "there is no collection" in server.log_file.read_text())
        client.collection(photos.name, create=True, profile="classic")
        assert server.process.stdout.readline() == "1 added.\n"
        assert server.stop() == 0
    assert photos.image("album/new.png")


def test_watch_waits_for_file_being_copied(photos, tmp_path):
    data, file = generate_photo("odd", 0), tmp_path / "slow.png"
    sizes = [len(data), 2000]
    file.write_bytes(data[:1000])

    class GrowingFileEvent(threading.Event):
        def wait(self, timeout):
            """Grow the file during each of the watcher's `DEBOUNCE_SECONDS` waits."""
            if timeout == watch.DEBOUNCE_SECONDS and sizes:
                file.write_bytes(data[: sizes.pop()])
            return super().wait(timeout)

    with closing(photos.watch(tmp_path, stop=GrowingFileEvent())) as reports:
        assert list(islice(reports, 3)) == [Report(), Report(), Report(added=1)]


def test_watch_polls_when_events_are_unavailable(photos, tmp_path, monkeypatch):
    def fail_watch(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("watchfiles.watch", fail_watch)
    monkeypatch.setattr(watch, "RESCAN_INTERVAL_SECONDS", 0.3)
    with run_watcher(photos, tmp_path) as reports:
        (tmp_path / "new.png").write_bytes(generate_photo("odd", 0))
        wait_until(lambda: count_outcome(reports, "added"))


def test_watch_stops_during_scan(photos, album_directory):
    stop, progress_counts = threading.Event(), []

    def on_progress(step, done, total):
        progress_counts.append(done)
        if done:
            stop.set()

    assert (
        sum(
            report.added
            for report in photos.watch(album_directory, stop=stop, progress=on_progress)
        )
        == 1
    )
    assert progress_counts == [0, 1]


def test_retrying_a_broken_file_adds_no_job(photos, tmp_path, monkeypatch):
    def list_job_counts():
        return [(job.done, job.failed) for job in photos.status().jobs]

    monkeypatch.setattr(watch, "RESCAN_INTERVAL_SECONDS", 0)
    (tmp_path / "good.png").write_bytes(generate_photo("odd", 0))
    (tmp_path / "broken.png").write_text("not a photo")
    with closing(photos.watch(tmp_path)) as reports:
        assert [len(report.failed) for report in islice(reports, 3)] == [1, 1, 1]
    assert list_job_counts() == [(1, 1)]
    assert photos.status().failure_count == 1
    (tmp_path / "also broken.png").write_text("not a photo either")
    photos.index(tmp_path)
    assert list_job_counts() == [(0, 2), (1, 1)]
