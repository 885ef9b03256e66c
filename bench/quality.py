"""Search quality on the COCO photos, against one embedding per photo from the same model."""

import csv
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from pathlib import Path
from statistics import mean

import numpy as np
from PIL import Image

import regio
from bench.harness import BenchmarkConfig, Measurement
from regio.evaluation import detection
from regio.evaluation.ground_truth import GroundTruthBox, GroundTruthBoxes
from regio.evaluation.retrieval import compute_retrieval_metrics
from regio.results import Box
from regio_indexer.arrays import Floats
from regio_indexer.siglip.model import Siglip

SEARCH_DEPTH = 200  # hits
MIN_CENTRE_DISTANCE = 0.1  # of the photo, between two boxes' centres
MIN_RELEVANT_COUNT = 4  # a spatial query with fewer relevant photos is skipped
RELATIONS = {"left of": (0, 1), "above": (1, 1), "below": (1, -1)}  # an axis, and a direction

BoxesByImage = Mapping[int, Sequence[GroundTruthBox]]  # of one class, by image id
Ranker = Callable[[str], list[int]]


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    with regio.open(config.cache_directory / "data") as client:
        photos = config.index_coco(client)
        files = list_image_paths(photos)
        truth = read_ground_truth(config, files)
        yield from measure_regio_quality(photos, truth)
    baseline = _build_baseline_ranker(files)
    yield from _measure_name_queries("one vector", truth, baseline)
    yield from _measure_spatial_queries(
        "one vector", truth, lambda where: baseline(where.replace('"', ""))
    )


def measure_regio_quality(
    photos: regio.Collection, ground_truth: GroundTruthBoxes
) -> Iterator[Measurement]:
    scores = detection.evaluate_detection(photos, ground_truth, lambda *_: None)
    metrics = detection.average_metrics(list(scores.values()))
    yield Measurement("a thing by its name, mAP: Regio", metrics.search or 0)
    yield Measurement("a small thing, mAP: Regio", metrics.small or 0)
    yield Measurement("right hits whose box is on the thing: Regio", metrics.shown or 0)
    yield Measurement("F1 of the matches for a name: Regio", metrics.presence or 0)
    yield from _measure_spatial_queries(
        "Regio",
        ground_truth,
        lambda where: [hit.id for hit in photos.search(where=where, limit=SEARCH_DEPTH)],
    )


def list_image_paths(photos: regio.Collection) -> dict[int, Path]:
    return {image.id: Path(image.path or "") for image in photos.images()}


def read_ground_truth(config: BenchmarkConfig, files: Mapping[int, Path]) -> GroundTruthBoxes:
    """Read objects.csv, whose columns are file, label, and x0, y0, x1, y1 in normalised units."""
    ids = {file.name: image_id for image_id, file in files.items()}
    boxes: dict[str, dict[int, list[GroundTruthBox]]] = defaultdict(dict)
    with (config.photo_directory / "coco" / "objects.csv").open(
        newline="", encoding="utf-8"
    ) as file:
        for row in csv.DictReader(file):
            box = float(row["x0"]), float(row["y0"]), float(row["x1"]), float(row["y1"])
            boxes[row["label"]].setdefault(ids[row["file"]], []).append(GroundTruthBox(box))
    return GroundTruthBoxes(set(files), dict(sorted(boxes.items())))


def _build_baseline_ranker(files: Mapping[int, Path]) -> Ranker:
    """Return the one-embedding ranker. It ranks every photo; Regio is scored on its top hits."""
    model, ids = Siglip(None, "cpu"), np.array(list(files))

    def embed_photo(file: Path) -> Floats:
        return model.embed_image(np.asarray(Image.open(file).convert("RGB")))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        vectors = np.array(list(pool.map(embed_photo, files.values())))

    def rank_images(text: str) -> list[int]:
        return list(
            ids[np.argsort(-vectors @ model.text_encoder.embed_text(f"a photo of a {text}."))]
        )

    return rank_images


def _measure_name_queries(
    system_name: str, ground_truth: GroundTruthBoxes, ranker: Ranker
) -> Iterator[Measurement]:
    precisions, small_precisions = [], []
    for name, boxes in ground_truth.boxes.items():
        ranking, large_ids = ranker(name), detection.select_large_object_images(boxes)
        precisions.append(_compute_average_precision(ranking, boxes.keys(), set()))
        if boxes.keys() - large_ids:
            small_precisions.append(
                _compute_average_precision(ranking, boxes.keys() - large_ids, large_ids)
            )
    yield Measurement(f"a thing by its name, mAP: {system_name}", mean(precisions))
    yield Measurement(f"a small thing, mAP: {system_name}", mean(small_precisions))


def _measure_spatial_queries(
    system_name: str, ground_truth: GroundTruthBoxes, ranker: Ranker
) -> Iterator[Measurement]:
    """Measure spatial queries' mAP, ignoring photos that have both classes in no clear order."""
    precisions = []
    for (a, first), (b, second) in combinations(ground_truth.boxes.items(), 2):
        for relation, (axis, direction) in RELATIONS.items():
            relevant_ids = _select_ordered_images(first, second, axis, direction)
            if len(relevant_ids) >= MIN_RELEVANT_COUNT:
                ordered_ids = relevant_ids | _select_ordered_images(second, first, axis, direction)
                ignored_ids = (first.keys() & second.keys()) - ordered_ids
                ranking = ranker(f'"{a}" {relation} "{b}"')
                precisions.append(_compute_average_precision(ranking, relevant_ids, ignored_ids))
    yield Measurement(f"{len(precisions)} arrangements, mAP: {system_name}", mean(precisions))


def _select_ordered_images(
    first: BoxesByImage, second: BoxesByImage, axis: int, direction: int
) -> set[int]:
    """Return the photos in which every box of `first` clearly precedes every box of `second`."""

    def project_centre(box: Box) -> float:
        return direction * (box[axis] + box[axis + 2]) / 2

    return {
        photo
        for photo in first.keys() & second.keys()
        if max(project_centre(truth.box) for truth in first[photo]) + MIN_CENTRE_DISTANCE
        < min(project_centre(truth.box) for truth in second[photo])
    }


def _compute_average_precision(
    ranking: Sequence[int], relevant_ids: Set[int], ignored_ids: Set[int]
) -> float:
    relevance = [photo in relevant_ids for photo in ranking if photo not in ignored_ids]
    return compute_retrieval_metrics(relevance, len(relevant_ids), ()).mean_average_precision
