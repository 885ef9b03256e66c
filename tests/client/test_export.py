"""Exports, read back with the libraries that consume each format."""

import csv
import io
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import yaml
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.PngImagePlugin import PngInfo
from pycocotools.coco import COCO

import regio
from regio.results import Object
from tests.processes import REGIO_COMMAND
from tests.synthetic_photos import (
    build_xmp,
    build_xmp_bag,
    encode_image,
    generate_photo,
    render_scene,
)

BOX, OTHER_BOX = (0.25, 0.5, 0.75, 1.0), (0.0, 0.0, 0.5, 0.25)
PRIVATE_TEXT = b"private text"


@pytest.fixture
def photos_with_objects(photos, tmp_path, monkeypatch):
    """Stub a file with two objects, an upload with none, and an upload that awaits detection."""

    def stub_annotations(self, **options):
        for annotation in original_annotations(self, **options):
            changes = {"awaits_closer_look": annotation.image.key == "waiting"}
            yield replace(annotation, objects=objects if annotation.image.path else [], **changes)

    objects = [Object(70, "dog", 1.0, BOX, True), Object(71, 'no: "é"', 0.6, OTHER_BOX, False)]
    photos.classes.add("gone", 'no: "é"')
    photos.classes.add("dog", synonyms=["hound"], parent="animal")
    photos.classes.remove("gone")
    (tmp_path / "pets").mkdir()
    (tmp_path / "pets/a b.c.png").write_bytes(generate_photo("odd", 1))
    photos.index(tmp_path / "pets")
    photos.upload({"../empty": generate_photo("odd", 2), "waiting": generate_photo("odd", 3)})
    original_annotations = regio.Collection.annotations
    monkeypatch.setattr(regio.Collection, "annotations", stub_annotations)
    return photos


