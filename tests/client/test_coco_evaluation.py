"""Scoring a collection against the boxes of a COCO file."""

import json
from types import SimpleNamespace

import pytest

from regio.errors import InvalidError
from regio.evaluation.detection import DetectionMetrics, average_metrics, compute_category_metrics
from regio.evaluation.ground_truth import GroundTruthBox, read_ground_truth
from regio.results import Image, Object

LEFT, RIGHT, SMALL_BOX = (0, 0, 0.5, 1), (0.5, 0, 1, 1), (0, 0, 0.1, 0.1)
STORED_IMAGES = [
    SimpleNamespace(id=index, key=key) for index, key in enumerate(["x/a/1.jpg", "x/b/1.jpg"])
]


def make_hit(image_id, score, box):
    return SimpleNamespace(id=image_id, score=score, regions=[SimpleNamespace(box=box)])


def make_dog(box):
    return Object(0, "dog", 0.9, box, False)


def build_coco(file_name="a\\1.jpg", bbox=(0, 0, 100, 50)):
    return {
        "images": [
            {"id": 7, "file_name": file_name, "width": 200, "height": 50},
            {"id": 8, "file_name": "not stored.jpg", "width": 1, "height": 1},
        ],
        "categories": [{"id": 1, "name": "dog"}, {"id": 2, "name": "cat"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "bbox": bbox},
            {"image_id": 8, "category_id": 2, "bbox": bbox},
        ],
    }


def test_category_metrics():
    ground_truth = {
        1: [GroundTruthBox(LEFT)],
        3: [GroundTruthBox(SMALL_BOX)],
        4: [GroundTruthBox(RIGHT, is_crowd=True)],
    }
    hits = [make_hit(1, 0.9, LEFT), make_hit(2, 0.6, LEFT), make_hit(3, 0.4, RIGHT)]
    objects = {
        1: [make_dog(LEFT), make_dog(LEFT)],
        2: [make_dog(LEFT)],
        4: [make_dog((0.6, 0, 0.7, 0.1))],
    }
    assert compute_category_metrics(hits, objects, ground_truth) == DetectionMetrics(
        search=pytest.approx((1 + 2 / 3 + 0) / 3),
        small=1 / 2,
        shown=1 / 2,
        listed=2 * 1 / (3 + 2),
        presence=2 * 1 / (2 + 3),
    )


def test_undefined_metrics_are_excluded_from_mean():
    empty_metrics = compute_category_metrics([], None, {1: [GroundTruthBox(LEFT)]})
    assert empty_metrics == DetectionMetrics(0, None, None, None, 0)
    assert average_metrics([empty_metrics, DetectionMetrics(1, 1, None, 1, 1)]) == DetectionMetrics(
        0.5, 1, None, 1, 0.5
    )


def test_a_file_is_matched_to_the_stored_photos(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(build_coco()), encoding="utf-8-sig")
    truth = read_ground_truth(tmp_path / "a.json", STORED_IMAGES)
    assert (truth.image_ids, truth.boxes) == ({0}, {"dog": {0: [GroundTruthBox(LEFT)]}})


def build_stored_image(image_id, key, path=None, size=(200, 50)):
    return Image(image_id, key, path, *size, None, None, {})


@pytest.mark.parametrize(
    "file_name", ["/data/upload/3/é.jpg", "C:\\set\\é.jpg", "e\u0301.jpg", "../media/é.jpg"]
)
def test_file_names_match_as_in_training(tmp_path, file_name):
    (tmp_path / "a.json").write_text(json.dumps(build_coco(file_name)))
    stored = [build_stored_image(0, "x/other.jpg"), build_stored_image(1, "x/images/é.jpg")]
    assert read_ground_truth(tmp_path / "a.json", stored).boxes == {
        "dog": {1: [GroundTruthBox(LEFT)]}
    }


def test_file_location_resolves_ambiguous_names(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(build_coco("1.jpg")))
    (tmp_path / "1.jpg").touch()
    stored = [
        build_stored_image(0, "train/1.jpg", "/absent/train/1.jpg"),
        build_stored_image(1, "val/1.jpg", str(tmp_path / "1.jpg")),
    ]
    assert read_ground_truth(tmp_path / "a.json", stored).image_ids == {1}


def test_label_studio_boxes_use_upright_size(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps(build_coco("1.jpg", bbox=(0, 0, 25, 200))))
    stored = [build_stored_image(0, "x/1.jpg", size=(50, 200))]
    assert read_ground_truth(tmp_path / "result.json", stored).boxes == {
        "dog": {0: [GroundTruthBox(LEFT)]}
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_coco("1.jpg"), "2 photos are called '1.jpg'"),
        (build_coco("2.jpg"), "no box in a photo of this collection"),
        (build_coco(bbox=[1]), "not a COCO file"),
        ({"images": []}, "lacks 'categories'"),
        ([], "not a COCO file"),
    ],
)
def test_invalid_coco_file_is_rejected(tmp_path, content, message):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(InvalidError, match=message):
        read_ground_truth(tmp_path / "a.json", STORED_IMAGES)
