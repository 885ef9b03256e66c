"""Per-profile example search: recall budgets, evidence weights and relevance feedback."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from regio_indexer.arrays import Bytes, Floats
from regio_indexer.compare.embeddings import unpack_means
from regio_indexer.describe.embeddings import dequantise_vectors
from regio_indexer.profiles.learned import LearnedProfile
from regio_indexer.store.collection import CollectionSnapshot
from regio_server.search.match import classic_queries, embedding_queries
from regio_server.search.match.region_query import MarkedPhotos, RegionQuery, RegionSample
from regio_server.search.recall import budgets


@dataclass(frozen=True)
class EvidenceWeights:
    """Weights for a whole-photo example. The score's logit is the weighted sum plus `bias`."""

    photo: float
    regions: float
    acpv: float  # times the Bhattacharyya coefficient
    bias: float
    colour: float  # region similarity penalty, in standard deviations per CIELAB unit


class Matcher(Protocol):
    weights: EvidenceWeights
    feature_weights: Floats  # of the metric's `compute_photo_similarities`; they sum to 1
    uses_feedback_weights: bool  # in a global search, marks update them by equation 2.13
    acpv_budget: budgets.CandidateBudget  # of a combined search's two sources
    photo_budget: budgets.CandidateBudget

    def encode_query_photo(self, global_descriptor: Bytes) -> Bytes:
        """Return the binary code that recalls the photos most similar to `global_descriptor`."""

    def build_example_query(self, example: RegionSample) -> RegionQuery: ...

    def build_feedback_query(self, marks: MarkedPhotos) -> RegionQuery:
        """Fit a query that separates the relevant from the irrelevant photos in `marks`."""


def create_matcher(collection: CollectionSnapshot) -> Matcher:
    if isinstance(profile := collection.profile, LearnedProfile):
        return LearnedMatcher(
            embedding_queries.WordModel(profile.query_encoder), collection.statistics
        )
    return ClassicMatcher(collection)


class ClassicMatcher:
    # Tuned on Wang. Region similarity already includes colour.
    weights = EvidenceWeights(photo=1.0, regions=0.5, acpv=2.0, bias=-2.0, colour=0.0)
    feature_weights = classic_queries.GLOBAL_FEATURE_WEIGHTS
    uses_feedback_weights = True
    acpv_budget, photo_budget = budgets.DEFAULT, budgets.TIE_BREAK

    def __init__(self, collection: CollectionSnapshot) -> None:
        self._binary_encoder, self._statistics = (
            collection.profile.binary_encoder,
            collection.statistics,
        )

    def encode_query_photo(self, global_descriptor: Bytes) -> Bytes:
        return self._binary_encoder.encode_photo(global_descriptor)

    def build_example_query(self, example: RegionSample) -> RegionQuery:
        return classic_queries.ExampleQuery(example.descriptor, self._statistics)

    def build_feedback_query(self, marks: MarkedPhotos) -> RegionQuery:
        return classic_queries.FeedbackQuery(marks, self._statistics)


class LearnedMatcher:
    # Tuned on Wang's categories and on crops of COCO's photos. The embedding is nearly insensitive
    # to colour, which is what distinguishes a crop of a photo from a similar scene.
    weights = EvidenceWeights(photo=8.0, regions=0.16, acpv=0.5, bias=-6.0, colour=0.08)
    feature_weights: Floats = np.ones(1, np.float32)
    uses_feedback_weights = False
    acpv_budget, photo_budget = budgets.EXAMPLE_ACPV, budgets.EXAMPLE_PHOTO

    def __init__(self, word_model: embedding_queries.WordModel, statistics: Floats) -> None:
        self._word_model, self._statistics = word_model, statistics

    def encode_query_photo(self, global_descriptor: Bytes) -> Bytes:
        """Return the sign bits of `global_descriptor`, centred on half the mean photo vector.

        Stored codes are centred on the model's origin, while similarity is centred on the mean
        photo. The midpoint needs half the recall depth of the photo's stored code.
        """
        return np.packbits(
            dequantise_vectors(global_descriptor)[0] > unpack_means(self._statistics)[1] / 2
        )

    def build_example_query(self, example: RegionSample) -> RegionQuery:
        return embedding_queries.build_example_query(self._word_model, example, self._statistics)

    def build_feedback_query(self, marks: MarkedPhotos) -> RegionQuery:
        return embedding_queries.build_feedback_query(self._word_model, marks, self._statistics)
