"""The first two stages: fetch candidates from their sources, and prefilter them."""

from collections.abc import Iterable, Sequence, Set
from itertools import islice
from math import ceil

import numpy as np
from pgvector import Bit

from regio_server.search.recall.budgets import MAX_FETCH_COUNT, NEIGHBOURS, CandidateBudget
from regio_server.search.recall.sources import (
    CandidateSource,
    FetchResult,
    Prefilter,
    SearchFilter,
    make_photo_source,
)
from regio_server.search.recall.stage_log import StageLog
from regio_sql.session import to_array_literal

EXPANSION_SEED_COUNT = 4  # hits whose neighbours are recalled at a time


class CandidateRetriever:
    """Retrieves the candidates of one search. Each image id is returned at most once."""

    def __init__(
        self, search_filter: SearchFilter, excluded: Set[int], stage_log: StageLog
    ) -> None:
        self._search_filter, self._excluded_ids, self._stage_log = (
            search_filter,
            set(excluded),
            stage_log,
        )
        self._returned_ids = set(excluded)
        self._expanded_ids: set[int] = set()
        # (source, requested count, result)
        self._fetch_cache: list[tuple[CandidateSource, int, FetchResult]] = []
        self._photo_codes: dict[int, str] = {}  # by image id
        self.match_count: int | None = None  # from the last source that reported a count
        self.score_bound = 0.0  # the maximum `score_bound` of the last round's sources

    def retrieve_candidates(
        self, sources: Sequence[CandidateSource], hit_count: int, depth_factor: int = 1
    ) -> list[int]:
        """Return new ids from `sources` for `hit_count` hits, with budgets x `depth_factor`."""
        candidate_ids, photo_count, self.score_bound = [], self._search_filter.photo_count, 0
        for source in _deduplicate_sources(sources):
            keep_count = source.budget.compute_rescore_count(hit_count, photo_count)
            keep_count = max(keep_count, min(depth_factor * keep_count, MAX_FETCH_COUNT))
            count = (
                source.budget.compute_fetch_count(keep_count, photo_count)
                if source.prefilter
                else keep_count
            )
            fetched = self._fetch_cached(source, count + len(self._excluded_ids))
            self.match_count = (
                self.match_count if fetched.match_count is None else fetched.match_count
            )
            self.score_bound = max(self.score_bound, fetched.score_bound)
            ids = [
                image_id
                for image_id in dict.fromkeys(fetched.ids)
                if image_id not in self._excluded_ids
            ]
            self._stage_log.record_stage("fetch", source.name, len(ids))
            candidate_ids += self._apply_prefilter(
                ids, keep_count, source.budget, source.prefilter, source.name
            )
        return self._take_unseen_ids(candidate_ids)

    def exclude_ids(self, image_ids: Set[int]) -> None:
        """Exclude `image_ids` from later results, and increase fetch counts to compensate."""
        self._excluded_ids |= image_ids
        self._returned_ids |= image_ids

    def expand_neighbours(self, image_ids: Sequence[int], prefilter: Prefilter | None) -> list[int]:
        """Return new nearest neighbours of the first EXPANSION_SEED_COUNT unexpanded `image_ids`.

        ANN search is approximate, and the top hits' neighbours are likely to score high too.
        """
        keep_count = NEIGHBOURS.compute_rescore_count(0, self._search_filter.photo_count)
        count = (
            NEIGHBOURS.compute_fetch_count(keep_count, self._search_filter.photo_count)
            if prefilter
            else keep_count
        )
        neighbour_ids: dict[int, None] = {}
        if new_ids := list(set(image_ids) - self._photo_codes.keys()):
            self._photo_codes.update(
                self._search_filter.session.fetch_rows("select_photo_codes", ids=new_ids)
            )
        seed_ids = [i for i in image_ids if i in self._photo_codes and i not in self._expanded_ids]
        for image_id in islice(
            (i for i in seed_ids if i not in neighbour_ids), EXPANSION_SEED_COUNT
        ):
            self._expanded_ids.add(image_id)
            source = make_photo_source(np.packbits(Bit(self._photo_codes[image_id]).to_numpy()))
            neighbour_ids |= dict.fromkeys(
                source.fetch_candidates(self._search_filter, ceil(count / EXPANSION_SEED_COUNT)).ids
            )
        unseen_ids = [image_id for image_id in neighbour_ids if image_id not in self._returned_ids]
        self._stage_log.record_stage("fetch", "neighbours", len(unseen_ids))
        return self._take_unseen_ids(
            self._apply_prefilter(unseen_ids, keep_count, NEIGHBOURS, prefilter, "neighbours")
        )

    def _fetch_cached(self, source: CandidateSource, count: int) -> FetchResult:
        """Reuse an equal source's result, if it was for the same `count` or holds all its rows."""
        for cached_source, cached_count, fetched in self._fetch_cache:
            is_exhausted = len(fetched.ids) < min(count, cached_count)
            if cached_source == source and (cached_count == count or is_exhausted):
                return fetched
        fetched = source.fetch_candidates(self._search_filter, count)
        self._fetch_cache.append((source, count, fetched))
        return fetched

    def _apply_prefilter(
        self,
        image_ids: list[int],
        keep_count: int,
        budget: CandidateBudget,
        prefilter: Prefilter | None,
        source_name: str,
    ) -> list[int]:
        if not prefilter or len(image_ids) <= keep_count:
            return image_ids[:keep_count]
        unfiltered_count = int(budget.unfiltered_fraction * keep_count)
        fetched_ids, rows = self._search_filter.session.fetch_columns(
            "select_global_descriptors", ids=to_array_literal(image_ids[unfiltered_count:])
        )
        scores = prefilter(np.frombuffer(b"".join(rows), np.uint8).reshape(len(fetched_ids), -1))
        top_indices = np.argsort(-scores, kind="stable")[: keep_count - unfiltered_count]
        self._stage_log.record_stage("prefilter", source_name, keep_count)
        return image_ids[:unfiltered_count] + [fetched_ids[index] for index in top_indices.tolist()]

    def _take_unseen_ids(self, image_ids: Iterable[int]) -> list[int]:
        unseen_ids = set(image_ids) - self._returned_ids
        self._returned_ids |= unseen_ids
        return sorted(unseen_ids)


def _deduplicate_sources(sources: Sequence[CandidateSource]) -> list[CandidateSource]:
    keys = [(source, source.prefilter) for source in sources]  # sources are not hashable
    return [source for index, source in enumerate(sources) if keys[index] not in keys[:index]]
