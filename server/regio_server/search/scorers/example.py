"""Scorers for an example image: a whole photo, or a box, region or object in one."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from regio_indexer.arrays import Bytes, Floats, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.boxes import compute_iou, find_matching_object, unpack_boxes
from regio_indexer.label.acpv import (
    UNLABELLED,
    compute_acpv,
    compute_bhattacharyya,
    to_hellinger_distance,
)
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import FieldMask, StoredBatch, read_batch
from regio_server.context.request_context import RequestContext
from regio_server.errors import InvalidArgumentError
from regio_server.images.lookup import make_unknown_image_error, validate_row_index
from regio_server.search.match.feedback_weights import compute_feedback_weights
from regio_server.search.match.matchers import create_matcher
from regio_server.search.match.region_query import RegionSample
from regio_server.search.match.regions import (
    compute_colour_similarity,
    compute_lab_distances,
    compute_shape_similarity,
    match_regions,
)
from regio_server.search.query_images import analyse_query_photo, describe_query_box
from regio_server.search.recall import budgets
from regio_server.search.recall.sources import (
    CandidateSource,
    build_colour_source,
    make_acpv_source,
    make_photo_source,
    make_region_source,
)
from regio_server.search.request import MatchingOptions, SearchSpec
from regio_server.search.scorers.base import BatchScores, Scorer
from regio_sql.session import Session

# The example's largest regions, whose matches a hit reports. Method `regions` recalls by them.
TOP_REGION_COUNT = 3
NO_ACPV_NOTE = (
    "The example has no labelled region, so candidates were recalled by its global descriptor."
)


def build_example_scorer(
    context: RequestContext,
    session: Session,
    collection: CollectionSnapshot,
    request: SearchSpec,
    notes: list[str],
) -> Scorer:
    assert request.example
    source, part, matching = request.example.photo, request.example.part, request.matching
    if part is not None and request.method in ("acpv", "global"):
        raise InvalidArgumentError(
            f"the method {request.method!r} compares whole photos, not a part of one"
        )

    def load_example(field_mask: FieldMask) -> RegionBatch:
        if isinstance(source, bytes):
            return analyse_query_photo(
                context, collection, source, part if isinstance(part, int) else 0
            )
        if stored := read_batch(session, [source], field_mask):
            return stored
        raise make_unknown_image_error(source)

    if part is None:
        photo = load_example(FieldMask.DESCRIPTORS)
        labels = (
            photo.labels
            if isinstance(photo, StoredBatch)
            else collection.labeller.label_photo(photo).labels
        )
        marked = read_batch(session, [mark.image_id for mark in request.relevant[:2]])
        return PhotoScorer(collection, photo, labels, request, marked, notes)

    row, region = None, None
    if (
        isinstance(source, int)
        or isinstance(part, int)
        or matching.colour_weight
        or matching.shape_weight
    ):
        photo = load_example(FieldMask.DESCRIPTORS | FieldMask.OBJECTS)
        if isinstance(part, int):
            row = validate_row_index(photo.regions, part)
        else:
            row = find_matching_object(np.array(part), photo.regions)
        region = _select_reference_region(photo, row, part)
    if row is not None:
        object_index = row - len(photo.without_objects.regions)
        detection = photo.detections[[object_index]] if object_index >= 0 else None
        return RegionScorer(
            collection, RegionSample(photo.descriptors[[row]], detection), region, matching
        )
    assert not isinstance(part, int)
    data = source if isinstance(source, bytes) else session.fetch_value("select_preview", id=source)
    return RegionScorer(
        collection,
        RegionSample(describe_query_box(context, collection, data, part)[None]),
        region,
        matching,
    )


def _select_reference_region(
    photo: RegionBatch, row_index: int | None, part: Sequence[float] | int
) -> Records:
    """Return the region that supplies colour and shape: the row itself, or that of highest IoU."""
    box = np.array(part) if row_index is None else unpack_boxes(photo.regions[row_index])
    regions = photo.without_objects.regions
    if row_index is None or row_index >= len(regions):
        row_index = int(compute_iou(unpack_boxes(regions), box).argmax())
    return regions[[row_index]]


class PhotoScorer:
    field_mask = FieldMask.DESCRIPTORS

    def __init__(
        self,
        collection: CollectionSnapshot,
        photo: RegionBatch,
        labels: Records,
        request: SearchSpec,
        relevant_photos: StoredBatch | None,
        notes: list[str],
    ) -> None:
        self.profile, self.statistics = collection.profile, collection.statistics
        self.matcher = create_matcher(collection)
        self.photo, self.method, self.matching = photo, request.method, request.matching
        counted = np.flatnonzero(photo.regions["counted"])
        self.rows = counted[np.argsort(-photo.regions["area"][counted].astype(int), kind="stable")]
        self.acpv = compute_acpv(labels, photo.regions["counted"])
        self.has_acpv = set(self.acpv) != {UNLABELLED}
        if not self.has_acpv and self.method in ("acpv", "combined"):
            notes.append(NO_ACPV_NOTE)
            self.method = "global" if self.method == "acpv" else self.method
        self.feature_weights = self.matcher.feature_weights
        if relevant_photos and self.method == "global":
            self.feature_weights = compute_feedback_weights(
                1 - self._compute_feature_similarities(relevant_photos.global_descriptors)
            )

    @property
    def sources(self) -> Sequence[CandidateSource]:
        code = self.matcher.encode_query_photo(self.photo.global_descriptors[0])
        if self.method == "global":
            return [make_photo_source(code)]
        if self.method == "regions":
            regions = self.profile.binary_encoder.encode_regions(
                self.photo.descriptors[self.rows[:TOP_REGION_COUNT]]
            )
            return [make_photo_source(code), *map(make_region_source, regions)]
        if self.method == "acpv":
            return [make_acpv_source(self.acpv)]
        budget = self.matcher.acpv_budget
        primary_source = (
            make_acpv_source(self.acpv, budget)
            if self.has_acpv
            else make_photo_source(code, budget)
        )
        return [
            primary_source,
            make_photo_source(code, self.matcher.photo_budget, self._compute_global_similarity),
        ]

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        photos, query = photos.without_objects, self.photo.descriptors[self.rows]
        similarity = self.profile.metric.compute_region_similarity(
            query, photos.descriptors, self.statistics
        )
        regions, weights = self.photo.regions[self.rows], self.matcher.weights
        if weights.colour:
            similarity -= weights.colour * compute_lab_distances(regions, photos.regions)
        matched = match_regions(
            similarity, regions, photos, self.matching.rule, self.matching.layout_weight
        )
        global_similarity, coefficient = (
            self._compute_global_similarity(photos.global_descriptors),
            self._compute_acpv_coefficient(photos),
        )
        total = (
            weights.regions * matched.scores
            + weights.acpv * coefficient
            + weights.photo * global_similarity
        )
        method_scores: dict[str, Floats] = {
            # The factor keeps the score above 0, which would exclude the photo.
            "acpv": 1 - to_hellinger_distance(coefficient) * (1 - 1e-9),
            "global": global_similarity,
            "regions": expit(matched.scores / 2),
        }
        clause_scores = {
            name: scores
            for name, scores in method_scores.items()
            if self.method in (name, "combined")
        }
        return BatchScores(
            expit(total + weights.bias)
            if self.method == "combined"
            else method_scores[self.method],
            lambda index: [
                (row, "") for row in matched.region_indices[index, :TOP_REGION_COUNT].tolist()
            ],
            clause_scores,
        )

    def _compute_global_similarity(self, global_descriptors: Bytes) -> Floats:
        return self._compute_feature_similarities(global_descriptors) @ self.feature_weights

    def _compute_feature_similarities(self, global_descriptors: Bytes) -> Floats:
        return self.profile.metric.compute_photo_similarities(
            self.photo.global_descriptors[0], global_descriptors, self.statistics
        )

    def _compute_acpv_coefficient(self, photos: StoredBatch) -> Floats:
        if not self.has_acpv:
            return np.zeros(len(photos))
        return compute_bhattacharyya(
            self.acpv, photos.labels, photos.regions["counted"], photos.photo_indices
        )


class RegionScorer:
    """Scores each photo's best row by appearance, colour and shape (Blobworld)."""

    field_mask = FieldMask.DESCRIPTORS | FieldMask.OBJECTS

    def __init__(
        self,
        collection: CollectionSnapshot,
        example: RegionSample,
        region: Records | None,
        matching: MatchingOptions,
    ) -> None:
        self.example, self.region, self.matching = example, region, matching
        self.region_query = create_matcher(collection).build_example_query(example)
        # The prefilter scores only appearance.
        is_appearance_only = not (matching.colour_weight or matching.shape_weight)
        self.sources = self.region_query.build_sources(
            budgets.EXAMPLE_REGION if is_appearance_only else budgets.EXAMPLE_REGION_UNFILTERED
        )
        if region is not None and matching.colour_weight:
            colour_fractions = region["colours"][0] / region["colours"].sum()
            self.sources.append(build_colour_source(colour_fractions))

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        weights = self.matching
        photos = photos.without_objects if weights.shape_weight else photos  # a box has no shape
        appearance = self.region_query.compute_similarity(photos)
        total = weights.appearance_weight * appearance
        if self.region is not None and weights.colour_weight:
            total += weights.colour_weight * compute_colour_similarity(self.region, photos.regions)
        if self.region is not None and weights.shape_weight:
            total += weights.shape_weight * compute_shape_similarity(self.region, photos.regions)
        best, rows = photos.find_best_rows(total)
        best = best + weights.appearance_weight * self.region_query.compute_context_score(
            photos, appearance
        ).astype(np.float64)
        scores = expit(
            best / (weights.appearance_weight + weights.colour_weight + weights.shape_weight) / 2
        )
        return BatchScores(scores, lambda index: [(int(rows[index]), "")], {"example": scores})
