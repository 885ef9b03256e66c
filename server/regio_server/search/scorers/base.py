"""A scorer provides the candidate sources and the photo scores for one clause of a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Protocol

import numpy as np

from regio_indexer.arrays import Floats
from regio_indexer.store.read import FieldMask, StoredBatch
from regio_server.search.recall.sources import CandidateSource
from regio_server.search.score_fusion import conjoin_scores

MatchedRows = list[tuple[int, str]]
"""(row index within the photo, term name or "") for each matched region and object."""


@dataclass(frozen=True)
class BatchScores:
    scores: Floats  # (photos,): in [0, 1]; 0 excludes the photo
    list_matched_rows: Callable[[int], MatchedRows]  # takes the photo's index in the batch
    clause_scores: Mapping[str, Floats]  # the component scores, keyed by clause
    # (photos,): the probability of the text clause, which decides matches. None without one.
    probabilities: Floats | None = None


class Scorer(Protocol):
    @property
    def sources(self) -> Sequence[CandidateSource]: ...

    @property
    def field_mask(self) -> FieldMask: ...

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        """Score `photos`. A photo's score is independent of the other photos in the batch."""


class _CompositeScorer:
    def __init__(self, scorers: Sequence[Scorer]) -> None:
        self._scorers = scorers
        self.sources = [source for scorer in scorers for source in scorer.sources]
        self.field_mask = reduce(or_, (scorer.field_mask for scorer in scorers))


class ConjunctionScorer(_CompositeScorer):
    """The conjunction of several clauses."""

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        results = [scorer.score_photos(photos) for scorer in self._scorers]
        probabilities = [
            result.probabilities for result in results if result.probabilities is not None
        ]
        return BatchScores(
            reduce(conjoin_scores, (result.scores for result in results)),
            lambda index: [pair for result in results for pair in result.list_matched_rows(index)],
            _merge_clause_scores(results),
            reduce(conjoin_scores, probabilities) if probabilities else None,
        )


class DisjunctionScorer(_CompositeScorer):
    """The disjunction of text clauses. A photo gets its maximum score."""

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        results = [scorer.score_photos(photos) for scorer in self._scorers]
        scores = np.array([result.scores for result in results])
        best_indexes, best_scores = scores.argmax(axis=0), scores.max(axis=0)

        def list_matched_rows(index: int) -> MatchedRows:
            return results[int(best_indexes[index])].list_matched_rows(index)

        return BatchScores(
            best_scores, list_matched_rows, _merge_clause_scores(results), best_scores
        )


def _merge_clause_scores(scored: Sequence[BatchScores]) -> dict[str, Floats]:
    return {clause: scores for result in scored for clause, scores in result.clause_scores.items()}
