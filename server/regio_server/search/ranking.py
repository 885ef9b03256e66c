"""The last search stage: rescore the candidates, and deepen recall until the page is full."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import islice

import numpy as np

from regio_indexer.arrays import Records
from regio_indexer.describe.geometry import REGION_DTYPE
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.label.reduction import LABELS_DTYPE
from regio_indexer.store.read import StoredBatch, read_batch
from regio_server.context.request_context import RequestContext
from regio_server.duplicates.collapsing import DuplicateCollapser
from regio_server.search.plan import SearchPlan
from regio_server.search.recall.candidates import CandidateRetriever
from regio_server.search.recall.sources import ANY_PHOTOS
from regio_server.search.recall.stage_log import StageLog
from regio_server.search.scorers.base import BatchScores
from regio_sql.session import Session

CHUNK_SIZE = 250  # photos in memory at once
MAX_EXPANSION_ROUNDS = 3  # rounds of neighbour expansion from the top hits
DEPTH_FACTORS = (1, 4, 16)  # budget multiplier for each recall round


@dataclass(frozen=True)
class RankedHit:
    image_id: int
    score: float
    # The regions and objects that matched, with their labels and terms.
    regions: Records = field(default_factory=lambda: np.zeros(0, REGION_DTYPE))
    labels: Records = field(default_factory=lambda: np.zeros(0, LABELS_DTYPE))
    terms: Sequence[str] = ()
    clause_scores: Mapping[str, float] = field(default_factory=dict)
    text_match_fields: Sequence[str] = ()


class Ranker:
    def __init__(
        self,
        context: RequestContext,
        session: Session,
        plan: SearchPlan,
        recall: CandidateRetriever,
        collapser: DuplicateCollapser,
        stage_log: StageLog,
        limit: int,
        rejected_ids: Set[int],
    ) -> None:
        """Photos in `rejected_ids` are never hits, but are included in `match_count`."""
        self._context, self._session, self._plan, self._recall = context, session, plan, recall
        self._collapser, self._stage_log, self._limit = collapser, stage_log, limit
        self._rejected_ids = rejected_ids
        self._hits: list[RankedHit] = []
        self._scores: dict[int, float] = {}  # by image id, for every rescored photo
        self._probabilities: dict[int, float] = {}  # the same, before reranking

    @property
    def match_count(self) -> int:
        return sum(score >= MATCH_THRESHOLD for score in self._scores.values())

    @property
    def _hit_ids(self) -> list[int]:
        return [hit.image_id for hit in self._hits]

    def find_top_hits(self, min_score: float) -> list[RankedHit]:
        """Return up to `limit` top hits with a score of at least `min_score`."""
        sources, count = self._plan.scorer.sources, self._limit + len(self._rejected_ids)
        for depth_factor in DEPTH_FACTORS:
            if not (ids := self._recall.retrieve_candidates(sources, count, depth_factor)):
                sources = [ANY_PHOTOS]  # the sources are exhausted; remaining photos score low
                ids = self._recall.retrieve_candidates(sources, count, depth_factor)
            self._rescore_candidates(ids)
            if not ids or self._has_converged(min_score):
                break
            self._recall.exclude_ids(self._collapser.expand_duplicates(self._hit_ids))
        if self._plan.expands_neighbours:
            self._expand_neighbours()
        return [hit for hit in self._hits if hit.score >= min_score]

    def _has_converged(self, min_score: float) -> bool:
        """Whether deeper recall is unlikely to change the page."""
        is_full = len(self._hits) == self._limit
        last_score = self._hits[-1].score if self._hits else 0
        threshold = last_score * is_full
        if self._plan.is_bounded and self._plan.is_reranked and threshold >= MATCH_THRESHOLD:
            # Recall as deep as the text clause would without reranking.
            threshold = nlargest(self._limit, self._probabilities.values())[-1]
        if self._plan.is_bounded and self._recall.score_bound > max(min_score, threshold):
            return False
        return is_full or 0 < last_score < min_score

    def _expand_neighbours(self) -> None:
        """Rescore the top hits' nearest neighbours until the hits stop changing."""
        prefilter = next(
            (source.prefilter for source in self._plan.scorer.sources if source.prefilter), None
        )
        for _ in range(MAX_EXPANSION_ROUNDS):
            previous_ids = self._hit_ids
            self._rescore_candidates(self._recall.expand_neighbours(previous_ids, prefilter))
            if self._hit_ids == previous_ids:
                break

    def _rescore_candidates(self, image_ids: Sequence[int]) -> None:
        self._score_images(image_ids)
        # Keep the best file of each duplicate group, and refill with the next best photos.
        while dropped_count := self._drop_duplicates():
            remaining_ids = (
                self._scores.keys()
                - self._collapser.expand_duplicates(self._hit_ids)
                - self._rejected_ids
            )
            self._score_images(
                sorted(remaining_ids, key=lambda i: (-self._scores[i], i))[:dropped_count]
            )
        self._stage_log.record_stage("rescore", "", len(image_ids))

    def _score_images(self, image_ids: Sequence[int]) -> None:
        for start in range(0, len(image_ids), CHUNK_SIZE):
            self._context.check_active()
            if photos := read_batch(
                self._session, image_ids[start : start + CHUNK_SIZE], self._plan.field_mask
            ):
                scored = self._plan.score_photos(photos)
                read_ids = photos.ids.tolist()
                self._scores.update(zip(read_ids, scored.scores.tolist(), strict=True))
                if scored.probabilities is not None:
                    probabilities = scored.probabilities.tolist()
                    self._probabilities.update(zip(read_ids, probabilities, strict=True))
                hits = [
                    *self._hits,
                    *islice(self._iter_competitive_hits(photos, scored), self._limit),
                ]
                self._hits = sorted(hits, key=lambda hit: (-hit.score, hit.image_id))[: self._limit]

    def _drop_duplicates(self) -> int:
        duplicate_ids = set(self._hit_ids) - self._collapser.collapse_duplicates(self._hit_ids)
        self._hits = [hit for hit in self._hits if hit.image_id not in duplicate_ids]
        return len(duplicate_ids)

    def _iter_competitive_hits(
        self, photos: StoredBatch, scored: BatchScores
    ) -> Iterator[RankedHit]:
        """Yield hits in descending score order while they would enter the current top `limit`."""
        for index in np.lexsort((photos.ids, -scored.scores)).tolist():
            score, image_id = float(scored.scores[index]), int(photos.ids[index])
            last_hit = self._hits[-1] if len(self._hits) == self._limit else None
            if not score > 0 or (
                last_hit and (-score, image_id) > (-last_hit.score, last_hit.image_id)
            ):
                return
            if image_id not in self._rejected_ids:
                yield build_hit(photos, scored, index)


def build_hit(photos: StoredBatch, scored: BatchScores, photo_index: int) -> RankedHit:
    matched_rows = list(dict.fromkeys(scored.list_matched_rows(photo_index)))
    rows = np.array([row for row, _ in matched_rows], np.intp) + photos.row_offsets[photo_index]
    return RankedHit(
        int(photos.ids[photo_index]),
        float(scored.scores[photo_index]),
        photos.regions[rows],
        photos.labels[rows],
        [term for _, term in matched_rows],
        {clause: float(scores[photo_index]) for clause, scores in scored.clause_scores.items()},
    )
