"""Write the backup that test_upgrade_0_1_0.py opens, and a JSON snapshot of its contents.

Run it with the Python of the old release, 0.1.0, and PYTHONPATH set to this checkout, which
supplies the `tests` helpers:

    PYTHONPATH=THIS_CHECKOUT OLD_CHECKOUT/.venv/bin/python make_backup_0_1_0.py 0.1.0.backup
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import regio
from tests.processes import REGIO_COMMAND
from tests.synthetic_photos import CLASSES, SCENES, generate_photo, write_training_set
from tests.tiny_model import write_siglip_checkpoint


def write_small_album(directory):
    directory.mkdir()
    for seed, scene_name in enumerate(SCENES):
        (directory / f"{scene_name}.png").write_bytes(generate_photo(scene_name, seed))
    (directory / "street copy.png").write_bytes(generate_photo("street", 0))
    return directory


def take_snapshot(photos):
    """Return the data that an upgrade must preserve, in JSON types."""
    return {
        "images": [[i.id, i.key, i.path, i.width, i.height, i.metadata] for i in photos.images()],
        "classes": [[c.name, c.synonyms, c.parent, c.trained] for c in photos.classes],
        "rules": [[r.class_a, r.class_b, r.consistency, r.origin] for r in photos.rules],
        "corrections": [
            [c.id, c.image_id, c.key, c.label, c.teaches, c.orphaned] for c in photos.corrections()
        ],
    }


def populate_collection(photos, album_directory, training_directory):
    photos.train(training_directory)
    photos.classes.add("truck", synonyms=["lorry"])
    photos.rules.set("elephant", "snow", 0.25)
    photos.index(album_directory)
    photos.move_root("album", "/photos/album")
    photos.upload(
        {"sku/1": generate_photo("safari", 7)}, {"sku/1": {"shop": "Lyon"}}, {"sku/1": "v1"}
    )
    corrected = []
    for key, label, teach in ("album/street.png", "sand", False), ("album/odd.png", "bus", True):
        largest = max(photos.annotate(photos.image(key).id).regions, key=lambda region: region.area)
        photos.correct(key, largest.id, label, teach=teach)
        corrected.append([key, largest.id, label])
    return take_snapshot(photos) | {"corrected": corrected}


def main(backup_path):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        album = write_small_album(scratch / "album")
        training = write_training_set(scratch / "training")
        data, model = scratch / "data", write_siglip_checkpoint(scratch / "model")
        with regio.open(data, model=model) as client:
            record = {
                name: populate_collection(
                    client.collection(name, create=True, profile=name, classes=CLASSES),
                    album,
                    training,
                )
                for name in ("classic", "learned")
            }
            subprocess.run([*REGIO_COMMAND, "backup", backup_path, "--data", data], check=True)
    backup_path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
