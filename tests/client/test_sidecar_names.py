"""Which XMP and Takeout sidecar a scan finds for each photo."""

import json
from pathlib import Path
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio.ingest.sidecars.takeout import TakeoutExports
from regio.ingest.sources.base import ScannedFile
from regio.ingest.sources.local import LocalSource

LONG_NAME = "A very long name of a photo, as people give them.jpg"
ALBUM = "Google Photos/Photos from 2014"


def write_files(directory, names, titles=None):
    for name in [*names, *(titles or {})]:
        (path := directory / name).parent.mkdir(parents=True, exist_ok=True)
        content = {"title": (titles or {}).get(name), "photoTakenTime": {"timestamp": "1400000000"}}
        path.write_text(json.dumps(content))


def scan_sidecars(directory, start=""):
    """Map each photo that has a sidecar to that sidecar, both relative to `directory`."""
    return {
        str(Path(file.path).relative_to(directory)): str(Path(path).relative_to(directory))
        for file in LocalSource().walk_files(str(directory / start), lambda *_: False)
        if isinstance(file, ScannedFile) and file.sidecars
        for path in filter(None, (file.sidecars.xmp, file.sidecars.takeout))
    }


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("a.jpg", "a.jpg.xmp"),
        ("a.JPG", "A.XMP"),
        ("é.jpg", normalize("NFD", "é.xmp")),
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.suppl.json"),
        ("a.jpg", "a.jpg..json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a(1).jpg", "a(1).jpg.supplemental-metadata.json"),
        ("a-edited.jpg", "a.jpg.json"),
        ("a-edytowane.jpg", "a.jpg.json"),
        ("a-ha editado(1).jpg", "a.jpg(1).json"),
        ("a(1)-SMILE.jpg", "a.jpg(1).json"),
        ("a-EFFECTS-edited.jpg", "a.jpg.json"),
        (normalize("NFD", "été-modifié.jpg"), "été.jpg.json"),
        ("IMG_0001-изменено.jpg", "IMG_0001.jpg.json"),
        ("a-edited.jpg", "a.HEIC.supplemental-metadata.json"),
        ("a-edited.jpg", "a.png.json"),
        ("a.jpg", "a.HEIC.json"),
        (LONG_NAME, f"{LONG_NAME[:46]}.json"),
        (f"{'x' * 43}-bea.jpg", f"{'x' * 43}.jp.json"),
        (f"{'😀' * 24}.jpg", f"{'😀' * 23}.json"),
        (f"a{'😀' * 23}.jpg", f"a{'😀' * 22}_.json"),
    ],
)
def test_a_sidecar_is_found_under_each_of_its_names(name, sidecar, tmp_path):
    write_files(tmp_path, ["a.jpg(2).json", "a.png.xmp", name, sidecar, "b.jpg"])
    assert scan_sidecars(tmp_path) == {name: sidecar}


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("beach-sunset.jpg", "beach.jpg.json"),
        ("IMG_0001-2.jpg", "IMG_0001.jpg.json"),
        ("IMG_00012.jpg", "IMG_0001.json"),
        ("a(1).jpg", "a.jpg.json"),
        ("a.jpg", "a.jpg(1).json"),
        ("a.png", "a.jpg.json"),
        ("a-edited.jpg", "a.mp4.json"),
    ],
)
def test_the_sidecar_of_another_file_is_not_used(name, sidecar, tmp_path):
    write_files(tmp_path, [name], {sidecar: sidecar.removesuffix(".json").removesuffix("(1)")})
    assert scan_sidecars(tmp_path) == {}


def test_a_title_matches_where_the_name_is_altered_or_ambiguous(tmp_path):
    prefix = "x" * 46
    expected = {
        "Tom & 😀.jpg": "Tom _ __.jpg.json",
        f"{prefix}1.jpg": f"{prefix}(1).json",
        f"{prefix}2.jpg": f"{prefix}.json",
    }
    write_files(tmp_path, expected, {sidecar: name for name, sidecar in expected.items()})
    assert scan_sidecars(tmp_path) == expected


@pytest.mark.parametrize(
    "parts", [("takeout-001/Takeout", "takeout-002/Takeout"), ("Takeout", "Takeout 2")]
)
def test_a_sidecar_is_found_in_another_part_of_the_export(parts, tmp_path):
    first, second = (f"{part}/{ALBUM}" for part in parts)
    expected = {f"{first}/a.jpg": f"{second}/a.jpg.json", f"{second}/b.jpg": f"{second}/b.jpg.json"}
    unrelated = [
        *(f"{first}/{name}" for name in ("b.jpg", "c.jpg")),
        f"{parts[1]}/Google Photos/Photos from 2015/c.jpg.json",
        f"another account/Takeout/{ALBUM}/c.jpg.json",
    ]
    write_files(tmp_path, [*expected, *expected.values(), *unrelated])
    assert scan_sidecars(tmp_path) == expected
    for start in first, f"{first}/a.jpg":
        assert scan_sidecars(tmp_path, start) == {f"{first}/a.jpg": f"{second}/a.jpg.json"}


@given(st.text("aZ é😀写.-_(1)", min_size=1, max_size=60), st.sampled_from(["NFC", "NFD"]))
def test_a_sidecar_truncated_in_utf16_is_found(stem, form):
    name = f"p{stem}.jpg"
    truncated = f"{name}.supplemental-metadata".encode("utf-16-le")[: 2 * 46]
    sidecar = f"{truncated.decode('utf-16-le', 'ignore')}.json"
    name = normalize(form, name)
    index = TakeoutExports(LocalSource()).build_index("/album", [name, sidecar])
    assert index.find_sidecar("/album", name, use_titles=False) == f"/album/{sidecar}"
