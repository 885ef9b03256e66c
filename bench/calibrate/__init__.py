"""Fit the learned profile's calibration on every second photo, and score it on the others.

It rewrites calibration.json. The data are COCO val2017's boxes and captions, and ADE20K's masks.
"""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import regio
from bench.calibrate import ground_truth
from bench.calibrate.fitting import fit_calibration
from bench.calibrate.samples import Sample, build_sample
from bench.harness import BenchmarkConfig, Measurement
from regio_indexer.classify.calibration import CALIBRATION_PATH
from regio_indexer.profiles import RuntimeConfig
from regio_indexer.profiles.learned import LearnedProfile
from regio_indexer.store.collection import CollectionCache
from regio_indexer.store.read import FieldMask, read_batch
from regio_sql.database import Database

FIRST_PASS_PHOTO_COUNT = 400  # of each data set, analysed again without the detection stage
LOADERS = {"coco": ground_truth.load_coco, "ade": ground_truth.load_ade}


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    with regio.open(config.cache_directory / "data") as client:
        samples = [
            _load_sample(client, config.photo_directory / name, closer_look)
            for name in LOADERS
            for closer_look in (True, False)
        ]
        calibration, measurements = fit_calibration(samples)
    CALIBRATION_PATH.write_text(json.dumps(asdict(calibration), indent=2) + "\n")
    yield from measurements


def _load_sample(client: regio.Client, directory: Path, closer_look: bool) -> Sample:
    """Index the data set in `directory`, unless it is stored already, and read it back."""
    name = directory.name if closer_look else f"{directory.name} first pass"
    photos = client.collection(name, create=True, closer_look=closer_look)
    files = sorted((directory / "images").iterdir())
    if closer_look:
        photos.index(directory / "images")
        photos.look_closer()
    else:
        files = files[:FIRST_PASS_PHOTO_COUNT]
        photos.index(*files)
    ids = {Path(image.path or "").name: image.id for image in photos.images()}
    with (
        closing(Database(client.database_url("owner"))) as database,
        database.open_read_transaction() as session,
    ):
        collection = CollectionCache(RuntimeConfig()).load_collection(session, name)
        assert collection
        field_mask = FieldMask.DESCRIPTORS | FieldMask.OBJECTS
        batch = read_batch(
            session.bind_collection(collection.row.id),
            [ids[file.name] for file in files],
            field_mask,
        )
    assert batch and isinstance(collection.profile, LearnedProfile)
    truth = LOADERS[directory.name](directory, files)
    return build_sample(name, collection.profile.query_encoder, batch, truth)
