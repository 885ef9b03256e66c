"""A data set's analysed photos, with the models' logits for its labels."""

from dataclasses import dataclass

import numpy as np

from bench.calibrate.ground_truth import GroundTruth
from regio_indexer.arrays import Bools, Floats
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.class_words import ClassWords
from regio_indexer.classify.defaults import compute_default_lineages, load_default_classes
from regio_indexer.classify.phrases import QueryEncoder
from regio_indexer.classify.presence import Logits
from regio_indexer.describe.boxes import MATCH_IOU_THRESHOLD, compute_iou, unpack_boxes
from regio_indexer.profiles.base import ClassSpec


@dataclass(frozen=True)
class Sample:
    """Its classes are the defaults, which compete as in a new collection, plus other labels."""

    name: str
    reader: QueryEncoder
    batch: RegionBatch
    words: ClassWords
    logits: Logits
    presence: Floats  # (classes, photos) of 1, 0, or NaN where it is unknown
    is_true_object: Bools  # (classes, rows); all false if the data set has no boxes
    captions: dict[int, str]  # by photo index

    @property
    def is_training(self) -> Bools:
        """(photos,): the mask of the training half."""
        return np.asarray(np.arange(len(self.batch)) % 2 == 0)


def build_sample(name: str, reader: QueryEncoder, batch: RegionBatch, truth: GroundTruth) -> Sample:
    word_lists: dict[str, tuple[str, ...]] = {label: (label,) for label in truth.presence}
    word_lists |= {default.name: default.looks_for for default in load_default_classes()}
    labels = list(word_lists)
    lineages = {label: [label] for label in labels} | compute_default_lineages()
    covers = np.array([[ancestor in lineages[label] for label in labels] for ancestor in labels])
    specs = [ClassSpec(first, tuple(others)) for first, *others in word_lists.values()]
    words = ClassWords(reader, specs, covers)

    unknown = np.full(len(batch), np.nan, np.float32)
    presence = np.array([truth.presence.get(label, unknown) for label in labels])
    is_true_object = np.zeros((len(labels), len(batch.regions)), bool)
    for (label, photo), true_boxes in truth.boxes.items():
        rows = batch.get_row_slice(photo)
        ious = compute_iou(unpack_boxes(batch.regions[rows])[:, None], np.array(true_boxes)).max(
            axis=1
        )
        is_true_object[labels.index(label), rows] = batch.is_object[rows] & (
            ious >= MATCH_IOU_THRESHOLD
        )
    logits = words.compute_logits(batch)
    return Sample(name, reader, batch, words, logits, presence, is_true_object, truth.captions)
