"""Candidate sources. A new one implements `fetch_candidates` and joins a scorer's `sources`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

import numpy as np
from pgvector import Bit, Vector
from psycopg.types.json import Jsonb

from regio_indexer.arrays import Bytes, Floats
from regio_indexer.label.acpv import Acpv
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.store.labels import to_sqrt_vector
from regio_server.search.recall.budgets import DEFAULT, PAGE_ONLY, CandidateBudget
from regio_sql.session import Session
from regio_sql.vector_index import search_vectors
from regio_sql.vector_tables import ACPVS, PHOTO_CODES, REGION_CODES, VectorTable

# A filter that passes at most this many photos is applied first, followed by an exact scan.
MAX_FILTER_FIRST_COUNT = 10_000
# Above this many photos, those that match every class usually fill the limit.
MATCHES_FIRST_THRESHOLD = 10_000
EXACT_SCAN_RATIO = 50  # up to this many rows per requested row, an exact scan is as fast as HNSW
CODES_PER_PHOTO = 15  # roughly, for its regions and objects
MIN_EF_SEARCH, MAX_EF_SEARCH = 10, 1000  # of hnsw.ef_search; the second is pgvector's limit
MAX_SPARSE_ENTRIES = 1000  # pgvector's limit on non-zero entries of a sparse vector in an index

Prefilter = Callable[[Bytes], Floats]
"""A cheap score from global descriptors, which are about 2% of a photo's stored data."""


class SearchFilter:
    """The photos that pass a search's filter."""

    def __init__(
        self, session: Session, filter_parameters: dict[str, Any], photo_count: int
    ) -> None:
        """`photo_count` is the approximate size of the collection."""
        self.session, self.photo_count = session, photo_count
        self.allowed_ids: list[int] | None = None
        filtered = any(value is not None for value in filter_parameters.values())
        ids = (
            session.fetch_column(
                "select_filtered_ids", count=MAX_FILTER_FIRST_COUNT + 1, **filter_parameters
            )
            if filtered
            else []
        )
        if filtered and len(ids) <= MAX_FILTER_FIRST_COUNT:
            self.allowed_ids, self.photo_count, filtered = ids, len(ids), False
        self.query_parameters = filter_parameters | {"filtered": filtered, "ids": self.allowed_ids}
        self._ef_search = 0

    def configure_hnsw_scan(self, ef_search: int) -> None:
        if ef_search != self._ef_search:
            self.session.run("configure_hnsw_scan", ef_search=ef_search)
            self._ef_search = ef_search


@dataclass(frozen=True)
class FetchResult:
    ids: list[int]  # best first; may contain repeats
    match_count: int | None = None  # total matching photos, if the source counts them
    score_bound: float = 0  # upper bound on the stored score of any match not in `ids`


@dataclass(frozen=True, kw_only=True)
class CandidateSource:
    """Equal sources fetch the same rows. Fewer rows than `limit` means the source is exhausted."""

    name: str
    budget: CandidateBudget = DEFAULT
    prefilter: Prefilter | None = field(default=None, compare=False)

    def fetch_candidates(self, search_filter: SearchFilter, limit: int) -> FetchResult:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class QuerySource(CandidateSource):
    """The image ids that one query of recall.sql selects."""

    query: str
    parameters: dict[str, Any] = field(default_factory=dict)

    def fetch_candidates(self, search_filter: SearchFilter, limit: int) -> FetchResult:
        values = search_filter.query_parameters | self.parameters
        return FetchResult(search_filter.session.fetch_column(self.query, count=limit, **values))


ANY_PHOTOS = QuerySource(name="any photos", query="select_filtered_ids")
LEAST_COLOURFUL = QuerySource(name="least colourful photos", query="select_least_colourful")


@dataclass(frozen=True)
class ClassCountConstraint:
    """A class with an inclusive range for its instance count. Field names are JSON keys in SQL."""

    class_id: int
    least: int = 0
    most: int = 2**15


