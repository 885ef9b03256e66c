"""Image ids and corrections stay with the image content through any file operation."""

import itertools
import json
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from PIL.PngImagePlugin import PngInfo

from regio.ingest import Report
from tests.processes import REGIO_COMMAND
from tests.synthetic_photos import encode_image, generate_photo, render_scene

NAMES = st.sampled_from(
    [f"{directory}/{n}.png" for directory in ("a", "b", "a/drive") for n in range(3)]
)
INDICES = st.integers(0, 100)


def make_image(seed, tag=""):
    png_info = PngInfo()
    png_info.add_text("Comment", tag)
    return encode_image(render_scene("odd", seed)[0][::3, ::3], pnginfo=png_info)


def correct_first_region(photos, key):
    return photos.correct(key, photos.annotate(photos.image(key).id).regions[0].id, "mine")


def list_corrected_keys(photos):
    annotations = photos.annotations(masks=False)
    return {
        annotation.image.key
        for annotation in annotations
        if any(r.corrected for r in annotation.regions)
    }


def get_ids_by_key(photos):
    return {image.key: image.id for image in photos.images()}


@pytest.fixture
def photos(photos):
    photos.classes.add("mine")
    return photos


@pytest.fixture
def indexed_directory(photos, tmp_path):
    """Index 1.png, 2.png and 3.png, correct 1.png, and return their directory."""
    (directory := tmp_path / "a").mkdir()
    for n in (1, 2, 3):
        (directory / f"{n}.png").write_bytes(make_image(n))
    photos.index(directory)
    correct_first_region(photos, "a/1.png")
    return directory


def test_any_mix_of_moves_copies_edits_deletions_and_unmounts(client, monkeypatch, tmp_path):
    mounted = set()
    monkeypatch.setattr("regio.ingest.sources.local.list_mount_points", lambda: frozenset(mounted))

    class Library(RuleBasedStateMachine):
        """Two indexed directories, one with a mount point. `files` maps a name to (seed, tag)."""

        @initialize()
        def start(self):
            self.root = Path(tempfile.mkdtemp(dir=tmp_path))
            self.drive, self.unmounted = self.root / "a/drive", self.root / "away"
            self.drive.mkdir(parents=True)
            (self.root / "b").mkdir()
            mounted.add(str(self.drive))
            self.photos = client.collection(
                secrets.token_hex(4), create=True, profile="classic", classes=["mine"]
            )
            self.seeds, self.files, self.stored = itertools.count(), {}, {}
            self.corrected, self.images_by_id = set(), {}
            for name in ("a/0.png", "a/1.png", "b/0.png", "a/drive/0.png"):
                self.write(name, next(self.seeds))
            self.index()
            for pick in (0, 2):
                self.correct(pick)

        def is_accessible(self, name):
            return "drive" not in name or not self.unmounted.exists()

        def select_name(self, pick):
            names = sorted(filter(self.is_accessible, self.files))
            return names[pick % len(names)] if names else None

        def write(self, name, number, tag=""):
            (self.root / name).write_bytes(make_image(number, tag))
            self.files[name] = number, tag

        @rule(name=NAMES)
        def write_new_image(self, name):
            if self.is_accessible(name):
                self.write(name, next(self.seeds))

        @rule(pick=INDICES, to=NAMES, keep=st.booleans(), tag=st.booleans())
        def move_or_copy(self, pick, to, keep, tag):
            if (name := self.select_name(pick)) and name != to and self.is_accessible(to):
                (shutil.copy2 if keep else shutil.move)(self.root / name, self.root / to)
                self.files[to] = self.files[name] if keep else self.files.pop(name)
                if tag:
                    self.write(to, self.files[to][0], str(next(self.seeds)))

        @rule(one=INDICES, other=INDICES)
        def swap(self, one, other):
            if (a := self.select_name(one)) != (b := self.select_name(other)):
                for source, target in (a, "spare"), (b, a), ("spare", b):
                    (self.root / source).rename(self.root / target)
                self.files[a], self.files[b] = self.files[b], self.files[a]

        @rule(pick=INDICES)
        def delete(self, pick):
            if name := self.select_name(pick):
                (self.root / name).unlink()
                del self.files[name]

        @rule()
        def toggle_mount(self):
            if self.unmounted.exists():
                self.unmounted.replace(self.drive)
                mounted.add(str(self.drive))
            else:
                self.index()  # so that the store knows the drive's files before the unmount
                self.drive.rename(self.unmounted)
                self.drive.mkdir()
                mounted.remove(str(self.drive))

        @rule(pick=INDICES)
        def correct(self, pick):
            self.index()
            if name := self.select_name(pick):
                correct_first_region(self.photos, name)
                self.corrected.add(self.files[name][0])

        @rule()
        def prune(self):
            self.index()
            self.photos.prune(self.root / "a", self.root / "b", force=True)
            self.index()

        @rule()
        def index(self):
            assert not self.photos.index(self.root / "a", self.root / "b").failed
            current_ids = get_ids_by_key(self.photos)
            assert current_ids.keys() == self.files.keys()
            assert list_corrected_keys(self.photos) == {
                name for name, (number, _) in self.files.items() if number in self.corrected
            }
            contents = list(self.files.values())
            for name, (image_id, content) in self.stored.items():
                if content == self.files.get(name):
                    assert current_ids[name] == image_id
                elif contents.count(content) == 1 == self.contents.count(content):
                    assert [
                        self.files[key] for key in current_ids if current_ids[key] == image_id
                    ] == [content]
            self.stored = {name: (current_ids[name], self.files[name]) for name in current_ids}
            self.contents = contents

        def teardown(self):
            self.index()
            client.delete_collection(self.photos.name)

    run_state_machine_as_test(Library, settings=settings(max_examples=8, stateful_step_count=16))


