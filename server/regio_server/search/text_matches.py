"""Merge full-text matches into the hits ranked by image content.

The order is: exact keyword or file name matches, content matches, other text matches, then hits
below MATCH_THRESHOLD. A text match never changes a score.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.store.read import read_batch
from regio_server.duplicates.collapsing import DuplicateCollapser
from regio_server.search.full_text_search import TextMatch, find_text_matches
from regio_server.search.plan import SearchPlan
from regio_server.search.ranking import CHUNK_SIZE, RankedHit, build_hit
from regio_server.search.request import SearchSpec
from regio_server.search.scorers.base import BatchScores
from regio_server.search.scorers.terms import TermEvaluator
from regio_sql.session import Session

MAX_EXTRA_CANDIDATES = 2000  # fetched beyond the page size, as `avoid` may exclude most matches


class TextMatchMerger:
    def __init__(
        self,
        session: Session,
        filter_parameters: dict[str, Any],
        request: SearchSpec,
        avoided: TermEvaluator,
        collapser: DuplicateCollapser,
    ) -> None:
        self._session, self._filter_parameters, self._request = session, filter_parameters, request
        self._avoided, self._collapser = avoided, collapser
        self._seen_ids = collapser.expand_duplicates(request.seen_ids)
        # Metadata cannot satisfy a spatial query, a sketch, an example or relevance marks.
        has_visual_clause = request.where or request.sketch or request.example
        has_marks = request.relevant or request.irrelevant
        self._text = (
            "" if has_visual_clause or has_marks else f"{request.typed} {request.text}".strip()
        )

    def has_matches(self) -> bool:
        return bool(self._text and self._find_matches(1))

    def merge_hits(
        self, ranked_hits: Sequence[RankedHit], plan: SearchPlan | None, limit: int
    ) -> list[RankedHit]:
        """Return the first `limit` merged hits. If `plan` is None, text matches score 0."""
        extra_count = MAX_EXTRA_CANDIDATES if self._request.avoid else 0
        if not (self._text and (candidates := self._find_distinct_matches(limit + extra_count))):
            return list(ranked_hits)
        hits = {hit.image_id: hit for hit in ranked_hits}
        if not self._request.min_score:  # otherwise `ranked_hits` has every qualifying photo
            hits = self._score_matches(candidates, plan, limit) | hits
        text_matches = {
            match.image_id: match for match in self._find_matches(len(hits), image_ids=list(hits))
        }
        order = {image_id: index for index, image_id in enumerate(text_matches)}

        def compute_sort_key(hit: RankedHit) -> tuple[int, float, int]:
            text_match = text_matches.get(hit.image_id)
            if text_match and text_match.is_whole:
                return 0, 0, order[hit.image_id]
            if text_match and hit.score < MATCH_THRESHOLD:
                return 2, 0, order[hit.image_id]
            return 1 if hit.score >= MATCH_THRESHOLD else 3, -hit.score, hit.image_id

        sorted_hits = sorted(hits.values(), key=compute_sort_key)
        distinct_ids = self._collapser.collapse_duplicates([hit.image_id for hit in sorted_hits])
        return [
            replace(hit, text_match_fields=text_matches[hit.image_id].fields)
            if hit.image_id in text_matches
            else hit
            for hit in sorted_hits
            if hit.image_id in distinct_ids
        ][:limit]

    def _find_distinct_matches(self, limit: int) -> list[TextMatch]:
        """Return the first text match of each of up to `limit` duplicate groups."""
        fetch_count = limit
        while True:
            matches = self._find_matches(fetch_count)
            distinct_ids = self._collapser.collapse_duplicates(
                [match.image_id for match in matches]
            )
            if len(distinct_ids) >= limit or len(matches) < fetch_count:
                return [match for match in matches if match.image_id in distinct_ids][:limit]
            fetch_count *= 4

    def _find_matches(self, limit: int, image_ids: list[int] | None = None) -> list[TextMatch]:
        return find_text_matches(
            self._session, self._text, self._filter_parameters, self._seen_ids, limit, image_ids
        )

    def _score_matches(
        self, text_matches: list[TextMatch], plan: SearchPlan | None, min_count: int
    ) -> dict[int, RankedHit]:
        """Score `text_matches` in chunks until there are `min_count` hits. Skip avoided photos."""
        hits: dict[int, RankedHit] = {}
        field_mask = plan.field_mask if plan else self._avoided.field_mask
        for start in range(0, len(text_matches), CHUNK_SIZE):
            ids = [match.image_id for match in text_matches[start : start + CHUNK_SIZE]]
            if len(hits) >= min_count or not (photos := read_batch(self._session, ids, field_mask)):
                break
            zero_scores = BatchScores(np.zeros(len(photos.ids)), lambda _: [], {})
            scored = plan.score_photos(photos) if plan else zero_scores
            for index in np.flatnonzero(~self._avoided.match_any_term(photos)).tolist():
                image_id, score = int(photos.ids[index]), float(scored.scores[index])
                is_match = score >= MATCH_THRESHOLD  # a non-match has no matched regions
                hits[image_id] = (
                    build_hit(photos, scored, index) if is_match else RankedHit(image_id, score)
                )
        return hits
