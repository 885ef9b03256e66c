"""The learned profile: SigLIP 2 for regions and texts, and OWL-ViT for objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import expit

from regio_indexer.arrays import Bools, Floats, normalise_l2
from regio_indexer.classify import box_training, few_shot, linear, linear_probe, object_models
from regio_indexer.classify.class_words import ClassWords
from regio_indexer.classify.defaults import load_default_classes
from regio_indexer.classify.phrases import QueryEncoder
from regio_indexer.compare import embeddings as compare
from regio_indexer.owlvit.detector import Detector
from regio_indexer.owlvit.model import OwlVit
from regio_indexer.profiles.base import (
    BoxExample,
    Classifier,
    ClassScorer,
    ClassSpec,
    Profile,
    RegionExample,
)
from regio_indexer.siglip.embedder import Embedder
from regio_indexer.siglip.model import Siglip
from regio_indexer.stages.detection import TiledDetectionStage


@dataclass(frozen=True, kw_only=True)
class LearnedProfile(Profile):
    query_encoder: QueryEncoder  # holds both models' vectors of the known words


def build_learned_profile(
    model_directory: Path | None, detector_directory: Path | None, device: str, int8: bool = True
) -> Profile:
    embedder = Embedder(Siglip(model_directory, device, int8))
    encoder = QueryEncoder(embedder, Detector(OwlVit(detector_directory, device, int8)))
    return LearnedProfile(
        version=embedder.version,
        analyser=embedder,
        metric=compare,
        binary_encoder=compare,
        learner=EmbeddingLearner(encoder),
        encode_texts=encoder.encode_texts,
        detection_stage=TiledDetectionStage(embedder, encoder.detector),
        query_encoder=encoder,
    )


class EmbeddingLearner:
    scorer_uses_examples = True

    def __init__(self, encoder: QueryEncoder) -> None:
        self._encoder, self.default_classes = encoder, load_default_classes()

    def train_region_models(
        self, class_names: Sequence[str], examples: Sequence[RegionExample]
    ) -> list[bytes | None]:
        return linear_probe.train_region_models(self._compute_text_weights(class_names), examples)

    def train_object_models(
        self, classes: Sequence[ClassSpec], examples: Sequence[BoxExample]
    ) -> list[bytes | None]:
        return box_training.train_object_models(classes, self._build_text_scorer, examples)

    def estimate_priors(self, classes: Sequence[ClassSpec]) -> Sequence[float]:
        priors = expit(ClassWords(self._encoder, classes).estimated_logits)
        return [float(f"{prior:.2g}") for prior in priors]

    def build_classifier(self, classes: Sequence[ClassSpec]) -> Classifier:
        prior_shifts = ClassWords(self._encoder, classes).prior_shifts
        return linear.build_classifier(classes, self._compute_text_weights, prior_shifts)

    def build_class_scorer(self, classes: Sequence[ClassSpec], covers: Bools) -> ClassScorer:
        """Score by the prompts, then apply the object models and the few-shot adjustment."""
        words = ClassWords(self._encoder, classes, covers)
        score_objects = object_models.build_object_scorer(classes, words.prior_shifts)
        adjust_scores = few_shot.build_few_shot_adjuster(classes, self._embed_centred_names)
        return lambda photo: adjust_scores(photo, score_objects(photo, words.compute_scores(photo)))

    def _build_text_scorer(self, classes: Sequence[ClassSpec]) -> box_training.TextScoreFunction:
        return ClassWords(self._encoder, classes).compute_scores

    def _embed_centred_names(self, names: Sequence[str]) -> Floats:
        vectors = [self._encoder.encode_phrase(name.lower(), is_name=True).vector for name in names]
        return normalise_l2(np.array(vectors) - self._encoder.embedder.space.mean_word_vector)

    def _compute_text_weights(self, names: Sequence[str]) -> Floats:
        return np.asarray(self._encoder.encode_names(names).linear_weights)
