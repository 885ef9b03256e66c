"""Write the backup that test_upgrade_0_2_0.py opens, and a JSON snapshot of its contents.

Run it with the Python of the old release, 0.2.0 (store format 13), and PYTHONPATH set to this
checkout, which supplies the `tests` helpers:

    PYTHONPATH=THIS_CHECKOUT OLD_CHECKOUT/.venv/bin/python make_backup_0_2_0.py 0.2.0.backup
"""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg

import regio
from tests.processes import REGIO_COMMAND
from tests.synthetic_photos import (
    CLASSES,
    SCENES,
    build_xmp,
    build_xmp_bag,
    encode_image,
    generate_photo,
    render_scene,
)
from tests.tiny_model import write_detector_checkpoint, write_siglip_checkpoint

MISSING_FILE = "odd.png"
SIDECAR = build_xmp(build_xmp_bag("dc:subject", "Kenya", "Été") + "<xmp:Rating>4</xmp:Rating>")


def write_album(directory):
    directory.mkdir()
    (directory / "street.jpg").write_bytes(encode_image(render_scene("street", 0)[0], "JPEG"))
    (directory / "safari.png").write_bytes(generate_photo("safari", 1))
    (directory / "safari.png.xmp").write_bytes(SIDECAR)
    (directory / MISSING_FILE).write_bytes(generate_photo("odd", 2))
    return directory


def write_yolo_dataset(directory, client):
    """Label one detected box in each photo as a crate, so that training has positive examples."""
    collection = client.collection("detections", create=True, classes=["crate"])
    for name in ("images", "labels"):
        (directory / name).mkdir(parents=True)
    (directory / "classes.txt").write_text("crate\n")
    for seed, scene_name in enumerate([*SCENES, *SCENES], start=100):
        key = f"{seed}.png"
        (directory / "images" / key).write_bytes(generate_photo(scene_name, seed))
        collection.upload({key: directory / "images" / key})
        collection.look_closer()
        x0, y0, x1, y1 = correct_object(collection, key, 0, "crate")["box"]
        line = f"0 {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}\n"
        (directory / "labels" / f"{seed}.txt").write_text(line)
    client.delete_collection(collection.name)
    return directory


def correct_object(collection, key, object_index, label, teach=False):
    image_id = collection.image(key).id
    object_id = len(collection.annotate(image_id, all_levels=True).regions) + object_index
    collection.correct(key, object_id, label, teach=teach)
    (box,) = (
        detection.box
        for detection in collection.annotate(image_id).objects
        if detection.id == object_id
    )
    return {"key": key, "id": object_id, "label": label, "box": list(box)}


def correct_largest_region(collection, key, label):
    regions = collection.annotate(collection.image(key).id).regions
    region = max(regions, key=lambda region: region.area)
    collection.correct(key, region.id, label)
    return {"key": key, "id": region.id, "label": label, "box": list(region.box)}


def take_snapshot(client, collection):
    """The data that an upgrade must preserve, in JSON types. It contains no model score."""
    with psycopg.connect(client.database_url("owner")) as connection:
        taught_digests = connection.execute(
            "SELECT id, md5(taught) FROM regio_store.corrections"
            " WHERE taught IS NOT NULL ORDER BY id"
        ).fetchall()
        object_model_digests = connection.execute(
            "SELECT name, md5(object_model) FROM regio_store.classes"
            " WHERE object_model IS NOT NULL ORDER BY name"
        ).fetchall()
    images, status = list(collection.images()), collection.status()
    return {
        "images": [
            [i.id, i.key, i.path, i.width, i.height, i.metadata, i.keywords, i.rating]
            for i in images
        ],
        "previews": [hashlib.sha256(collection.preview(i.id)).hexdigest() for i in images],
        "missing_count": status.missing,
        "classes": [
            [c.id, c.name, c.synonyms, c.parent, c.trained, c.looks_for] for c in collection.classes
        ],
        "rules": [[r.class_a, r.class_b, r.consistency, r.origin] for r in collection.rules],
        "corrections": [
            [c.id, c.image_id, c.key, c.label, c.teaches, c.orphaned]
            for c in collection.corrections()
        ],
        "taught_digests": [list(row) for row in taught_digests],
        "object_model_digests": [list(row) for row in object_model_digests],
    }


def populate_store(client, scratch_directory):
    album = write_album(scratch_directory / "album")
    dataset = write_yolo_dataset(scratch_directory / "dataset", client)
    collection = client.collection("photos", create=True, classes=CLASSES)
    collection.classes.add("truck", synonyms=["lorry"], looks_for=["truck", "van"])
    collection.rules.set("elephant", "snow", 0.25)
    collection.index(album)
    collection.upload(
        {"sku/1": generate_photo("safari", 7)}, {"sku/1": {"shop": "Lyon"}}, {"sku/1": "v1"}
    )
    collection.look_closer()
    assert collection.train(dataset).trained == ["crate"]
    corrected = {
        "region": correct_largest_region(collection, "album/street.jpg", "sand"),
        "object": correct_object(collection, "album/street.jpg", 0, "truck"),
        "taught_object": correct_object(collection, "album/safari.png", 1, "elephant", teach=True),
        "missing_region": correct_largest_region(collection, f"album/{MISSING_FILE}", "grass"),
    }
    (album / MISSING_FILE).unlink()
    assert collection.index(album).missing == 1
    collection.move_root("album", "/photos/album")
    collection.wait()
    return {"snapshot": take_snapshot(client, collection), "corrected": corrected}


def main(backup_path):
    with tempfile.TemporaryDirectory() as name:
        scratch_directory = Path(name)
        data_directory = scratch_directory / "data"
        model = write_siglip_checkpoint(scratch_directory / "model")
        detector = write_detector_checkpoint(scratch_directory / "detector")
        with regio.open(data_directory, model=model, detector=detector) as client:
            expected = populate_store(client, scratch_directory)
            subprocess.run(
                [*REGIO_COMMAND, "backup", backup_path, "--data", data_directory], check=True
            )
    backup_path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
