"""The learned profile's classifier: a softmax over linear scorers, from names or from training."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, softmax

from regio_indexer.arrays import Floats, Records, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.few_shot import stack_descriptors
from regio_indexer.describe.embeddings import dequantise_vectors, view_records
from regio_indexer.describe.topology import has_region
from regio_indexer.profiles.base import CODE_BITS, Classifier, ClassSpec
from regio_indexer.tuning import (
    LABEL_INVERSE_TEMPERATURE,
    LEAF_VOTE_WEIGHT,
    NO_CLASS_PROBABILITY,
    REFERENCE_CLASS_COUNT,
    ROOT_VOTE_WEIGHT,
)

CONTEXT_WEIGHT = 0.5  # of the global vector relative to the region's; stored models depend on it
# The midpoint and width of the sigmoid over cosines that propagates a correction to other regions.
CORRECTION_COSINE_THRESHOLD, CORRECTION_TEMPERATURE = 0.85, 0.015


def extract_features(photo: RegionBatch) -> Floats:
    """Return (regions, 2 * CODE_BITS) features: each region's vector, then the global vector."""
    regions = dequantise_vectors(photo.descriptors)
    return np.hstack(
        [
            regions,
            np.broadcast_to(
                CONTEXT_WEIGHT * dequantise_vectors(photo.global_descriptors), regions.shape
            ),
        ]
    )


def pad_context_weights(text_weights: Floats) -> Floats:
    """Insert zero weights for the global vector, so `text_weights` fit `extract_features`."""
    return np.insert(text_weights, [CODE_BITS] * CODE_BITS, 0, axis=1)


def compute_no_class_logits(photo: RegionBatch, class_count: int) -> Floats:
    probability = NO_CLASS_PROBABILITY * max(class_count / REFERENCE_CLASS_COUNT, 1)
    return np.asarray(
        view_records(photo.descriptors)["normaliser"] + np.float32(np.log(probability))
    )


def build_classifier(
    classes: Sequence[ClassSpec],
    encode_names: Callable[[Sequence[str]], Floats],
    prior_shifts: Floats,
) -> Classifier:
    """Return a classifier that scores each class by the maximum over its names and its model.

    `encode_names` maps names to linear weights. `prior_shifts` (classes,) are added to the final
    logits.
    """
    # A trained model already includes the weights of its class's name.
    names = [spec.synonyms if spec.model else (spec.name, *spec.synonyms) for spec in classes]
    text_weights = encode_names([name for group in names for name in group])
    models = [np.frombuffer(spec.model, "<f4") for spec in classes if spec.model]
    model_weights = np.reshape(models, (-1, 2 * CODE_BITS + 1)).astype(np.float32)
    class_indices = [index for index, group in enumerate(names) for _ in group]
    class_indices += [index for index, spec in enumerate(classes) if spec.model]
    weights = np.vstack([text_weights[:, :CODE_BITS], model_weights[:, :CODE_BITS]])
    biases = np.vstack([text_weights[:, -1:], model_weights[:, -1:]])
    biases += prior_shifts[class_indices, None] / LABEL_INVERSE_TEMPERATURE
    reduce_max = build_group_max(class_indices)
    propagate_corrections = _build_correction_propagator(classes)

    def classify_regions(photo: RegionBatch) -> Floats:
        regions = dequantise_vectors(photo.descriptors)
        scores = weights @ regions.T + biases
        if models:
            scores[len(text_weights) :] += (
                CONTEXT_WEIGHT
                * model_weights[:, CODE_BITS:-1]
                @ dequantise_vectors(photo.global_descriptors).T
            )
        logits = np.vstack([reduce_max(scores), compute_no_class_logits(photo, len(classes))])
        logits = np.log(softmax(logits, axis=0) @ _compute_vote_weights(photo.regions).T + 1e-30)
        odds = np.exp(LABEL_INVERSE_TEMPERATURE * (logits - logits.max(axis=0)))
        return propagate_corrections(regions, (odds[:-1] / odds.sum(axis=0)).T)

    return classify_regions


def build_group_max(group_indices: Sequence[int]) -> Callable[[Floats], Floats]:
    """Return a function that reduces rows to per-group maxima. `group_indices` are 0 to n - 1.

    Few groups have a second row, so this is much faster than `reduceat`.
    """
    group_rows = [
        np.flatnonzero(np.equal(group_indices, group)) for group in range(max(group_indices) + 1)
    ]
    first_rows, later_rows = np.array([rows[0] for rows in group_rows]), []
    for rank in range(1, max(map(len, group_rows))):
        groups = np.flatnonzero([len(rows) > rank for rows in group_rows])
        later_rows.append((groups, np.array([group_rows[group][rank] for group in groups])))

    def reduce_max(rows: Floats) -> Floats:
        maxima: Floats = rows[first_rows]
        for groups, row_indices in later_rows:
            maxima[groups] = np.maximum(maxima[groups], rows[row_indices])
        return maxima

    return reduce_max


def _compute_vote_weights(regions: Records) -> Floats:
    """Return the (regions, regions) weights of each column region's vote on each row region."""
    overlaps, last_levels = has_region(regions["sharing"][:, None], regions), regions["last_level"]
    leaf_areas = overlaps * (regions["first_level"] == 0) * regions["area"].astype(np.float32)
    is_root = overlaps & (last_levels == last_levels.max())
    identity = np.eye(len(regions), dtype=np.float32)
    return np.asarray(
        identity
        + LEAF_VOTE_WEIGHT * leaf_areas / leaf_areas.sum(axis=1, keepdims=True)
        + ROOT_VOTE_WEIGHT * is_root,
        "f4",
    )


def _build_correction_propagator(
    classes: Sequence[ClassSpec],
) -> Callable[[Floats, Floats], Floats]:
    """Return a function that propagates the corrections of `classes` to very similar regions."""
    negatives = {
        index: normalise_l2(dequantise_vectors(stack_descriptors(spec.negative_examples)))
        for index, spec in enumerate(classes)
        if spec.negative_examples
    }
    class_indices = np.array(
        [index for index, spec in enumerate(classes) for _ in spec.positive_examples]
    )
    examples = [row for spec in classes for row in spec.positive_examples]
    positives = normalise_l2(dequantise_vectors(stack_descriptors(examples))) if examples else None

    def propagate_corrections(region_vectors: Floats, probabilities: Floats) -> Floats:
        for index, vectors in negatives.items():
            probabilities[:, index] *= 1 - _compute_correction_weights(
                normalise_l2(region_vectors) @ vectors.T
            )
        if positives is not None:
            cosines = normalise_l2(region_vectors) @ positives.T
            weights = _compute_correction_weights(cosines)
            probabilities *= 1 - weights[:, None]
            probabilities[np.arange(len(weights)), class_indices[cosines.argmax(axis=1)]] += weights
        return probabilities

    return propagate_corrections


def _compute_correction_weights(cosines: Floats) -> Floats:
    return np.asarray(
        expit((cosines.max(axis=1) - CORRECTION_COSINE_THRESHOLD) / CORRECTION_TEMPERATURE)
    )
