"""`resolve_file_identity` on hand-written rows. The file is always `album/a.png`."""

import pytest

from regio_indexer.store.identity import ImageRow, resolve_file_identity

KEY = "album/a.png"


def make_row(key, content_hash=b"bytes", pixel_hash=b"pixels", missing=False):
    return ImageRow(0, key, "album", content_hash, pixel_hash, missing, 1, None, 1)


def resolve_identity(*candidates, root="album"):
    decision = resolve_file_identity(KEY, root, b"bytes", [b"pixels", b"rotated"], candidates)
    return decision.outcome.name, *decision[1:]


@pytest.mark.parametrize(
    ("row", "expected_outcome"),
    [
        (make_row(KEY), "UNCHANGED"),
        (make_row(KEY, b"other"), "REPLACED"),
        (make_row(KEY, b"other", b"other"), "REPLACED"),
        (make_row(KEY, pixel_hash=b"rotated"), "REPLACED"),
        (make_row(KEY, missing=True), "RETURNED"),
        (make_row("album/b.png"), "MOVED"),
        (make_row("album/b.png", b"other", b"rotated", missing=True), "MOVED"),
    ],
)
def test_outcome_for_one_candidate(row, expected_outcome):
    assert resolve_identity(row) == (expected_outcome, row, None, False)


def test_file_without_matching_candidate_is_added():
    unrelated_row = make_row("album/b.png", b"other", b"other")
    assert resolve_identity() == resolve_identity(unrelated_row) == ("ADDED", None, None, False)


def test_candidates_rank_by_bytes_then_pixels_then_key_then_name():
    ranked_rows = [
        make_row(KEY, missing=True),
        make_row("other/a.png"),
        make_row("album/b.png"),
        make_row("album/c.png", b"other"),
        make_row("third/a.png", b"other", b"rotated"),
    ]
    for index, expected_row in enumerate(ranked_rows):
        assert resolve_identity(*reversed(ranked_rows[index:]))[1] is expected_row


def test_move_onto_existing_key_displaces_its_row():
    key_row, moved_row = make_row(KEY, b"other", b"other"), make_row("album/b.png")
    assert resolve_identity(key_row, moved_row) == ("MOVED", moved_row, key_row, False)


def test_upload_under_indexed_key_keeps_root():
    rotated_row, edited_row = make_row(KEY, pixel_hash=b"rotated"), make_row(KEY, b"other")
    assert resolve_identity(rotated_row, root=None) == ("UNCHANGED", rotated_row, None, True)
    assert resolve_identity(edited_row, root=None) == ("REPLACED", edited_row, None, True)