def test_all_files_moved_to_another_directory_keep_ids(photos, indexed_directory, tmp_path):
    (other := tmp_path / "b").mkdir()
    before = list(get_ids_by_key(photos).values())
    for file in indexed_directory.iterdir():
        file.rename(other / file.name)
    assert photos.index(other) == Report(moved=3)
    assert (list(get_ids_by_key(photos).values()), list_corrected_keys(photos)) == (
        before,
        {"b/1.png"},
    )


@pytest.mark.parametrize("new_first", [False, True])
def test_renumbered_files_keep_ids(photos, indexed_directory, new_first):
    before = get_ids_by_key(photos)
    for n in (3, 2, 1):
        (indexed_directory / f"{n}.png").rename(indexed_directory / f"{n + 1}.png")
    if new_first:
        (indexed_directory / "1.png").write_bytes(make_image(9))
    assert photos.index(indexed_directory) == Report(added=new_first, moved=3)
    assert [get_ids_by_key(photos)[f"a/{n + 1}.png"] for n in (1, 2, 3)] == list(before.values())
    assert list_corrected_keys(photos) == {"a/2.png"}


def test_renamed_and_retagged_file_keeps_id(photos, indexed_directory):
    before = photos.image("a/1.png").id
    (indexed_directory / "1.png").unlink()
    (indexed_directory / "best.png").write_bytes(make_image(1, "best"))
    assert photos.index(indexed_directory) == Report(moved=1, unchanged=2)
    assert (photos.image("a/best.png").id, list_corrected_keys(photos)) == (before, {"a/best.png"})


def test_a_copy_keeps_the_corrections_of_its_deleted_original(photos, indexed_directory):
    shutil.copy(indexed_directory / "1.png", indexed_directory / "copy.png")
    photos.index(indexed_directory)
    assert list_corrected_keys(photos) == {"a/1.png", "a/copy.png"}
    (indexed_directory / "1.png").unlink()
    assert photos.index(indexed_directory) == Report(missing=1, unchanged=3)
    photos.prune(indexed_directory, force=True)
    [kept] = photos.corrections()
    assert (kept.key, kept.orphaned, list_corrected_keys(photos)) == (
        "a/copy.png",
        False,
        {"a/copy.png"},
    )
    photos.remove("a/copy.png")
    [orphan] = photos.corrections()
    assert (orphan.id, orphan.key, orphan.orphaned) == (kept.id, "a/copy.png", True)


def test_removing_correction_applies_to_all_copies(photos, indexed_directory):
    photos.upload({"twin": make_image(1, "other bytes")})
    assert list_corrected_keys(photos) == {"a/1.png", "twin"}
    photos.remove_correction(photos.corrections()[0].id)
    assert list_corrected_keys(photos) == set()