def read_csv(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def test_pycocotools_loads_the_regions_with_the_same_masks(trained_collection, tmp_path):
    large = np.kron(render_scene("odd", 1)[0], np.ones((7, 7, 1), np.uint8))[:-5, :-3]
    trained_collection.upload(
        {"large": encode_image(large), "tiny": encode_image(render_scene("odd", 1)[0][::9, ::9])}
    )
    trained_collection.export(tmp_path / "coco.json")
    coco = COCO(tmp_path / "coco.json")
    assert len(coco.imgs) == trained_collection.status().images
    for annotation in trained_collection.annotations():
        expected = [
            (label, region.mask) for region in annotation.regions for label in region.labels
        ]
        for (label, mask), entry in zip(expected, coco.imgToAnns[annotation.image.id], strict=True):
            assert coco.cats[entry["category_id"]]["name"] == label
            assert (coco.annToMask(entry) == mask).all()
            assert entry["area"] == mask.sum()


def test_an_empty_collection_exports_valid_json(photos, tmp_path):
    photos.export(tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["images"] == []


def test_region_csv_matches_annotations_view(trained_collection, sql, tmp_path):
    trained_collection.upload({"=1+1": encode_image(render_scene("odd", 1)[0])})
    trained_collection.export(tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    count_query = "SELECT count(*) FROM regio.annotations WHERE collection = %s"
    assert (len(rows),) == sql.execute(count_query, [trained_collection.name]).fetchone()
    assert rows[-1]["key"] == "'=1+1"


def test_search_and_filter_select_photos_and_keep_category_ids(
    trained_collection, shared_data_directory, tmp_path
):
    def run_export(*arguments):
        target_args = ["--data", shared_data_directory, "--collection", trained_collection.name]
        subprocess.run(
            [*REGIO_COMMAND, "export", tmp_path / "out.json", *arguments, *target_args], check=True
        )
        coco = COCO(tmp_path / "out.json")
        category_ids = {
            coco.cats[entry["category_id"]]["name"]: entry["category_id"]
            for entry in coco.anns.values()
        }
        return {entry["file_name"].split("/")[1] for entry in coco.imgs.values()}, category_ids

    ids = {class_info.name: class_info.id for class_info in trained_collection.classes}
    scenes, category_ids = run_export("--folder", "album/safari")
    assert (
        scenes == {"safari"} and category_ids.items() <= ids.items() and "elephant" in category_ids
    )
    trained_collection.classes.rename("bus", "coach")
    result = run_export("--like", "album/street/0.png", "--limit", "3", "--class", "Coach")
    assert result == ({"street"}, {"coach": ids["bus"]})


def test_objects_as_coco(photos_with_objects, tmp_path):
    report = photos_with_objects.export(tmp_path / "out.json", objects=True)
    assert (report.photos, report.labels, report.waiting) == (2, 2, 1)
    coco = COCO(tmp_path / "out.json")
    assert {category_id: category["name"] for category_id, category in coco.cats.items()} == {
        2: 'no: "é"',
        3: "dog",
    }
    (dog,) = coco.loadAnns(coco.getAnnIds(catIds=3))
    width, height = (coco.imgs[dog["image_id"]][side] for side in ("width", "height"))
    assert dog["bbox"] == [width / 4, height / 2, width / 2, height / 2]
    assert (dog["area"], dog["source"]) == (width * height / 4, "correction")


@pytest.mark.parametrize(
    "choice", [{"classes": "Hound"}, {"classes": ["animal"]}, {"min_confidence": 0.7}]
)
def test_objects_as_csv_by_class_or_score(photos_with_objects, tmp_path, choice):
    photos_with_objects.export(tmp_path / "out.csv", objects=True, **choice)
    (row,) = read_csv(tmp_path / "out.csv")
    assert (row["key"], row["object_id"], row["label"]) == ("pets/a b.c.png", "70", "dog")
    assert tuple(float(row[edge]) for edge in ("x0", "y0", "x1", "y1")) == BOX


def test_objects_as_yolo_directory(photos_with_objects, tmp_path):
    photos_with_objects.export(output_path := tmp_path / "yolo", objects=True)
    settings = yaml.safe_load((output_path / "data.yaml").read_bytes())
    assert settings["names"] == {0: 'no: "é"', 1: "dog"}
    pets, empty = (photos_with_objects.image(key).id for key in ("pets/a b.c.png", "../empty"))
    images = {file.name: file.read_bytes() for file in (output_path / settings["train"]).iterdir()}
    assert images == {
        f"{pets}_a_b_c.png": generate_photo("odd", 1),
        f"{empty}_empty.jpg": photos_with_objects.preview(empty),
    }
    assert (output_path / f"labels/train/{empty}_empty.txt").read_text() == ""
    boxes = np.loadtxt(output_path / f"labels/train/{pets}_a_b_c.txt").tolist()
    assert boxes == [[1, 0.5, 0.75, 0.5, 0.5], [0, 0.25, 0.125, 0.5, 0.25]]
    with pytest.raises(regio.InvalidError, match="exists already"):
        photos_with_objects.export(output_path, objects=True)
    with pytest.raises(regio.NotFoundError, match="no class 'cat'"):
        photos_with_objects.export(tmp_path / "other", objects=True, classes="cat")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pets", "yolo"]


def build_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Artist: PRIVATE_TEXT.decode()})
    exif.get_ifd(IFD.GPSInfo)[GPS.GPSMapDatum] = PRIVATE_TEXT.decode()
    return exif.tobytes()


def export_yolo_images(photos, directory):
    report = photos.export(directory, objects=True)
    files = (directory / "images/train").iterdir()
    return report, {file.name.partition("_")[2]: file.read_bytes() for file in files}


def test_yolo_images_are_upright_and_have_no_metadata(photos, tmp_path):
    upright = np.kron(
        render_scene("odd", 1)[0], np.ones((5, 5, 1), np.uint8)
    )  # larger than a preview
    rotated, private_xmp = (
        np.rot90(upright),
        build_xmp(build_xmp_bag("dc:subject", PRIVATE_TEXT.decode())),
    )
    (png_text := PngInfo()).add_text("Comment", PRIVATE_TEXT)
    jpeg_metadata = {"exif": build_exif(), "xmp": private_xmp, "comment": PRIVATE_TEXT}
    pillow_heif.from_pillow(Image.fromarray(upright)).save(
        heic := io.BytesIO(), exif=build_exif(), enc_params={"preset": "ultrafast"}
    )
    lossless_files = {
        "baseline.jpg": encode_image(upright, "JPEG", **jpeg_metadata) + PRIVATE_TEXT,
        "progressive.jpg": encode_image(upright, "JPEG", progressive=True, **jpeg_metadata),
        "tagged.png": encode_image(upright, exif=build_exif(), pnginfo=png_text) + PRIVATE_TEXT,
    }
    files = lossless_files | {
        "exif.jpg": encode_image(rotated, "JPEG", exif=build_exif(6)),
        "xmp.jpg": encode_image(rotated, "JPEG", xmp=build_xmp(attributes='tiff:Orientation="6"')),
        "heic.jpg": heic.getvalue(),
    }
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    photos.index(tmp_path / "in")

    report, exported = export_yolo_images(photos, tmp_path / "out")
    assert (exported.keys(), report.preview_count) == (files.keys(), 0)
    for name, data in exported.items():
        image = Image.open(io.BytesIO(data), formats=["PNG" if name.endswith("png") else "JPEG"])
        assert PRIVATE_TEXT not in data and not image.getexif(), name
        assert np.abs(np.asarray(image, int) - upright).mean() < 5, name
        if name in lossless_files:
            assert image.tobytes() == Image.open(io.BytesIO(files[name])).tobytes(), name


def test_a_file_modified_since_indexing_is_exported_as_its_preview(photos, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.png").write_bytes(generate_photo("odd", 1))
    photos.index(tmp_path / "in")
    (tmp_path / "in/a.png").write_bytes(generate_photo("street", 2))
    report, exported = export_yolo_images(photos, tmp_path / "out")
    assert (exported, report.preview_count) == ({"a.jpg": photos.preview("in/a.png")}, 1)


def test_training_skips_coco_entries_that_refer_to_other_pixels(
    trained_collection, client, tmp_path
):
    (tmp_path / "in").mkdir()
    for seed, name in enumerate(["modified.png", "rotated.png"]):
        (tmp_path / "in" / name).write_bytes(generate_photo("odd", seed + 50))
    (tmp_path / "in/rotated.png.xmp").write_bytes(build_xmp(attributes='tiff:Orientation="3"'))
    trained_collection.index(tmp_path / "in")
    trained_collection.export(tmp_path / "out.json")
    (tmp_path / "in/modified.png").write_bytes(generate_photo("street", 52))

    other = client.collection(f"{trained_collection.name}-2", create=True, profile="classic")
    for photos, expected in ((trained_collection, ["modified"]), (other, ["modified", "rotated"])):
        failed = photos.train(tmp_path / "out.json").failed
        assert [Path(failure.path).stem for failure in failed] == expected
