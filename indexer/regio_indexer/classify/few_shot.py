"""The learned profile's few-shot adjustment from a class's positive and negative examples.

Similarity to the positive prototype raises a row's logit, and similarity to the negative one lowers
it. The balance of positives and negatives shifts every row, because it indicates whether the class
is under- or over-predicted. If the class's prompts do not match its examples, the text logit is
penalised and similarity alone can give a match.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit, logit

from regio_indexer.arrays import Bytes, Floats, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.embeddings import compute_dot_products, dequantise_vectors, read_norms
from regio_indexer.profiles.base import CODE_BITS, ClassSpec
from regio_indexer.siglip.space import load_word_indices
from regio_indexer.tuning import FEW_SHOT


def build_few_shot_adjuster(
    classes: Sequence[ClassSpec], embed_names: Callable[[Sequence[str]], Floats]
) -> Callable[[RegionBatch, Floats], Floats]:
    """Return a function that adjusts (classes, rows) probabilities by the examples of `classes`.

    `embed_names` maps names to centred unit vectors.
    """
    indices = [
        index
        for index, spec in enumerate(classes)
        if spec.positive_examples or spec.negative_examples
    ]
    if not indices:
        return lambda _, probabilities: probabilities
    specs = [classes[index] for index in indices]
    prototypes = np.array(
        [
            [_compute_prototype(spec.positive_examples), _compute_prototype(spec.negative_examples)]
            for spec in specs
        ]
    )
    counts = np.array(
        [[len(spec.positive_examples), len(spec.negative_examples)] for spec in specs]
    )
    balance = (counts[:, :1] - counts[:, 1:]) / (counts.sum(axis=1, keepdims=True) + 2)
    text_cosines = [_compute_text_cosine(spec, embed_names) for spec in specs]
    match_thresholds = np.interp(
        text_cosines, FEW_SHOT.text_cosine_range, FEW_SHOT.match_cosine_range
    )[:, None]
    mismatches = np.interp(text_cosines, FEW_SHOT.text_cosine_range, (1, 0))[:, None] * np.maximum(
        counts[:, :1] - 1, 0
    )
    shifts = FEW_SHOT.balance_weight * balance - FEW_SHOT.text_mismatch_penalty * mismatches

    def adjust_probabilities(photo: RegionBatch, probabilities: Floats) -> Floats:
        cosines = compute_dot_products(prototypes.reshape(-1, CODE_BITS), photo.descriptors)
        cosines /= read_norms(photo.descriptors) + 1e-6
        positive, negative = cosines[::2], cosines[1::2]
        logits = logit(probabilities[indices].clip(0, 1 - 1e-4)) + shifts
        logits += FEW_SHOT.positive_slope * np.maximum(positive - FEW_SHOT.min_cosine, 0)
        logits -= FEW_SHOT.negative_slope * np.maximum(
            negative - np.maximum(FEW_SHOT.min_cosine, positive), 0
        )
        by_similarity = expit(
            FEW_SHOT.inverse_temperature * (positive - np.maximum(match_thresholds, negative))
        )
        by_similarity *= (positive == photo.reduce_max(positive)[:, photo.photo_indices]) & (
            counts[:, :1] > 0
        )
        adjusted = probabilities.copy()
        adjusted[indices] = np.maximum(expit(logits), by_similarity)
        return adjusted

    return adjust_probabilities


def stack_descriptors(descriptors: Sequence[bytes]) -> Bytes:
    return np.stack([np.frombuffer(descriptor, np.uint8) for descriptor in descriptors])


def _compute_prototype(examples: Sequence[bytes]) -> Floats:
    """Return the unit-length mean of `examples`, or a zero vector if there are none."""
    if not examples:
        return np.zeros(CODE_BITS, np.float32)
    return normalise_l2(normalise_l2(dequantise_vectors(stack_descriptors(examples))).sum(axis=0))


def _compute_text_cosine(spec: ClassSpec, embed_names: Callable[[Sequence[str]], Floats]) -> float:
    """Return the maximum cosine between the prompts of `spec` and its positive prototype.

    Returns 1 for a known word: its examples are its false negatives, so they underestimate its fit.
    """
    words = spec.name, *spec.synonyms
    if any(word.lower() in load_word_indices() for word in words):
        return 1
    return float((embed_names(words) @ _compute_prototype(spec.positive_examples)).max())
