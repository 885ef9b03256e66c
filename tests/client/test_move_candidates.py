"""Which stored files the client offers to the server as the origins of a move."""

import shutil

from regio.ingest import Report
from regio.ingest.indexed_files import IndexedFile
from regio.ingest.plan import MAX_MOVED_FROM, PendingFile, add_move_candidates
from regio.ingest.sources.base import FileSignature, ScannedFile
from tests.synthetic_photos import generate_photo


def make_indexed_file(key, content_hash=b"old", version="old"):
    return IndexedFile(0, key, key, 1, version, FileSignature(), content_hash, False)


def make_pending_file(key, content_hash=None, indexed_hash=None):
    indexed_file = make_indexed_file(key, indexed_hash) if indexed_hash else None
    return PendingFile(
        None, ScannedFile(key, 1, "new", FileSignature()), key, indexed_file, content_hash
    )


def list_candidate_keys(files, missing=()):
    uploads = add_move_candidates(files, missing)
    assert not any(file.moved_from for file in files)
    return [(upload.key, [origin.key for origin in upload.moved_from]) for upload in uploads]


def test_renumbered_files_are_uploaded_before_edits():
    files = [
        make_pending_file("1", b"new", indexed_hash=b"first"),
        make_pending_file("2", b"first", indexed_hash=b"second"),
        make_pending_file("3", b"second"),
        make_pending_file("copy", b"second"),
    ]
    assert list_candidate_keys(files) == [("2", ["1"]), ("3", ["2"]), ("copy", []), ("1", [])]


def test_missing_files_match_by_version_below_limit():
    files, origin = [make_pending_file("b")], make_indexed_file("a", version="new")
    assert list_candidate_keys(files, [origin, make_indexed_file("c")]) == [("b", ["a"])]
    assert list_candidate_keys(files, [origin] * MAX_MOVED_FROM) == [("b", [])]


def test_moved_file_keeps_id_despite_missing_duplicate(photos, tmp_path):
    (tmp_path / "a.png").write_bytes(generate_photo("odd", 0))
    shutil.copy2(tmp_path / "a.png", tmp_path / "b.png")
    photos.index(tmp_path)
    (tmp_path / "a.png").unlink()
    photos.index(tmp_path)
    [expected_id] = [image.id for image in photos.images()]
    (tmp_path / "b.png").rename(tmp_path / "c.png")
    assert photos.index(tmp_path) == Report(moved=1)
    assert [image.id for image in photos.images()] == [expected_id]
