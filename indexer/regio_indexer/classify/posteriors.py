"""The classic profile's classifier: posteriors under each class's Gaussian mixture."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from regio_indexer.arrays import Floats
from regio_indexer.batch import RegionBatch
from regio_indexer.classify import mixtures
from regio_indexer.describe.appearance import APPEARANCE_DIMENSION, extract_appearance_features
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.profiles.base import Classifier, ClassSpec, RegionExample

COMPONENT_DTYPE = mixtures.make_component_dtype(2 * APPEARANCE_DIMENSION + 4)
POSITION_SCALE = 4  # gives the position features about the same variance as the other features

# Both tuned on MSRC v2. Its regions within CORRECTION_RADIUS of each other mostly share a class,
# and its posteriors are calibrated when the log densities are divided by TEMPERATURE.
TEMPERATURE = 3
CORRECTION_RADIUS = 2.0


def extract_features(photo: RegionBatch) -> Floats:
    """Return each region's appearance, the photo's mean appearance, and its position and size."""
    appearance, regions = extract_appearance_features(photo.descriptors), photo.regions
    scene = np.average(appearance, axis=0, weights=regions["area"] * regions["counted"])
    x, y = regions["centre"].T / COORDINATE_SCALE
    left, _, right, _ = regions["box"].T / COORDINATE_SCALE
    position = np.column_stack(
        [y, np.abs(x - 0.5), right - left, np.sqrt(regions["area"] / COORDINATE_SCALE)]
    )
    return np.hstack(
        [appearance, np.broadcast_to(scene, appearance.shape), POSITION_SCALE * position]
    )


def train_region_models(class_count: int, examples: Sequence[RegionExample]) -> list[bytes | None]:
    """Fit a mixture per class to the regions that it mostly covers, weighted by sqrt(area)."""
    if not examples:
        return [None] * class_count
    features = np.concatenate([extract_features(example.photo) for example in examples])
    fractions = np.concatenate([example.class_fractions for example in examples])
    areas = (
        np.concatenate([example.photo.regions["area"] for example in examples]) / COORDINATE_SCALE
    )
    photo_indices = np.repeat(
        np.arange(len(examples)), [len(example.class_fractions) for example in examples]
    )
    weights = np.where(fractions > 0.5, fractions, 0) * np.sqrt(areas)[:, None]
    fitted = mixtures.fit_class_mixtures(features, weights, photo_indices)
    return [None if mixture is None else mixture.tobytes() for mixture in fitted]


def build_classifier(classes: Sequence[ClassSpec]) -> Classifier:
    models = {
        index: np.frombuffer(spec.model, COMPONENT_DTYPE)
        for index, spec in enumerate(classes)
        if spec.model
    }
    components = np.concatenate([np.zeros(0, COMPONENT_DTYPE), *models.values()])
    offsets = np.cumsum([0, *map(len, models.values())])[:-1]
    positives = {
        index: _decode_appearance_features(spec.positive_examples)
        for index, spec in enumerate(classes)
        if spec.positive_examples
    }
    negatives = {
        index: _decode_appearance_features(spec.negative_examples)
        for index, spec in enumerate(classes)
        if spec.negative_examples
    }

    def classify_regions(photo: RegionBatch) -> Floats:
        features = extract_features(photo)
        posteriors = np.zeros((len(features), len(classes)))
        if models:
            log_densities = np.logaddexp.reduceat(
                mixtures.compute_log_densities(components, features), offsets
            )
            posteriors[:, list(models)] = softmax(log_densities.T / TEMPERATURE, axis=1)
        appearance = features[:, :APPEARANCE_DIMENSION]
        for index, examples in negatives.items():
            posteriors[:, index] *= 1 - _compute_correction_weights(
                cdist(appearance, examples).min(axis=1)
            )
        if positives:  # the nearest positive example determines the class
            distances = np.array(
                [cdist(appearance, examples).min(axis=1) for examples in positives.values()]
            )
            weights = _compute_correction_weights(distances.min(axis=0))
            posteriors *= 1 - weights[:, None]
            posteriors[
                np.arange(len(weights)), np.array(list(positives))[distances.argmin(axis=0)]
            ] += weights
        return posteriors

    return classify_regions


def _decode_appearance_features(descriptors: Sequence[bytes]) -> Floats:
    return extract_appearance_features(
        np.array([np.frombuffer(row, np.uint8) for row in descriptors])
    )


def _compute_correction_weights(distances: Floats) -> Floats:
    """Return a correction's weight at each distance: 1 at 0, and 0.5 at CORRECTION_RADIUS."""
    return np.asarray(0.5 ** ((distances / CORRECTION_RADIUS) ** 4))