def test_missing_photo_is_hidden_until_restored(client, photos, indexed_directory, tmp_path):
    def get_visibility():
        with psycopg.connect(client.database_url("analyst")) as connection:
            in_views = [
                {row[0] for row in connection.execute(query, [photos.name])}
                for view in ("images", "regions", "annotations", "acpvs", "neighbours")
                for query in [f"SELECT key FROM regio.{view} WHERE collection = %s"]
            ]
        searches = photos.search(image=make_image(1)), photos.search("mine"), photos.images()
        key_sets = [*in_views, *({hit.key for hit in hits} for hits in searches)]
        return {"a/1.png" in keys for keys in key_sets}, photos.status().images

    before = get_ids_by_key(photos)
    (indexed_directory / "1.png").rename(tmp_path / "away")
    assert photos.index(indexed_directory) == Report(missing=1, unchanged=2)
    assert (get_visibility(), photos.status().missing) == (({False}, 2), 1)
    assert photos.index(indexed_directory) == Report(unchanged=2)
    (tmp_path / "away").rename(indexed_directory / "1.png")
    assert photos.prune(indexed_directory, force=True) == []
    assert photos.index(indexed_directory) == Report(returned=1, unchanged=2)
    assert (get_visibility(), get_ids_by_key(photos), list_corrected_keys(photos)) == (
        ({True}, 3),
        before,
        {"a/1.png"},
    )


def test_a_missing_photo_is_reanalysed_with_the_others(photos, indexed_directory, tmp_path, sql):
    (indexed_directory / "1.png").rename(tmp_path / "away")
    photos.index(indexed_directory)
    set_old_version = "UPDATE regio_store.collections SET version = 'classic:0' WHERE name = %s"
    sql.execute(set_old_version, [photos.name])
    corrupt_descriptor = (
        "UPDATE regio_store.analyses SET global_descriptor = '' WHERE image_id = %s"
    )
    sql.execute(corrupt_descriptor, [photos.corrections()[0].image_id])
    photos.reanalyse()
    assert photos.status().images == 2
    (tmp_path / "away").rename(indexed_directory / "1.png")
    photos.index(indexed_directory)
    assert photos.search(image=make_image(1))[0].key == "a/1.png"


def test_unmounted_drive_is_kept_and_emptied_directory_is_pruned(
    photos, indexed_directory, shared_data_directory
):
    for name in ("drive", "emptied", "../stick"):
        (indexed_directory / name).mkdir()
    (indexed_directory / "../stick/far.png").write_bytes(generate_photo("odd", 1))
    (indexed_directory / "emptied/near.png").write_bytes(generate_photo("odd", 2))
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount += ['mount --bind "$0/../stick" "$0/drive" && exec "$@"', indexed_directory]
    if not shutil.which("unshare") or subprocess.call([*mount, "true"]):
        pytest.skip("this user may not mount a folder")
    command = [
        *REGIO_COMMAND,
        "index",
        indexed_directory,
        "--data",
        shared_data_directory,
        "--collection",
        photos.name,
        "--json",
    ]
    assert json.loads(subprocess.check_output([*mount, *command]))["added"] == 2
    (indexed_directory / "emptied/near.png").unlink()
    assert photos.index(indexed_directory) == Report(unchanged=3, missing=1, unplugged=1)
    assert photos.prune(indexed_directory, force=True) == [f"{indexed_directory}/emptied/near.png"]
    assert photos.search(image=generate_photo("odd", 1))[0].key == "a/drive/far.png"


def test_drive_with_new_mount_id_is_recognised_by_its_files(photos, indexed_directory, monkeypatch):
    monkeypatch.setattr("regio.ingest.sources.local.compute_mount_id", lambda *_: "other:/")
    (indexed_directory / "3.png").unlink()
    assert photos.index(indexed_directory) == Report(unchanged=2, missing=1)


def test_upload_under_indexed_key_keeps_path(photos, indexed_directory):
    assert (
        photos.upload({"a/1.png": indexed_directory / "1.png"}, {"a/1.png": {"stars": 5}}).unchanged
        == 1
    )
    assert photos.index(indexed_directory) == Report(unchanged=3)
    image = photos.image("a/1.png")
    assert (image.path, image.metadata) == (f"{indexed_directory}/1.png", {"stars": 5})
