"""Resolution of user-typed directory names and keys."""

import subprocess
from unicodedata import normalize

import pytest

import regio
from tests.processes import REGIO_COMMAND
from tests.synthetic_photos import generate_photo

FILES = ["coco/a.png", "2019/coco/b.png", "cocoa/c.png", normalize("NFD", "Genève/été.png")]


@pytest.fixture(scope="module")
def indexed_tree(client, tmp_path_factory):
    root = tmp_path_factory.mktemp("home") / "Bibliothèque/Pictures"
    for seed, name in enumerate(FILES):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_bytes(generate_photo("odd", seed))
    photos = client.collection("folder-names", create=True, profile="classic")
    photos.index(root)
    return photos, root


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("coco", [0, 1]),
        ("COCO/", [0, 1]),
        ("2019/coco", [1]),
        ("Pictures/coco", [0]),
        ("Bibliothèque/Pictures/cocoa", [2]),
        ("bibliothèque", [0, 1, 2, 3]),
        ("Genève", [3]),
    ],
)
def test_directory_matches_by_path_suffix(indexed_tree, name, numbers):
    actual_keys = {image.key for image in indexed_tree[0].images(folder_name=name)}
    assert actual_keys == {f"Pictures/{FILES[index]}" for index in numbers}


def test_unknown_directory_is_error_and_prefix_is_not_resolved(indexed_tree, shared_data_directory):
    photos, _ = indexed_tree
    with pytest.raises(regio.NotFoundError, match="did you mean 'Pictures/Gene"):
        list(photos.images(folder_name="Geneva"))
    assert list(photos.images(folder="coco")) == []
    command = [*REGIO_COMMAND, "search", "--like", "Pictures/coco/a.png", "--folder", "oco"]
    result = subprocess.run(
        [*command, "--data", shared_data_directory, "--collection", photos.name],
        capture_output=True,
        text=True,
    )
    assert result.returncode and "Pictures/coco" in result.stderr


def test_nfc_query_matches_nfd_name(indexed_tree):
    photos, root = indexed_tree
    stored = photos.image("Pictures/Genève/été.png")
    assert stored.path == f"{root}/{FILES[3]}"
    for directory in ("Pictures/Genève", root / "Genève", normalize("NFD", f"{root}/Genève")):
        assert list(photos.images(folder=directory)) == [stored]


def test_nfc_key_works_for_set_metadata_and_remove(photos):
    photos.upload({normalize("NFD", "été"): generate_photo("odd", 0)})
    photos.set_metadata("été", {"shop": "Lyon"})
    assert [image.metadata for image in photos.images(metadata={"shop": "Lyon"})] == [
        {"shop": "Lyon"}
    ]
    with pytest.raises(regio.InvalidError, match="JSON object"):
        photos.set_metadata("été", [1])
    assert photos.remove("été") == 1
