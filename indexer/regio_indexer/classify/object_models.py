"""Models of classes trained on boxes: a logistic regression over a photo's objects.

A model holds the weights of the text features (derived from the scores of the class's prompts),
followed by those of the visual features. `box_training` fits them.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, logit

from regio_indexer.arrays import Floats, Integers, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.presence import TextScores
from regio_indexer.describe.embeddings import dequantise_vectors
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.owlvit.detector import DETECTION_DIMENSION
from regio_indexer.profiles.base import ClassSpec

TEXT_FEATURE_COUNT = 8
LOGIT_INDEX, HINGE_INDEX, BOX_LOGIT_INDEX, BIAS_INDEX = 0, 1, 3, 7  # into the text features
HINGE_LOGIT = -5  # the text logit above which the hinge feature is positive
PROBABILITY_EPSILON = 1e-4  # probabilities are clipped this far from 0 and 1
# Subtracted so that each feature is near 0 for a borderline object.
BOX_LOGIT_OFFSET, LOG_AREA_OFFSET, LOG_RANK_OFFSET = -3, -4, 2


def build_object_scorer(
    classes: Sequence[ClassSpec], prior_shifts: Floats
) -> Callable[[RegionBatch, TextScores], Floats]:
    """Return a function that computes (classes, rows) probabilities.

    Objects are scored by their class's object model, if any; other entries keep their text scores.
    `prior_shifts` (classes,) are added to the models' logits.
    """
    indices = np.flatnonzero([bool(spec.object_model) for spec in classes])
    models = np.array(
        [np.frombuffer(spec.object_model, "<f4") for spec in classes if spec.object_model]
    )

    def score_objects(photos: RegionBatch, text_scores: TextScores) -> Floats:
        if not len(indices) or not photos.is_object.any():
            return text_scores.probabilities
        text_features = extract_text_features(
            photos, TextScores(*(part[indices] for part in text_scores))
        )
        logits = (
            np.einsum("cok,ck->co", text_features, models[:, :TEXT_FEATURE_COUNT])
            + models[:, TEXT_FEATURE_COUNT:] @ extract_visual_features(photos).T
        )
        probabilities = text_scores.probabilities.copy()
        probabilities[np.ix_(indices, np.flatnonzero(photos.is_object))] = expit(
            logits + prior_shifts[indices, None]
        )
        return probabilities

    return score_objects


def extract_text_features(photos: RegionBatch, text_scores: TextScores) -> Floats:
    """Return (classes, objects, TEXT_FEATURE_COUNT) features."""
    logits = logit(text_scores.probabilities.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON))
    box_logits, is_object = text_scores.box_logits, photos.is_object
    photo_indices = photos.photo_indices[is_object]
    ranks = (
        1 + np.arange(len(photo_indices)) - np.searchsorted(photo_indices, photo_indices)
    )  # by objectness
    columns = (
        logits[:, is_object],
        np.maximum(logits[:, is_object] - HINGE_LOGIT, 0),
        photos.reduce_max(logits)[:, photo_indices],
        box_logits[:, is_object] - BOX_LOGIT_OFFSET,
        box_logits[:, is_object] - photos.reduce_max(box_logits)[:, photo_indices],
        np.log(photos.regions["area"][is_object] / COORDINATE_SCALE) - LOG_AREA_OFFSET,
        np.log(ranks) - LOG_RANK_OFFSET,
        1,
    )
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def extract_visual_features(
    photos: RegionBatch, object_indices: Integers | slice = slice(None)
) -> Floats:
    """Return the detector's and SigLIP's unit vectors, concatenated, for `object_indices`."""
    rows = np.flatnonzero(photos.is_object)[object_indices]
    vectors = (
        dequantise_vectors(photos.detections[object_indices], DETECTION_DIMENSION),
        dequantise_vectors(photos.descriptors[rows]),
    )
    return np.hstack([normalise_l2(part) for part in vectors])
