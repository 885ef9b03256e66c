"""Vectors and export of objects from the real detection stage, with the tiny models."""

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

import regio
from tests.servers import run_in_process_server
from tests.synthetic_photos import build_xmp, generate_photo


@pytest.fixture(scope="module")
def learned_collection(create_database, siglip_checkpoint, detector_checkpoint, tmp_path_factory):
    """Yield a collection in which the first object of photo "a" is corrected to "bus"."""
    data, models = (
        tmp_path_factory.mktemp("out"),
        {"model": siglip_checkpoint, "detector": detector_checkpoint},
    )
    with run_in_process_server(
        data, create_database(), **{name: str(path) for name, path in models.items()}
    ) as client:
        photos = client.collection("objects-out", create=True, classes=["sky", "bus"])
        photos.upload(
            {
                "a": generate_photo("street", 1),
                "b": generate_photo("safari", 2),
                "a2": generate_photo("street", 1),
            }
        )
        photos.look_closer()
        first_object_id = len(photos.annotate(photos.image("a").id, all_levels=True).regions)
        photos.correct("a", first_object_id, "bus")
        yield photos
        client.delete_collection(photos.name)


def test_vectors_of_photos(learned_collection):
    vectors = learned_collection.vectors()
    assert vectors.image_ids.tolist() == [
        learned_collection.image(key).id for key in ("a", "b", "a2")
    ]
    cosines = vectors.values @ vectors.values.T
    assert np.allclose(cosines[[0, 1, 2, 0], [0, 1, 2, 2]], 1, atol=1e-4) and cosines[0, 1] < 0.999
    assert (
        learned_collection.vectors(ids=vectors.image_ids[1:2]).values == vectors.values[1:2]
    ).all()
    assert len(learned_collection.vectors(folder="none").values) == 0


def test_object_vectors_match_annotated_objects(learned_collection):
    vectors = learned_collection.vectors(objects=True)
    expected = [
        (annotation.image.id, detection.id)
        for annotation in learned_collection.annotations()
        for detection in annotation.objects
    ]
    assert sorted(zip(vectors.image_ids, vectors.object_ids, strict=True)) == sorted(expected) != []
    assert vectors.values.shape == (len(expected), learned_collection.vectors().values.shape[1])
    assert np.allclose(np.linalg.norm(vectors.values, axis=1), 1, atol=1e-4)


def test_a_classic_collection_has_no_vectors(photos):
    photos.upload({"a": generate_photo("odd", 1)})
    with pytest.raises(regio.StateError, match="no model"):
        photos.vectors()


def test_a_corrected_object_is_exported(learned_collection, tmp_path):
    learned_collection.export(tmp_path / "out.json", objects=True, classes="bus")
    boxes = COCO(tmp_path / "out.json").imgToAnns[learned_collection.image("a").id]
    assert [
        (box["category_id"], box["score"]) for box in boxes if box["source"] == "correction"
    ] == [(2, 1)]


def test_sidecar_orientation_is_applied_on_export(learned_collection, tmp_path):
    (tmp_path / "x.png").write_bytes(generate_photo("odd", 3))
    (tmp_path / "x.png.xmp").write_bytes(build_xmp(attributes='tiff:Orientation="6"'))
    learned_collection.index(tmp_path)
    learned_collection.look_closer()
    (rotated,) = (image for image in learned_collection.images() if image.turned_by_sidecar)
    learned_collection.export(tmp_path / "yolo", objects=True, ids=[rotated.id])
    learned_collection.remove(rotated.id)
    (image_path,) = (tmp_path / "yolo/images/train").iterdir()
    with Image.open(image_path) as opened:
        assert opened.size == (rotated.width, rotated.height) == (96, 128)
