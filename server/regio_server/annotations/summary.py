"""Counts of the photos that match each class and each pair of classes, for a chart."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from regio_indexer.describe.geometry import COORDINATE_SCALE, REGION_DTYPE
from regio_indexer.label.reduction import LABELS_DTYPE
from regio_server.context.request_context import RequestContext
from regio_sql.session import Session

SAMPLE_SIZE = 1000  # photos sampled to estimate class areas
MAX_PAIRS, MAX_PAIRED_CLASSES = 500, 40  # pairs are counted only among the most frequent classes


@dataclass(frozen=True)
class CollectionSummary:
    image_count: int
    frequencies: list[tuple[str, int, float]]  # label, photo count, fraction of the total area
    pairs: list[tuple[tuple[str, str], int]]


def summarise_collection(context: RequestContext, collection_name: str) -> CollectionSummary:
    with context.open_read_transaction(collection_name) as (session, collection):
        image_count, counts = (
            session.fetch_value("count_images"),
            session.fetch_rows("count_matches_by_class"),
        )
        pair_counts = session.fetch_rows(
            "count_matches_by_pair",
            class_ids=[class_id for class_id, _ in counts[:MAX_PAIRED_CLASSES]],
        )
        areas = _estimate_class_areas(session)
    names, subtree_ids = collection.vocabulary.name_by_id, collection.vocabulary.collect_subtree_ids
    frequencies = [
        (
            names[class_id],
            count,
            sum(areas[descendant] for descendant in subtree_ids(names[class_id])),
        )
        for class_id, count in counts
    ]
    pairs = [
        ((min(names[a], names[b]), max(names[a], names[b])), count)
        for a, b, count in pair_counts
        if a not in subtree_ids(names[b]) and b not in subtree_ids(names[a])
    ]
    return CollectionSummary(image_count, frequencies, pairs[:MAX_PAIRS])


def _estimate_class_areas(session: Session) -> dict[int, float]:
    rows, areas = (
        session.fetch_rows("select_sample_labels", count=SAMPLE_SIZE),
        defaultdict[int, float](float),
    )
    for row in rows:
        regions = np.frombuffer(row.regions, REGION_DTYPE)
        labels = np.frombuffer(row.records, LABELS_DTYPE, len(regions))[regions["counted"]]
        columns = labels["class_id"], labels["kept"], regions["area"][regions["counted"]]
        for class_ids, kept_count, area in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            for class_id in class_ids[:kept_count]:
                areas[class_id] += area / kept_count / COORDINATE_SCALE / len(rows)
    return areas
