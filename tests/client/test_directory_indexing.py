"""Repeated indexing and pruning of realistic directory trees."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regio
from regio.ingest import Report
from regio.ingest.sources.local import LocalSource
from regio_api.limits import MAX_FILE_BYTES
from regio_api.paths import escape_path, unescape_path
from tests.processes import REGIO_COMMAND, UNPRIVILEGED_PREFIX
from tests.synthetic_photos import encode_image, generate_photo, render_scene


def write_photos(directory, names, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(generate_photo("street", seed))
    return directory


def get_ids_by_key(photos):
    return {image.key: image.id for image in photos.images()}


@pytest.fixture
def trip_directory(tmp_path):
    return write_photos(tmp_path / "trip", ["a.png", "b.png", "day/a.png"])


@pytest.fixture
def read_paths(monkeypatch):
    """Record the path of every `LocalSource.read_bytes` call."""
    paths, read = [], LocalSource.read_bytes
    monkeypatch.setattr(
        LocalSource, "read_bytes", lambda *args: paths.append(args[1]) or read(*args)
    )
    return paths


@pytest.fixture
def indexed_directory(photos, tmp_path):
    """Return an indexed directory of 20 photos, two in each of ten subdirectories."""
    directory = write_photos(tmp_path / "twenty", [f"{n // 2}/{n % 2}.png" for n in range(20)])
    photos.index(directory)
    return directory


def test_an_unchanged_file_is_not_read_and_a_changed_one_keeps_its_id(
    photos, trip_directory, read_paths
):
    assert photos.index(trip_directory) == Report(added=3)
    before = get_ids_by_key(photos)
    (trip_directory / "b.png").write_bytes(generate_photo("safari", 1))
    os.utime(trip_directory / "day/a.png", (1, 1))
    read_paths.clear()
    assert photos.index(trip_directory) == Report(replaced=1, unchanged=2)
    assert (get_ids_by_key(photos), f"{trip_directory}/a.png" in read_paths) == (before, False)
    read_paths.clear()
    assert (photos.index(trip_directory), read_paths) == (Report(unchanged=3), [])
    assert (photos.index(trip_directory, reread=True), len(read_paths)) == (Report(unchanged=3), 3)


def test_edit_with_same_size_and_mtime_is_detected(photos, tmp_path):
    for seed, report in enumerate([Report(added=1), Report(replaced=1)]):
        (tmp_path / "a.bmp").write_bytes(encode_image(render_scene("odd", seed)[0], "BMP"))
        os.utime(tmp_path / "a.bmp", (1, 1))
        assert photos.index(tmp_path) == report


def test_a_root_that_was_copied_elsewhere_is_not_read_again(photos, trip_directory, read_paths):
    photos.index(trip_directory)
    photos.move_root(
        "trip", copy := shutil.copytree(trip_directory, trip_directory.with_name("copy"))
    )
    read_paths.clear()
    assert (photos.index(copy), read_paths) == (Report(unchanged=3), [])


def test_stored_file_listing_is_paginated(photos, indexed_directory, monkeypatch):
    monkeypatch.setattr("regio_server.ingest.files.PAGE_SIZE", 3)
    for n in range(4):
        (indexed_directory / f"{n}/0.png").unlink()
        (indexed_directory / f"{n}/empty.jpg").touch()
    assert photos.index(indexed_directory).missing == photos.status().failure_count == 4
    for file in indexed_directory.glob("*/empty.jpg"):
        file.unlink()
    assert (photos.index(indexed_directory), photos.status().failure_count) == (
        Report(unchanged=16),
        0,
    )
    assert len(photos.prune(indexed_directory, force=True)) == 4


def test_a_moved_file_keeps_its_id_and_a_copy_gets_its_own(photos, trip_directory):
    photos.index(trip_directory)
    before = get_ids_by_key(photos)
    (trip_directory / "day").rename(trip_directory / "monday")
    (trip_directory / "a.png").rename(trip_directory / "z.png")
    shutil.copy(trip_directory / "b.png", trip_directory / "copy.png")
    assert photos.index(trip_directory) == Report(added=1, moved=2, unchanged=1)
    after = get_ids_by_key(photos)
    assert after.pop("trip/copy.png") not in before.values()
    assert after == {
        "trip/z.png": before["trip/a.png"],
        "trip/b.png": before["trip/b.png"],
        "trip/monday/a.png": before["trip/day/a.png"],
    }


def test_moves_of_many_same_size_files_are_detected(photos, tmp_path):
    (tmp_path / "old").mkdir()
    for n in range(25):
        (tmp_path / f"old/{n}.bmp").write_bytes(encode_image(render_scene("odd", n)[0], "BMP"))
        os.utime(tmp_path / f"old/{n}.bmp", (n, n))
    photos.index(tmp_path)
    (tmp_path / "old").rename(tmp_path / "new")
    assert photos.index(tmp_path) == Report(moved=25)


def test_renamed_root_is_detected_as_move(photos, trip_directory):
    photos.index(trip_directory)
    assert photos.index(trip_directory.rename(trip_directory.with_name("journey"))) == Report(
        moved=3
    )


def test_copy_of_file_on_unmounted_drive_is_added_not_moved(photos, tmp_path, monkeypatch):
    drive = write_photos(tmp_path / "mount/drive", ["a.png"])
    with monkeypatch.context() as patch:
        patch.setattr("regio.ingest.sources.local.list_mount_points", lambda: {str(drive)})
        photos.index(drive)
    assert photos.index(drive.rename(tmp_path / "copy")) == Report(added=1)


def test_directories_with_same_name_are_distinct(photos, tmp_path):
    first, second = (
        write_photos(tmp_path / "me/dcim", ["1.png"]),
        write_photos(tmp_path / "you/dcim", ["1.png"], 1),
    )
    assert photos.index(first, second) == Report(added=2)
    assert {image.path for image in photos.images()} == {f"{first}/1.png", f"{second}/1.png"}


def test_overlapping_directories_create_no_duplicates(
    photos, trip_directory, tmp_path, monkeypatch
):
    assert photos.index(trip_directory / "day") == Report(added=1)
    assert photos.index(trip_directory, trip_directory / "day", trip_directory) == Report(
        added=2, unchanged=1
    )
    (tmp_path / "link").symlink_to(trip_directory)
    monkeypatch.chdir(trip_directory)
    for alias in (".", "day/..", tmp_path / "link"):
        assert photos.index(alias) == Report(unchanged=3)
    assert photos.index("a.png") == Report(unchanged=1)


def test_unusual_file_names_round_trip(photos, tmp_path):
    names = [
        "UPPER.PNG",
        "wrong.jpg",
        "wrong.txt",
        "bare",
        "é à 猫.png",
        "two\nlines.png",
        "%E9.png",
    ]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"\xe9.png"))
    directory = write_photos(tmp_path / "100%25 [sic]", names)
    assert photos.index(directory) == Report(added=len(names))
    assert {image.path for image in photos.images()} == {str(directory / name) for name in names}
    assert photos.index(directory) == Report(unchanged=len(names))
    assert photos.prune(directory) == []


@given(st.lists(st.sampled_from([b"%", b"25", b"E9", b"\xe9", b"\xc3", b"\xa9", b"a", b"2"])))
def test_path_escaping_round_trips(parts):
    name = os.fsdecode(b"".join(parts))
    assert unescape_path(escape_path(name).encode().decode()) == name


def test_hidden_and_temporary_files_are_skipped_silently(photos, tmp_path):
    ignored = ["._a.png", ".thumbnails/a.png", "@eaDir/a.png/THUMB.png", "$Recycle.Bin/a.png"]
    directory = write_photos(
        tmp_path / ".mine", ["a.png", *ignored, "a.png.part", "a.png~", "a.png_original"]
    )
    (directory / "notes.txt").write_text("not a photo")
    os.mkfifo(directory / "pipe.jpg")
    assert photos.index(directory) == Report(added=1)


def test_symlinks_are_followed_once_without_cycles(photos, trip_directory, tmp_path):
    outside = write_photos(tmp_path / "outside", ["c.png"], 9)
    links = {
        "self": ".",
        "up": "..",
        "again": "day",
        "out": outside,
        "out2": outside,
        "x.jpg": "x.jpg",
    }
    for name, target in links.items():
        (trip_directory / name).symlink_to(target)
    (outside / "back").symlink_to(trip_directory)
    assert photos.index(trip_directory) == Report(added=4)
    assert "trip/out/c.png" in get_ids_by_key(photos)


def test_invalid_files_are_reported_and_retried(photos, trip_directory):
    (trip_directory / "empty.jpg").touch()
    (trip_directory / "text.jpg").write_text("<html>")
    (trip_directory / "lost.jpg").symlink_to("nowhere")
    with (trip_directory / "huge.tif").open("wb") as huge:
        huge.truncate(MAX_FILE_BYTES + 1)
    report = photos.index(trip_directory)
    reasons = {Path(failure.path).stem: failure.reason for failure in report.failed}
    assert report.added == 3
    expected = {"empty": "empty", "text": "not an image", "lost": "No such file", "huge": "256 MiB"}
    assert all(message in reasons.pop(name) for name, message in expected.items()) and not reasons
    (trip_directory / "empty.jpg").write_bytes(generate_photo("odd", 0))
    (trip_directory / "text.jpg").unlink()
    assert photos.index(trip_directory).added == 1
    assert [failure.key for failure in photos.status().failures] == ["trip/huge.tif"]


def test_unreadable_paths_are_reported_kept_and_retried(
    photos, indexed_directory, shared_data_directory
):
    locked = [indexed_directory / "3", write_photos(indexed_directory, ["new.png"], 99) / "new.png"]
    for path in locked:
        path.chmod(0)
    options = [
        "--data",
        shared_data_directory,
        "--collection",
        photos.name,
        "--json",
        "--prune",
        "--force",
    ]
    output = subprocess.check_output(
        [*UNPRIVILEGED_PREFIX, *REGIO_COMMAND, "index", indexed_directory, *options]
    )
    for path in locked:
        path.chmod(0o700)
    report = json.loads(output)
    assert {failure["path"]: failure["reason"] for failure in report["failed"]} == {
        str(path): "Permission denied" for path in locked
    }
    assert report["pruned"] == []
    assert photos.index(indexed_directory) == Report(added=1, unchanged=20)


def test_missing_directory_is_rejected(photos, tmp_path):
    for operation in (photos.index, photos.prune):
        with pytest.raises(regio.InvalidError, match="nowhere: No such file"):
            operation(tmp_path / "nowhere")


def test_prune_removes_only_deleted_files_under_directory(
    photos, indexed_directory, trip_directory
):
    photos.index(trip_directory)
    photos.upload({"twenty/upload.png": generate_photo("odd", 0)})
    (trip_directory / "a.png").unlink()
    shutil.rmtree(indexed_directory / "4")
    deleted_paths = [f"{indexed_directory}/4/0.png", f"{indexed_directory}/4/1.png"]
    assert photos.prune(indexed_directory, dry_run=True) == deleted_paths
    assert len(get_ids_by_key(photos)) == 24
    assert photos.prune(indexed_directory) == deleted_paths
    assert len(get_ids_by_key(photos)) == 22


def test_a_dry_run_of_the_command_changes_nothing(photos, indexed_directory, shared_data_directory):
    (write_photos(indexed_directory, ["new.png"], 99) / "4/0.png").unlink()
    command = [
        *REGIO_COMMAND,
        "index",
        indexed_directory,
        "--data",
        shared_data_directory,
        "--collection",
        photos.name,
        "--prune",
    ]
    before = get_ids_by_key(photos)
    listed = subprocess.check_output([*command, "--dry-run"], text=True).splitlines()
    assert (listed[0], get_ids_by_key(photos)) == (f"{indexed_directory}/4/0.png", before)
    subprocess.check_output(command)
    assert get_ids_by_key(photos).keys() ^ before.keys() == {"twenty/new.png", "twenty/4/0.png"}


def test_pruning_most_of_directory_requires_force(photos, indexed_directory, tmp_path):
    indexed_directory.rename(tmp_path / "away")
    indexed_directory.mkdir()
    with pytest.raises(regio.StateError, match=r"20 of the 20 photos.*--force"):
        photos.prune(indexed_directory)
    assert len(photos.prune(indexed_directory, dry_run=True)) == len(get_ids_by_key(photos)) == 20
    assert len(photos.prune(indexed_directory, force=True)) == 20
    assert not get_ids_by_key(photos)


def test_prune_keeps_hidden_files_and_broken_symlink_targets(photos, trip_directory, tmp_path):
    (trip_directory / "drive").symlink_to(write_photos(tmp_path / "drive", ["c.png"], 7))
    photos.index(trip_directory)
    photos.index(write_photos(trip_directory / ".private", ["d.png"], 8))
    shutil.rmtree(tmp_path / "drive")
    assert photos.prune(trip_directory, force=True) == []
    assert len(get_ids_by_key(photos)) == 5
