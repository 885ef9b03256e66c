"""Measure a collection's search and localisation quality against ground-truth boxes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from statistics import mean

from regio.collection import Collection
from regio.evaluation.ground_truth import GroundTruthBox, GroundTruthBoxes
from regio.evaluation.retrieval import MIN_SEARCH_DEPTH, compute_retrieval_metrics
from regio.ingest import ProgressCallback
from regio.results import MATCH_THRESHOLD, Box, Hit, Object, unfolded

MATCH_IOU_THRESHOLD = 0.5  # the minimum intersection over union of two matching boxes
SMALL_OBJECT_AREA = 0.02  # as a fraction of the photo
LOCALISATION_HIT_COUNT = 20  # the number of top hits whose boxes are checked
MAX_SEARCH_DEPTH = 10_000


@dataclass(frozen=True)
class DetectionMetrics:
    """Each metric is from 0 to 1, or None if there is no data to compute it from."""

    search: float | None  # average precision
    small: float | None  # average precision, excluding photos in which the object is large
    shown: float | None  # the fraction of relevant hits whose box matches a ground-truth box
    listed: float | None  # F1 of the objects that annotations list
    presence: float | None  # F1 of the matches


def evaluate_detection(
    photos: Collection, ground_truth: GroundTruthBoxes, progress: ProgressCallback
) -> dict[str, DetectionMetrics]:
    """Return the metrics of each category in `ground_truth`, by name."""
    objects, metrics = _group_objects_by_name(photos, ground_truth), {}
    for done, (name, true_boxes) in enumerate(ground_truth.boxes.items()):
        progress("Searching", done, len(ground_truth.boxes))
        hits = photos.search(
            name, limit=min(max(MIN_SEARCH_DEPTH, 2 * len(true_boxes)), MAX_SEARCH_DEPTH)
        )
        if hits and hits[-1].score >= MATCH_THRESHOLD:
            hits = photos.search(name, limit=MAX_SEARCH_DEPTH, min_score=MATCH_THRESHOLD)
        covered_hits = [hit for hit in unfolded(hits) if hit.id in ground_truth.image_ids]
        metrics[name] = compute_category_metrics(
            covered_hits, objects.get(name.lower()), true_boxes
        )
    return metrics


def compute_category_metrics(
    hits: Sequence[Hit],
    objects: Mapping[int, Sequence[Object]] | None,
    true_boxes: Mapping[int, Sequence[GroundTruthBox]],
) -> DetectionMetrics:
    """`objects` and `true_boxes` are by photo id. `objects` is None if no class matches."""
    ranking = [hit.id for hit in hits]
    large_ids = select_large_object_images(true_boxes)
    matches = {hit.id for hit in hits if hit.score >= MATCH_THRESHOLD}
    return DetectionMetrics(
        search=_compute_average_precision(ranking, set(true_boxes)),
        small=_compute_average_precision(
            [image_id for image_id in ranking if image_id not in large_ids],
            set(true_boxes) - large_ids,
        ),
        shown=_compute_optional_mean(
            _is_localised(hit, true_boxes[hit.id])
            for hit in hits[:LOCALISATION_HIT_COUNT]
            if hit.id in true_boxes
        ),
        listed=None if objects is None else _compute_detection_f1(objects, true_boxes),
        presence=2 * len(matches & true_boxes.keys()) / (len(matches) + len(true_boxes)),
    )


def select_large_object_images(true_boxes: Mapping[int, Sequence[GroundTruthBox]]) -> set[int]:
    """Return the ids of the photos that have a box of at least SMALL_OBJECT_AREA."""
    return {
        image_id
        for image_id, boxes in true_boxes.items()
        if any(_compute_area(true_box.box) >= SMALL_OBJECT_AREA for true_box in boxes)
    }


def average_metrics(metrics: Sequence[DetectionMetrics]) -> DetectionMetrics:
    return DetectionMetrics(
        *(
            _compute_optional_mean(getattr(category, field.name) for category in metrics)
            for field in fields(DetectionMetrics)
        )
    )


def _group_objects_by_name(
    photos: Collection, ground_truth: GroundTruthBoxes
) -> dict[str, dict[int, list[Object]]]:
    """Group objects by the names and synonyms of their class and its ancestors, then photo id."""
    classes = list(photos.classes)
    by_name = {word.lower(): class_ for class_ in classes for word in class_.synonyms}
    by_name |= {class_.name.lower(): class_ for class_ in classes}

    def expand_class_name(name: str | None) -> set[str]:
        if not name or not (named_class := by_name.get(name.lower())):
            return {name.lower()} if name else set()
        return {
            word.lower() for word in (named_class.name, *named_class.synonyms)
        } | expand_class_name(named_class.parent)

    groups: dict[str, dict[int, list[Object]]] = {
        word: defaultdict(list) for class_ in classes for word in expand_class_name(class_.name)
    }
    for annotation in photos.annotations(masks=False):
        for detected in annotation.objects if annotation.image.id in ground_truth.image_ids else ():
            for word in expand_class_name(detected.label):
                groups[word][annotation.image.id].append(detected)
    return groups


def _compute_detection_f1(
    objects: Mapping[int, Sequence[Object]], true_boxes: Mapping[int, Sequence[GroundTruthBox]]
) -> float | None:
    """Match objects to boxes greedily, best score first. Ignore unmatched ones inside a crowd."""
    true_positives = false_positives = 0
    for image_id, detections in objects.items():
        unmatched = [truth.box for truth in true_boxes.get(image_id, ()) if not truth.is_crowd]
        crowds = [truth.box for truth in true_boxes.get(image_id, ()) if truth.is_crowd]
        for detected in sorted(detections, key=lambda detection: -detection.score):
            ious = [_compute_iou(detected.box, box) for box in unmatched]
            if max(ious, default=0) >= MATCH_IOU_THRESHOLD:
                del unmatched[ious.index(max(ious))]
                true_positives += 1
            elif not any(_is_mostly_inside(detected.box, crowd) for crowd in crowds):
                false_positives += 1
    expected = sum(not truth.is_crowd for boxes in true_boxes.values() for truth in boxes)
    return 2 * true_positives / (true_positives + false_positives + expected) if expected else None


def _is_localised(hit: Hit, true_boxes: Sequence[GroundTruthBox]) -> bool:
    return any(
        _is_mostly_inside(region.box, true_box.box)
        if true_box.is_crowd
        else _compute_iou(region.box, true_box.box) >= MATCH_IOU_THRESHOLD
        for region in hit.regions[:1]
        for true_box in true_boxes
    )


def _compute_average_precision(ranking: Sequence[int], relevant_ids: set[int]) -> float | None:
    if not relevant_ids:
        return None
    return compute_retrieval_metrics(
        [image_id in relevant_ids for image_id in ranking], len(relevant_ids), ()
    ).mean_average_precision


def _compute_optional_mean(values: Iterable[float | None]) -> float | None:
    present = [float(value) for value in values if value is not None]
    return mean(present) if present else None


def _is_mostly_inside(box: Box, container: Box) -> bool:
    return _compute_intersection_area(box, container) >= MATCH_IOU_THRESHOLD * _compute_area(box)


def _compute_iou(a: Box, b: Box) -> float:
    return _compute_intersection_area(a, b) / (
        _compute_area(a) + _compute_area(b) - _compute_intersection_area(a, b) or 1
    )


def _compute_intersection_area(a: Box, b: Box) -> float:
    return _compute_area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def _compute_area(box: Box) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)
