"""Text encoding for the learned profile's two models, and the texts' logits for stored photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import softmax

from regio_indexer import tuning
from regio_indexer.arrays import Bytes, Floats, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.calibration import load_calibration
from regio_indexer.classify.presence import (
    BACKGROUND,
    MIN_LOGIT,
    SENTENCE,
    THING,
    Concepts,
    Logits,
    PresenceScorer,
)
from regio_indexer.classify.priors import interpolate_prior_logits
from regio_indexer.describe.embeddings import build_dot_product, view_records
from regio_indexer.owlvit.detector import Detector
from regio_indexer.profiles.base import CODE_BITS
from regio_indexer.siglip.embedder import Embedder
from regio_indexer.siglip.space import load_word_indices

SIMILAR_WORD_COUNT = 5  # known words for each name


@dataclass(frozen=True)
class Phrase:
    text: str
    vector: Floats
    is_sentence: bool


class QueryEncoder:
    """Encodes texts for both models, with an LRU cache."""

    def __init__(self, embedder: Embedder, detector: Detector) -> None:
        self.embedder, self.detector = embedder, detector
        self.encode_phrase = lru_cache(4096)(self._encode_phrase)
        self.encode_for_detector = lru_cache(4096)(self._encode_for_detector)

    def encode_texts(self, texts: Sequence[str]) -> "EncodedPhrases":
        return EncodedPhrases(self, [self.encode_phrase(text.lower()) for text in texts])

    def encode_names(self, names: Sequence[str]) -> "EncodedPhrases":
        """Encode `names` as names, never as sentences, regardless of their length."""
        return EncodedPhrases(
            self, [self.encode_phrase(name.lower(), is_name=True) for name in names]
        )

    def _encode_phrase(self, text: str, is_name: bool = False) -> Phrase:
        embedder = self.embedder
        is_name = is_name or text in load_word_indices()
        if (
            is_name
            or len(embedder.model.text_encoder.tokenize_text(text)) <= tuning.MAX_NAME_TOKENS
        ):
            return Phrase(text, embedder.embed_name(text), is_sentence=False)
        return Phrase(text, embedder.embed_text(text), is_sentence=True)

    def _encode_for_detector(self, text: str, is_sentence: bool) -> Floats:
        """Return the detector's embedding of `text`.

        The detector supports only English. For other text, return a weighted mean of the known
        words that are nearest in SigLIP's space.
        """
        detector, word_vectors = self.detector, self.detector.word_vectors
        if text in load_word_indices():
            return np.asarray(word_vectors[load_word_indices()[text]])
        siglip_cosines = self.embedder.space.compute_word_cosines(self.encode_phrase(text).vector)
        if text.isascii():
            vector = detector.model.embed_text(text) if is_sentence else detector.embed_name(text)
            if (
                np.corrcoef(siglip_cosines, detector.compute_word_similarities(vector))[0, 1]
                > tuning.MIN_DETECTOR_CORRELATION
            ):
                return vector
        return normalise_l2(
            softmax(tuning.TRANSLATION_INVERSE_TEMPERATURE * siglip_cosines) @ word_vectors
        )


class EncodedPhrases:
    def __init__(self, encoder: QueryEncoder, phrases: Sequence[Phrase]) -> None:
        self._encoder, self._phrases, space = encoder, phrases, encoder.embedder.space
        vectors = np.array([phrase.vector for phrase in phrases], np.float32).reshape(-1, CODE_BITS)
        self.binary_codes = np.packbits(vectors > space.mean_word_vector, axis=1)
        self.are_sentences = [phrase.is_sentence for phrase in phrases]
        # For region labels.
        self.linear_weights = space.build_linear_weights(vectors, space.compute_priors(vectors))
        weights = space.build_linear_weights(vectors, np.zeros(len(vectors), np.float32))
        self._compute_dot_products, self._biases = (
            build_dot_product(weights[:, :-1]),
            weights[:, -1:],
        )
        self._word_cosines = space.compute_word_cosines(vectors)

        texts = [phrase.text for phrase in phrases]
        prior_logits = interpolate_prior_logits(texts, self._word_cosines)
        kinds = np.where(space.compute_background_probability(vectors) < 0.5, THING, BACKGROUND)
        self.concepts = Concepts(np.where(self.are_sentences, SENTENCE, kinds), prior_logits)

    def __getstate__(self) -> dict[str, object]:
        """Pickle the vectors computed so far, but not the encoder and its models."""
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    def find_similar_words(self) -> list[list[str]]:
        words = list(load_word_indices())
        return [
            []
            if is_sentence
            else [words[index] for index in np.argsort(-cosines)[:SIMILAR_WORD_COUNT]]
            for cosines, is_sentence in zip(self._word_cosines, self.are_sentences, strict=True)
        ]

    def compute_global_logits(self, global_descriptors: Bytes) -> Floats:
        """Return (phrases, photos) logits.

        A photo shows many concepts, so its normaliser is averaged with MEAN_PHOTO_NORMALISER.
        """
        normalisers = (
            view_records(global_descriptors)["normaliser"] + tuning.MEAN_PHOTO_NORMALISER
        ) / 2
        return np.asarray(self._compute_logits(global_descriptors) - normalisers)

    def compute_probabilities(self, batch: RegionBatch) -> Floats:
        scorer = PresenceScorer(self.concepts, load_calibration())
        return scorer.compute_scores(self.compute_logits(batch), batch).probabilities

    def compute_logits(self, batch: RegionBatch) -> Logits:
        siglip = (
            self._compute_logits(batch.descriptors) - view_records(batch.descriptors)["normaliser"]
        )
        has_objects = len(batch.detections) > 0
        detector = self._detector_scorer(batch.detections) if has_objects else siglip[:, :0]
        global_logits = self.compute_global_logits(batch.global_descriptors)
        return Logits(np.maximum(siglip, MIN_LOGIT), detector, global_logits)

    def _compute_logits(self, descriptors: Bytes) -> Floats:
        return self._compute_dot_products(descriptors) + self._biases

    @cached_property
    def _detector_scorer(self) -> Callable[[Bytes], Floats]:
        """Built lazily, so that photos without objects do not load the detector."""
        vectors = [
            self._encoder.encode_for_detector(phrase.text, phrase.is_sentence)
            for phrase in self._phrases
        ]
        return self._encoder.detector.build_scorer(np.array(vectors))
