"""Exclusions are stored with a root and apply to every later scan."""

import json
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regio
from regio.ingest import Report
from regio.ingest.exclusions import ExclusionMatcher, rebase_pattern
from tests.client.test_cli import run_cli  # noqa: F401
from tests.client.test_directory_indexing import get_ids_by_key, write_photos
from tests.synthetic_photos import generate_photo


@pytest.fixture
def photo_directory(tmp_path):
    return write_photos(tmp_path / "home/pictures", ["a.png", "2019/b.png", "2019/Privé [x]/c.png"])


def list_names(photos):
    return sorted(key.rpartition("/")[2] for key in get_ids_by_key(photos))


@pytest.mark.parametrize(
    "exclusion", ["Privé*", "privé*/", "2019/Privé*", "**/Privé*/*.PNG", "{}/2019/Privé [x]"]
)
def test_exclusion_applies_to_later_scans(photos, photo_directory, exclusion):
    assert photos.index(photo_directory, exclude=exclusion.format(photo_directory)) == Report(
        added=2
    )
    for directory in photo_directory, photo_directory / "2019", photo_directory.parent:
        assert photos.index(directory).added == 0
    assert photos.index(photo_directory / "2019/Privé [x]").added == 0
    (failure,) = photos.index(photo_directory / "2019/Privé [x]/c.png").failed
    assert "matches an exclusion" in failure.reason
    assert list_names(photos) == ["a.png", "b.png"]


def test_a_stored_photo_is_hidden_until_its_exclusion_is_removed(photos, photo_directory):
    private = photo_directory / "2019/Privé [x]"
    (private / "broken.png").touch()
    photos.index(photo_directory)
    before = get_ids_by_key(photos)
    assert photos.index(photo_directory, exclude=str(private)) == Report(unchanged=2, excluded=1)
    assert (list_names(photos), photos.status().failure_count) == (["a.png", "b.png"], 0)
    with pytest.raises(regio.NotFoundError):
        photos.preview(before["pictures/2019/Privé [x]/c.png"])
    assert photos.prune(photo_directory, dry_run=True) == [str(private / "c.png")]
    with pytest.raises(regio.NotFoundError, match="root 'other' has no exclusion"):
        photos.remove_exclusion(private, root="other")
    photos.remove_exclusion(private)
    assert (photos.index(photo_directory).returned, get_ids_by_key(photos)) == (1, before)


def test_pattern_is_relative_to_indexed_directory(photos, photo_directory):
    photos.index(photo_directory / "2019/Privé [x]")
    photos.index(photo_directory, exclude="b.png")
    assert photos.index(photo_directory / "2019", exclude="*.png") == Report(excluded=1)
    assert photos.list_exclusions() == {"pictures": ["b.png", "/2019/**/*.png"]}
    assert photos.index(photo_directory) == Report(unchanged=1)


def test_a_linked_or_a_named_directory_is_excluded(photos, photo_directory, tmp_path):
    (photo_directory / "link").symlink_to(write_photos(tmp_path / "linked", ["d.png"]))
    named = write_photos(tmp_path / "named", ["e.png"])
    photos.index(photo_directory, named, exclude=[f"{photo_directory}/link", str(named)])
    assert photos.list_exclusions() == {"named": ["/*"], "pictures": ["/link"]}
    assert list_names(photos) == ["a.png", "b.png", "c.png"]


@pytest.mark.parametrize("uses_move_root", [True, False])
def test_exclusions_follow_a_moved_directory(photos, photo_directory, tmp_path, uses_move_root):
    photos.index(photo_directory, exclude=f"{photo_directory}/2019")
    (tmp_path / "archive").mkdir()
    moved = photo_directory.rename(tmp_path / "archive/moved")
    if uses_move_root:
        photos.move_root("pictures", moved)
    for directory in moved.parent, moved:
        photos.index(directory)
        assert [image.path for image in photos.images()] == [str(moved / "a.png")]


def test_watcher_applies_exclusion_added_by_another_command(photos, photo_directory):
    with closing(photos.watch(photo_directory, exclude="b.png")) as reports:
        assert next(reports) == Report(added=2)
        photos.index(photo_directory, exclude="c.png")
        (photo_directory / "d.png").write_bytes(generate_photo("odd", 0))
        next(report for report in reports if report.added)
    assert list_names(photos) == ["a.png", "d.png"]


def test_an_invalid_pattern_is_not_stored(photos, photo_directory):
    with pytest.raises(regio.InvalidError, match="cannot read a pattern"):
        photos.index(photo_directory, exclude="a\\")
    assert photos.list_exclusions() == {}


def test_the_command_lists_and_removes_exclusions(run_cli, photos, photo_directory):  # noqa: F811
    collection = "--collection", photos.name
    photos.index(photo_directory, exclude=f"{photo_directory}/2019")
    assert json.loads(run_cli("exclusions", "list", "--json", *collection)) == {
        "pictures": ["/2019"]
    }
    run_cli("exclusions", "remove", "home/pictures/2019", *collection)
    assert photos.list_exclusions() == {}


@given(
    st.from_regex(r"/?(a|b|\*|\*\*)(/(a|b|\*|\*\*)){0,2}/?", fullmatch=True),
    st.from_regex(r"(/[ab]){1,4}", fullmatch=True),
)
def test_a_rebased_pattern_matches_the_same_files(pattern, relative_path):
    original = ExclusionMatcher({"/root/[a]": [pattern]})
    rebased = ExclusionMatcher({"/root": [rebase_pattern(pattern, "/[a]")]})
    for path in f"/root/[a]{relative_path}", f"/root/a{relative_path}":
        assert rebased.excludes_path(path) == original.excludes_path(path)
