"""Run a search request and return one page of hits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regio_api.limits import MAX_HITS
from regio_indexer.label.vocabulary import Vocabulary
from regio_server.context.request_context import RequestContext
from regio_server.duplicates.collapsing import DuplicateCollapser
from regio_server.errors import InvalidArgumentError
from regio_server.images.filters import build_filter_parameters, count_undated_images
from regio_server.images.lookup import StoredImage, read_images
from regio_server.search.plan import build_plan
from regio_server.search.ranking import RankedHit, Ranker
from regio_server.search.recall.candidates import CandidateRetriever
from regio_server.search.recall.sources import SearchFilter
from regio_server.search.recall.stage_log import StageLog, StageTiming
from regio_server.search.request import SearchSpec
from regio_server.search.scorers.terms import TermEvaluator
from regio_server.search.spatial.formatting import TextSpan
from regio_server.search.text_matches import TextMatchMerger
from regio_server.validation.metadata import CONTAINMENT_HINT

STILL_INDEXING_NOTE = "Photos are still being indexed, so more may be found later."
UNDATED_NOTE = "{:,} photos have no date, so the date filter leaves them out."
ONE_UNDATED_NOTE = "1 photo has no date, so the date filter leaves it out."
NO_METADATA_MATCH_NOTE = f"No photo matches the metadata filter. It {CONTAINMENT_HINT}."
STILL_LABELLING_NOTE = "An edit of the classes has not reached every photo yet."


@dataclass(frozen=True)
class SearchPage:
    hits: Sequence[RankedHit]
    duplicate_ids: dict[int, list[int]]  # keyed by the hit's image id
    images: dict[int, StoredImage]
    vocabulary: Vocabulary
    has_more: bool
    notes: Sequence[str]
    interpretation: Sequence[TextSpan] = ()
    suggestion: str = ""
    terms: Sequence[str] = ()
    match_count: int | None = None
    is_count_exact: bool = False
    stages: Sequence[StageTiming] = ()


def run_search(context: RequestContext, collection_name: str, request: SearchSpec) -> SearchPage:
    notes: list[str] = []
    stages, context.app.detection_state.last_search_time = StageLog(), time.monotonic()
    limit = min(request.limit, MAX_HITS - len(request.seen_ids))
    with context.open_read_transaction(collection_name) as (session, collection):
        filter_parameters = build_filter_parameters(session, collection.vocabulary, request.filter)
        collapser = DuplicateCollapser(session, filter_parameters)

        def build_page(hits: Sequence[RankedHit]) -> SearchPage:
            """`hits` has `limit` + 1 entries if there is a next page."""
            if undated_count := count_undated_images(session, filter_parameters):
                notes.append(
                    ONE_UNDATED_NOTE if undated_count == 1 else UNDATED_NOTE.format(undated_count)
                )
            if (
                not hits
                and filter_parameters["metadata"]
                and not session.fetch_value("has_metadata", **filter_parameters)
            ):
                notes.append(NO_METADATA_MATCH_NOTE)
            if len(hits) < limit and any(
                job.state == "running" for job in session.fetch_rows("select_jobs")
            ):
                notes.append(STILL_INDEXING_NOTE)
            ids = [hit.image_id for hit in hits[:limit]]
            duplicate_ids = (
                {}
                if request.is_listing
                else {image_id: collapser.list_duplicates(image_id) for image_id in ids}
            )
            images = read_images(
                session, ids + [i for group in duplicate_ids.values() for i in group]
            )
            has_more = len(hits) > limit and len(request.seen_ids) + limit < MAX_HITS
            return SearchPage(
                hits[:limit], duplicate_ids, images, collection.vocabulary, has_more, notes
            )

        if request.is_listing:
            ids = session.fetch_column(
                "select_newest_ids",
                seen=list(request.seen_ids),
                count=limit + 1,
                **filter_parameters,
            )
            return build_page([RankedHit(image_id, 1) for image_id in ids])
        try:
            plan = build_plan(context, session, collection, request, notes)
        except InvalidArgumentError:  # words that the profile rejects may still match metadata
            merger = TextMatchMerger(
                session,
                filter_parameters,
                request,
                TermEvaluator(collection, request.avoid),
                collapser,
            )
            if not merger.has_matches():
                raise
            return build_page(merger.merge_hits([], None, limit + 1))
        search_filter = SearchFilter(
            session, filter_parameters, collection.row.approximate_image_count
        )
        stages.record_stage("plan", "", search_filter.photo_count)

        retriever = CandidateRetriever(
            search_filter, collapser.expand_duplicates(request.seen_ids), stages
        )
        rejected_ids = collapser.expand_duplicates({mark.image_id for mark in request.irrelevant})
        ranker = Ranker(
            context, session, plan, retriever, collapser, stages, limit + 1, rejected_ids
        )
        hits = ranker.find_top_hits(request.min_score)
        merger = TextMatchMerger(session, filter_parameters, request, plan.avoided, collapser)
        if collection.row.labelled_revision < collection.row.classes_revision:
            notes.append(STILL_LABELLING_NOTE)
        page = build_page(merger.merge_hits(hits, plan, limit + 1))
    match_count = (
        retriever.match_count
        if plan.is_count_exact
        else max(retriever.match_count or 0, ranker.match_count)
    )
    return replace(
        page,
        interpretation=plan.interpretation,
        suggestion=plan.suggestion,
        terms=plan.terms,
        match_count=match_count if plan.has_matches else None,
        is_count_exact=plan.is_count_exact,
        stages=stages,
    )
