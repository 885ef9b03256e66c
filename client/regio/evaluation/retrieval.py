"""Retrieval quality on photos sorted into categories, as in the thesis's chapter 5."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regio.collection import Collection
from regio.ingest import ProgressCallback
from regio.results import unfolded

RECALL_LEVELS = tuple(level / 10 for level in range(11))
MIN_SEARCH_DEPTH = 200


@dataclass(frozen=True)
class RetrievalMetrics:
    precision: dict[int, float]  # at each k
    mean_average_precision: float
    curve: list[float]  # interpolated precision at each of RECALL_LEVELS


def compute_retrieval_metrics(
    relevance: Sequence[bool], relevant_count: int, ks: Sequence[int]
) -> RetrievalMetrics:
    """Score one ranking: `relevance` has a flag per hit, and `ks` are the precision cut-offs.

    Each of the `relevant_count` photos that is not in the ranking counts as precision 0.
    """
    is_relevant = np.array(relevance, bool)
    cumulative = np.cumsum(is_relevant)
    # Equations 5.2 and 5.1 of the thesis.
    precision, recall = cumulative / np.arange(1, len(is_relevant) + 1), cumulative / relevant_count
    return RetrievalMetrics(
        {k: float(is_relevant[:k].sum() / k) for k in ks},
        float(precision[is_relevant].sum() / relevant_count),
        [float(precision[recall >= level - 1e-9].max(initial=0)) for level in RECALL_LEVELS],
    )


def evaluate_retrieval(
    photos: Collection,
    categories: Mapping[int, str],
    query_ids: Sequence[int],
    method: str,
    ks: Sequence[int],
    progress: ProgressCallback,
) -> RetrievalMetrics:
    """Average the metrics of a query by example for each of `query_ids`.

    `categories` is by photo id; the other photos in a query's category are relevant to it.
    """
    sizes, per_query = Counter(categories.values()), []
    for done, query_id in enumerate(query_ids):
        progress(f"Searching ({method})", done, len(query_ids))
        relevant_count = sizes[categories[query_id]] - 1
        hits = photos.search(
            like=query_id, method=method, limit=max(MIN_SEARCH_DEPTH, relevant_count, *ks) + 1
        )
        relevance = [
            categories.get(hit.id) == categories[query_id]
            for hit in unfolded(hits)
            if hit.id != query_id
        ]
        per_query.append(compute_retrieval_metrics(relevance, relevant_count, ks))
    return RetrievalMetrics(
        {k: float(np.mean([metrics.precision[k] for metrics in per_query])) for k in ks},
        float(np.mean([metrics.mean_average_precision for metrics in per_query])),
        np.mean([metrics.curve for metrics in per_query], axis=0).tolist(),
    )