@dataclass(frozen=True, kw_only=True)
class ClassScoreSource(CandidateSource):
    """Fetches photos by their stored class scores."""

    required: Sequence[ClassCountConstraint]
    excluded: Sequence[int] = field(default=())  # class ids
    counts_matches: bool = False  # whether to return `match_count`

    def fetch_candidates(self, search_filter: SearchFilter, limit: int) -> FetchResult:
        values = search_filter.query_parameters | {"count": limit, "excluded": list(self.excluded)}
        # For a single class with no count, an index provides the score order.
        if list(self.required) == [ClassCountConstraint(class_id := self.required[0].class_id)]:
            columns = search_filter.session.fetch_columns(
                "select_top_by_class", class_id=class_id, counts=self.counts_matches, **values
            )
        else:
            class_ids, min_counts, max_counts = map(
                list, zip(*map(astuple, self.required), strict=True)
            )
            values |= {"class_ids": class_ids, "least": min_counts, "most": max_counts}
            is_large = search_filter.photo_count > MATCHES_FIRST_THRESHOLD
            columns = (
                search_filter.session.fetch_columns("select_matches_of_classes", **values)
                if is_large
                else []
            )
            if not columns or len(columns[0]) < limit:
                columns = search_filter.session.fetch_columns("select_top_by_classes", **values)
        if not columns:
            return FetchResult([], 0 if self.counts_matches else None)
        ids, match_counts, scores = columns
        # With a prefilter, the class is a proxy for another word, so its scores are no bound.
        has_more = len(ids) == limit and scores[-1] >= MATCH_THRESHOLD and not self.prefilter
        return FetchResult(
            list(ids), match_counts[0] if self.counts_matches else None, scores[-1] * has_more
        )


@dataclass(frozen=True)
class ClassConstraint:
    """A condition on a photo's stored scores."""

    wanted: tuple[ClassCountConstraint, ...]
    excluded: tuple[int, ...]  # class ids


@dataclass(frozen=True, kw_only=True)
class MatchCountSource(CandidateSource):
    """Fetches no photo, and counts those that meet any of the constraints."""

    name: str = "count of matches"
    budget: CandidateBudget = PAGE_ONLY
    constraints: Sequence[ClassConstraint]

    def fetch_candidates(self, search_filter: SearchFilter, limit: int) -> FetchResult:
        constraints = Jsonb(list(map(asdict, self.constraints)))
        values = search_filter.query_parameters | {"constraints": constraints}
        return FetchResult([], search_filter.session.fetch_value("count_class_matches", **values))


@dataclass(frozen=True, kw_only=True)
class NearestVectorSource(CandidateSource):
    """Fetches by vector distance, through an HNSW index where that is faster than an exact scan."""

    table: VectorTable
    vector: Any
    rows_per_photo: int = 1

    def fetch_candidates(self, search_filter: SearchFilter, limit: int) -> FetchResult:
        values = search_filter.query_parameters | {"vector": self.vector, "count": limit}
        values["include_unindexed"] = not self.budget.is_minor
        use_hnsw = (
            search_filter.allowed_ids is None
            and search_filter.photo_count * self.rows_per_photo > EXACT_SCAN_RATIO * limit
        )
        if use_hnsw:
            search_filter.configure_hnsw_scan(min(max(limit, MIN_EF_SEARCH), MAX_EF_SEARCH))
        return FetchResult(search_vectors(search_filter.session, self.table, use_hnsw, **values))


def build_exclusion_source(class_ids: Sequence[int]) -> CandidateSource:
    name, parameters = "photos without the excluded classes", {"excluded": list(class_ids)}
    return QuerySource(name=name, query="select_without_classes", parameters=parameters)


def build_colour_source(shares: Floats) -> CandidateSource:
    parameters = {"vector": Vector(np.sqrt(shares).astype(np.float32))}
    return QuerySource(name="colours", query="search_exact_colours", parameters=parameters)


def make_acpv_source(acpv: Acpv, budget: CandidateBudget = DEFAULT) -> CandidateSource:
    vector = to_sqrt_vector(dict(sorted(acpv.items())[:MAX_SPARSE_ENTRIES]))
    return NearestVectorSource(name="ACPVs", table=ACPVS, vector=vector, budget=budget)


def make_photo_source(
    binary_code: Bytes, budget: CandidateBudget = DEFAULT, prefilter: Prefilter | None = None
) -> CandidateSource:
    vector = Bit(binary_code.tobytes())
    return NearestVectorSource(
        name="photo codes", table=PHOTO_CODES, vector=vector, budget=budget, prefilter=prefilter
    )


def make_region_source(
    binary_code: Bytes, budget: CandidateBudget = DEFAULT, prefilter: Prefilter | None = None
) -> CandidateSource:
    return NearestVectorSource(
        name="region codes",
        table=REGION_CODES,
        vector=Bit(binary_code.tobytes()),
        rows_per_photo=CODES_PER_PHOTO,
        budget=budget,
        prefilter=prefilter,
    )
