"""The classic profile's region queries, built from an example or from relevance marks."""

from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Bytes, Floats, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.compare import appearance
from regio_indexer.describe.thermometer import encode_regions
from regio_server.search.match import ridge
from regio_server.search.match.region_query import MarkedPhotos
from regio_server.search.recall.budgets import CandidateBudget
from regio_server.search.recall.sources import CandidateSource, make_region_source

GLOBAL_FEATURE_WEIGHTS = np.array([0.3, 0.4, 0.1, 0.1, 0.05, 0.05])  # 2.12; tuned on Wang
BUDGET_FACTOR = 1.5  # budget multiplier: global descriptors are too coarse to prefilter regions
MAX_SEED_MARKS = 3  # relevant marks used as recall seeds and for the context score
# These two are estimates, not tuned on any photos.
COSINE_STD = 0.3  # the standard deviation of the cosine between two regions
CONTEXT_WEIGHT = 4.0  # the weight of a whole photo's similarity to the relevant ones


@dataclass(frozen=True)
class ExampleQuery:
    """Scores rows by the thesis's region distance to `descriptor`."""

    descriptor: Bytes
    statistics: Floats

    def build_sources(self, budget: CandidateBudget) -> list[CandidateSource]:
        return _build_region_sources(encode_regions(self.descriptor), budget)

    def compute_similarity(self, batch: RegionBatch) -> Floats:
        similarities = appearance.compute_region_similarity(
            self.descriptor, batch.descriptors, self.statistics
        )
        return np.asarray(similarities[0])

    def compute_context_score(self, batch: RegionBatch, similarity: Floats) -> Floats:
        return np.zeros(len(batch))


class FeedbackQuery:
    """Scores rows along a feature-space direction fitted to the relevance marks."""

    def __init__(self, marks: MarkedPhotos, statistics: Floats) -> None:
        self._statistics, descriptors = statistics, marks.photos.descriptors
        pooled = normalise_l2(
            appearance.to_unit_vectors(descriptors, statistics)[marks.rows].mean(axis=1)
        )
        marked_vectors = np.vstack(
            [appearance.to_unit_vectors(marks.example_descriptors, statistics), pooled]
        )
        is_relevant = np.append(np.ones(len(marks.example_descriptors), bool), marks.is_relevant)
        self._direction = normalise_l2(ridge.fit_direction(marked_vectors, is_relevant))
        self._global_descriptors = marks.photos.global_descriptors[marks.is_relevant][
            :MAX_SEED_MARKS
        ]
        self._binary_codes = encode_regions(
            descriptors[marks.rows[marks.is_relevant, 0][:MAX_SEED_MARKS]]
        )

    def build_sources(self, budget: CandidateBudget) -> list[CandidateSource]:
        return _build_region_sources(self._binary_codes, budget)

    def compute_similarity(self, batch: RegionBatch) -> Floats:
        return (
            appearance.to_unit_vectors(batch.descriptors, self._statistics)
            @ self._direction
            / COSINE_STD
        )

    def compute_context_score(self, batch: RegionBatch, similarity: Floats) -> Floats:
        total = np.zeros(len(batch))
        for photo in self._global_descriptors:
            features = appearance.compute_photo_similarities(
                photo, batch.global_descriptors, self._statistics
            )
            total += (features @ GLOBAL_FEATURE_WEIGHTS - 1) / len(self._global_descriptors)
        return CONTEXT_WEIGHT * total


def _build_region_sources(binary_codes: Bytes, budget: CandidateBudget) -> list[CandidateSource]:
    return [
        make_region_source(
            code, CandidateBudget(BUDGET_FACTOR * budget.rescore_count / len(binary_codes))
        )
        for code in binary_codes
    ]
