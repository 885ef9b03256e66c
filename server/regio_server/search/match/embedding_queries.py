"""The learned profile's region queries: an embedding built from an example or relevance marks.

An example shows one instance in one pose and lighting, but the query is for its category. Its
vector is therefore amplified along the axes on which word embeddings vary, and shifted towards the
best-matching words. The detector scores those words too. The constants were tuned on COCO.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from regio_indexer.arrays import Bytes, Floats, Integers, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.phrases import QueryEncoder
from regio_indexer.compare.embeddings import compute_centred_cosines, unpack_means
from regio_indexer.describe.embeddings import compute_dot_products, dequantise_vectors, view_records
from regio_server.search.match import ridge
from regio_server.search.match.region_query import MarkedPhotos, RegionSample
from regio_server.search.recall.budgets import CandidateBudget
from regio_server.search.recall.sources import CandidateSource, make_region_source

COSINE_STD = 0.075  # of the cosine between a query embedding and a region
TEXT_WEIGHT = 1.2  # weight of the word vectors; the visual vector has weight 1
WORD_INVERSE_TEMPERATURE = 2.0  # multiplies the word logits
# Standard deviations of similarity added per unit of detector logit above the offset.
DETECTOR_WEIGHT, BOX_LOGIT_OFFSET = 0.5, -4.0
POOLING_TEMPERATURE = 1 / 3  # of log-sum-exp pooling over a photo's rows, in standard deviations
CONTEXT_WEIGHT, FEEDBACK_CONTEXT_WEIGHT = 0.4, 0.5  # weights of the global descriptor
# The best-row logit at which a marked photo contains a word with probability 0.5.
PRESENCE_LOGIT_OFFSET = -3.0
# The probability that a mark agrees with a word that the model does not detect in the photo.
MARK_NOISE_PROBABILITY = 0.02
# The number of top words for the relevant marks that are rescored against all marks.
CANDIDATE_WORD_COUNT = 32


class WordModel:
    """The word vocabulary, as represented by the embedding model and the detector."""

    def __init__(self, encoder: QueryEncoder) -> None:
        self.space, self.detector = encoder.embedder.space, encoder.detector

    def compute_logits(self, vector: Floats, detections: Bytes | None) -> Floats:
        """Return (words,) logits for the centred `vector`, plus the mean over `detections`."""
        logits = self.space.compute_word_logits(vector)
        if detections is not None and len(detections):
            logits = logits + self.detector.word_scorer(detections).mean(axis=1)
        return WORD_INVERSE_TEMPERATURE * logits


@dataclass(frozen=True)
class QueryEmbedding:
    word_model: WordModel
    word_weights: Floats  # (words,): the probability that each word is the intended one
    region_vector: Floats  # of unit length
    photo_vector: Floats  # its norm is its weight
    statistics: Floats

    def build_sources(self, budget: CandidateBudget) -> list[CandidateSource]:
        return [
            make_region_source(
                np.packbits(self.region_vector > 0), budget, self._score_global_descriptors
            )
        ]

    def compute_similarity(self, batch: RegionBatch) -> Floats:
        similarity = (
            compute_centred_cosines(
                self.region_vector[None], batch.descriptors, unpack_means(self.statistics)[0]
            )[0]
            / COSINE_STD
        )
        if len(batch.detections) and (
            foreground_weight := self.word_weights
            @ (1 - self.word_model.space.word_background_probabilities)
        ):
            logits = self._detector_scorer(batch.detections)[0]
            similarity[batch.is_object] += (
                foreground_weight * DETECTOR_WEIGHT * (logits - BOX_LOGIT_OFFSET)
            )
        return np.asarray(similarity)

    def compute_context_score(self, batch: RegionBatch, similarity: Floats) -> Floats:
        relative = similarity - batch.reduce_max(similarity)[batch.photo_indices]
        pooled = POOLING_TEMPERATURE * np.log(
            np.add.reduceat(np.exp(relative / POOLING_TEMPERATURE), batch.row_offsets[:-1])
        )
        global_cosines = compute_centred_cosines(
            self.photo_vector[None], batch.global_descriptors, unpack_means(self.statistics)[1]
        )[0]
        return np.asarray(pooled + global_cosines / COSINE_STD)

    def _score_global_descriptors(self, global_descriptors: Bytes) -> Floats:
        vector_sum = self.region_vector + self.photo_vector
        return np.asarray(
            compute_centred_cosines(
                vector_sum[None], global_descriptors, unpack_means(self.statistics)[1]
            )[0]
        )

    @cached_property
    def _detector_scorer(self) -> Callable[[Bytes], Floats]:
        return self.word_model.detector.build_scorer(
            normalise_l2(self.word_weights @ self.word_model.detector.word_vectors)[None]
        )


def build_example_query(
    word_model: WordModel, example: RegionSample, statistics: Floats
) -> QueryEmbedding:
    vector = dequantise_vectors(example.descriptor)[0]
    visual_vector = normalise_l2(
        word_model.space.amplify_word_axes(vector - unpack_means(statistics)[0])
    )
    word_weights = softmax(word_model.compute_logits(vector, example.detection)).astype(np.float32)
    region = _add_word_vectors(word_model, visual_vector, word_weights)
    return QueryEmbedding(word_model, word_weights, region, CONTEXT_WEIGHT * region, statistics)


def build_feedback_query(
    word_model: WordModel, marks: MarkedPhotos, statistics: Floats
) -> QueryEmbedding:
    space, (region_mean, photo_mean) = word_model.space, unpack_means(statistics)
    rows = dequantise_vectors(marks.photos.descriptors[marks.rows.ravel()]).reshape(
        *marks.rows.shape, -1
    )
    marked_vectors = np.vstack([dequantise_vectors(marks.example_descriptors), rows.mean(axis=1)])
    is_relevant = np.append(np.ones(len(marks.example_descriptors), bool), marks.is_relevant)
    region = normalise_l2(
        ridge.fit_direction(
            normalise_l2(space.amplify_word_axes(marked_vectors - region_mean)), is_relevant
        )
    )
    word_weights = np.zeros(len(space.centred_words), np.float32)
    if is_relevant.any():
        logits = word_model.compute_logits(
            marked_vectors[is_relevant].mean(axis=0), _collect_relevant_detections(marks)
        )
        top_words = np.argsort(-logits)[:CANDIDATE_WORD_COUNT]
        word_weights[top_words] = softmax(
            logits[top_words] + _compute_mark_log_likelihood(word_model, top_words, marks)
        )
        region = _add_word_vectors(word_model, region, word_weights)
    photos = normalise_l2(
        space.amplify_word_axes(dequantise_vectors(marks.photos.global_descriptors) - photo_mean)
    )
    photo = ridge.fit_direction(photos, marks.is_relevant) * marks.is_relevant.any()
    return QueryEmbedding(
        word_model,
        word_weights,
        region,
        CONTEXT_WEIGHT / 2 * region + FEEDBACK_CONTEXT_WEIGHT * photo,
        statistics,
    )


def _add_word_vectors(word_model: WordModel, visual_vector: Floats, word_weights: Floats) -> Floats:
    return normalise_l2(
        visual_vector + TEXT_WEIGHT * normalise_l2(word_weights @ word_model.space.centred_words)
    )


def _collect_relevant_detections(marks: MarkedPhotos) -> Bytes | None:
    photos, rows = marks.photos, marks.rows[marks.is_relevant, 0]
    object_indices = (np.cumsum(photos.is_object) - 1)[rows[photos.is_object[rows]]]
    detections = [photos.detections[object_indices]] if len(object_indices) else []
    if marks.example and marks.example.detection is not None:
        detections.append(marks.example.detection)
    return np.vstack(detections) if detections else None


def _compute_mark_log_likelihood(
    word_model: WordModel, word_indices: Integers, marks: MarkedPhotos
) -> Floats:
    """Return, for each of `word_indices`, the log likelihood of `marks` given that word."""
    scorers, rows = word_model.space.word_weights[word_indices], marks.photos.descriptors
    logits = (
        compute_dot_products(scorers[:, :-1], rows)
        + scorers[:, -1:]
        - view_records(rows)["normaliser"]
    )
    presence = expit(marks.photos.reduce_max(logits) - PRESENCE_LOGIT_OFFSET)
    return np.asarray(
        np.log(MARK_NOISE_PROBABILITY + np.where(marks.is_relevant, presence, 1 - presence)).sum(
            axis=1
        )
    )
