"""OWL-ViT in int8 against float32, and the real checkpoint on a photo with a known box."""

import numpy as np
import pytest
from skimage import data as samples

from regio_indexer.describe.boxes import compute_iou
from regio_indexer.errors import ModelError
from regio_indexer.owlvit.detector import Detector
from regio_indexer.owlvit.model import OwlVit
from regio_indexer.tuning import MAX_OBJECTS, NMS_IOU_THRESHOLD

FACE = np.array([0.34, 0.13, 0.54, 0.36])  # the astronaut's


@pytest.fixture(scope="module")
def real_detector(real_model):
    return OwlVit(None, "cpu")


def test_int8_agrees_with_float32(detector_checkpoint):
    quantised, reference = (OwlVit(detector_checkpoint, "cpu", int8) for int8 in (True, False))
    a, b = (model.propose_boxes(samples.coffee()) for model in (quantised, reference))
    assert np.abs(a.boxes - b.boxes).max() < 0.05
    assert np.mean((a.embeddings * b.embeddings).sum(axis=1)) > 0.99
    assert quantised.embed_text("red cup") @ reference.embed_text("red cup") > 0.99


def test_detections_are_limited_suppressed_and_in_bounds(detector_checkpoint):
    boxes, detections = Detector(OwlVit(detector_checkpoint, "cpu")).detect_objects(
        samples.coffee()
    )
    assert 0 < len(boxes) == len(detections) <= MAX_OBJECTS
    assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= 1)).all()
    assert all(
        (compute_iou(box, boxes[:index]) <= NMS_IOU_THRESHOLD).all()
        for index, box in enumerate(boxes)
    )


def test_missing_checkpoint_error_names_directory(tmp_path):
    with pytest.raises(ModelError, match=tmp_path.name):
        OwlVit(tmp_path, "cpu").propose_boxes(samples.coffee())


def test_real_detector_localises_text_query(real_detector):
    proposals = real_detector.propose_boxes(samples.astronaut())
    logits = (
        proposals.embeddings @ real_detector.embed_text("human face") + proposals.shifts
    ) * proposals.scales
    assert compute_iou(FACE, proposals.boxes)[logits.argmax()] > 0.7
