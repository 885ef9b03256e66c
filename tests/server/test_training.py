"""Training on large datasets and on photos that are already in the collection."""

from collections import Counter

import numpy as np
import pytest
from PIL import Image

from regio_indexer.training import dataset
from regio_indexer.training.examples import TrainingPhoto
from tests.synthetic_photos import CLASSES, write_training_set


@pytest.fixture
def task_counts(app, monkeypatch):
    """A Counter of tasks submitted to the workers, by function name."""
    counts, submit = Counter(), app.workers.submit

    def count_submit(function, *args, **options):
        counts[function.__name__] += 1
        return submit(function, *args, **options)

    monkeypatch.setattr(app.workers, "submit", count_submit)
    return counts


def fetch_class_models(sql, photos):
    query = """SELECT model FROM regio_store.classes
        WHERE collection_id = (SELECT id FROM regio_store.collections WHERE name = %s)
        ORDER BY class_id"""
    return sql.execute(query, [photos.name]).fetchall()


def test_training_reuses_stored_analyses(client, photos, sql, task_counts, tmp_path):
    files = sorted((write_training_set(tmp_path) / "images").iterdir())
    fresh = client.collection(f"{photos.name}-2", create=True, profile="classic")
    fresh.train(tmp_path)
    photos.upload({file.name: file.read_bytes() for file in files[1:]})
    before = files[1].read_bytes()
    Image.open(files[1]).copy().save(files[1], compress_level=0)  # as a labelling tool may
    assert files[1].read_bytes() != before
    task_counts.clear()
    assert photos.train(tmp_path).trained == CLASSES
    assert (task_counts["analyse_training_photo"], task_counts["hash_file_pixels"]) == (1, 2)
    assert fetch_class_models(sql, photos) == fetch_class_models(sql, fresh)


def test_the_sample_is_bounded_and_keeps_a_rare_class():
    def generate_photos(count):
        for index in range(count):
            yield TrainingPhoto(
                index.to_bytes(4), None, (1,) if index in (3, 500, 999) else (0,), None
            )

    assert len(dataset.sample_region_photos(generate_photos(1000))) == 1000
    sample = dataset.sample_region_photos(generate_photos(20_000))
    indices = [int.from_bytes(photo.pixel_hash) for photo in sample]
    assert {3, 500, 999} <= set(indices) and len(sample) <= 1003 and indices == sorted(indices)
    assert np.mean(indices) == pytest.approx(10_000, rel=0.1)
    assert sample == dataset.sample_region_photos(generate_photos(20_000))
