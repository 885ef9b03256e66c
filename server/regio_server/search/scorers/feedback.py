"""Relevance feedback: adjust a query by the photos and regions that the user has marked."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from regio_indexer.arrays import Bools, Floats, Integers
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import FieldMask, StoredBatch, read_batch
from regio_server.images.lookup import make_unknown_image_error, validate_row_index
from regio_server.search.match.matchers import create_matcher
from regio_server.search.match.region_query import MarkedPhotos, RegionSample
from regio_server.search.recall import budgets
from regio_server.search.recall.sources import make_photo_source
from regio_server.search.request import RelevanceMark, SearchSpec
from regio_server.search.score_fusion import blend_logits
from regio_server.search.scorers.base import BatchScores, MatchedRows, Scorer
from regio_sql.session import Session

ROWS_PER_MARK = 3  # rows pooled for a mark on a whole photo
QUERY_PRIOR_WEIGHT = 0.5  # weight of the original query, in relevant marks
EXAMPLE_WEIGHT = 10  # an example box or region is a training sample worth this many relevant marks
NEGATIVE_ONLY_WEIGHT = 0.25  # feedback weight when all marks are irrelevant, which only demote


class FeedbackScorer:
    def __init__(
        self,
        session: Session,
        collection: CollectionSnapshot,
        base_scorer: Scorer | None,
        request: SearchSpec,
        example: RegionSample | None,
    ) -> None:
        """`example` is the query's box, region or object, if it has one."""
        self._base_scorer, marks = base_scorer, [*request.relevant, *request.irrelevant]
        self.field_mask = (
            FieldMask.DESCRIPTORS
            | FieldMask.OBJECTS
            | (base_scorer.field_mask if base_scorer else FieldMask(0))
        )
        photos, relevant_count = (
            _read_marked_photos(session, marks, self.field_mask),
            len(request.relevant),
        )
        is_relevant, matcher = np.arange(len(marks)) < relevant_count, create_matcher(collection)
        descriptors = np.vstack([photos.descriptors, *([example.descriptor] if example else [])])
        vectors = collection.profile.metric.to_unit_vectors(descriptors, collection.statistics)
        rows = _select_marked_rows(
            photos,
            marks,
            is_relevant,
            base_scorer.score_photos(photos) if base_scorer else None,
            vectors,
        )
        self._region_query = matcher.build_feedback_query(
            MarkedPhotos(photos, is_relevant, rows, example)
        )

        positive_weight = relevant_count + EXAMPLE_WEIGHT * bool(example)
        self._weight = (
            1 - QUERY_PRIOR_WEIGHT / (QUERY_PRIOR_WEIGHT + positive_weight)
            if positive_weight
            else NEGATIVE_ONLY_WEIGHT
        )
        self.sources = list(base_scorer.sources) if base_scorer else []
        if positive_weight:
            # With a text clause, fewer candidates would lower the match count.
            if not request.has_text_clause:
                self.sources = [
                    replace(source, budget=source.budget * 0.5) for source in self.sources
                ]
            self.sources += self._region_query.build_sources(budgets.FEEDBACK_REGIONS)
        if relevant_count:
            code = matcher.encode_query_photo(photos.global_descriptors[0])
            self.sources.append(make_photo_source(code, budgets.FEEDBACK_PHOTO))

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        similarity = self._region_query.compute_similarity(photos)
        best, rows = photos.find_best_rows(similarity)
        feedback_scores = expit(
            (best + self._region_query.compute_context_score(photos, similarity)).astype(np.float64)
            / 2
        )
        base_scores = self._base_scorer.score_photos(photos) if self._base_scorer else None

        def list_matched_rows(photo_index: int) -> MatchedRows:
            term_rows = (
                [pair for pair in base_scores.list_matched_rows(photo_index) if pair[1]]
                if base_scores
                else []
            )
            return term_rows or [(int(rows[photo_index]), "")]

        if not base_scores:
            return BatchScores(feedback_scores, list_matched_rows, {"marks": feedback_scores})
        scores = blend_logits(base_scores.scores, feedback_scores, self._weight)
        return BatchScores(
            scores,
            list_matched_rows,
            {**base_scores.clause_scores, "marks": feedback_scores},
            base_scores.probabilities,
        )


def _read_marked_photos(
    session: Session, marks: Sequence[RelevanceMark], field_mask: FieldMask
) -> StoredBatch:
    photos = read_batch(session, [mark.image_id for mark in marks], field_mask)
    for mark in marks:
        if not photos or mark.image_id not in photos.ids:
            raise make_unknown_image_error(mark.image_id)
    assert photos
    return photos


def _select_marked_rows(
    photos: StoredBatch,
    marks: Sequence[RelevanceMark],
    is_relevant: Bools,
    base_scores: BatchScores | None,
    vectors: Floats,
) -> Integers:
    """Return the batch rows that each mark refers to, with shape (marks, ROWS_PER_MARK).

    Rows matched in `base_scores` are the initial estimates. The sum of the relevant estimates'
    vectors then selects each photo's rows. `vectors` has one per row, then the example's, if any.
    """
    starts, row_count = photos.row_offsets[:-1], len(photos.regions)
    initial_rows = photos.find_best_rows(np.where(photos.is_object, 0.0, photos.regions["area"]))[1]
    is_explicit = np.array([mark.row_index is not None for mark in marks])
    for index, mark in enumerate(marks):
        if mark.row_index is not None:
            initial_rows[index] = validate_row_index(
                photos.regions[photos.get_row_slice(index)], mark.row_index
            )
        elif base_scores and (matched_rows := base_scores.list_matched_rows(index)):
            initial_rows[index] = matched_rows[0][0]
    initial_rows += starts
    vector_sum = np.vstack([vectors[initial_rows[is_relevant]], vectors[row_count:]]).sum(axis=0)
    order = np.argsort(
        -photos.pad_rows(vectors[:row_count] @ vector_sum, -np.inf), axis=1, kind="stable"
    )
    ranks = np.minimum(np.arange(ROWS_PER_MARK), np.diff(photos.row_offsets)[:, None] - 1)
    nearest = starts[:, None] + np.take_along_axis(order, ranks, axis=1)
    return np.where((is_explicit | ~vector_sum.any())[:, None], initial_rows[:, None], nearest)
