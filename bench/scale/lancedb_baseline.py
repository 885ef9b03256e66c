"""The baseline: LanceDB's multivector search, in process, over the same region vectors."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import lancedb
import numpy as np
import pyarrow as pa
from lancedb.index import IvfRq, IvfSq

from bench.harness import measure_seconds
from bench.scale.queries import RECALL_DEPTH, TIE_TOLERANCE, iterate_batches
from regio_indexer.arrays import Floats, Integers
from regio_indexer.store.read import read_batch
from regio_server.context.request_context import RequestContext

INDEX_TYPES = {"rq": IvfRq, "sq": IvfSq}
VECTORS_PER_PARTITION = 2400  # near the square root of the vector count, as is usual for IVF
PROBE_COUNTS = (2, 4, 8, 12, 16, 24, 32, 48)
REFINE_FACTORS = (2, 3, 5, 7, 10)


class LanceDbBaseline:
    """As in Regio, the example's 12 partition regions are matched to a photo's on all levels."""

    def __init__(
        self,
        context: RequestContext,
        collection_name: str,
        directory: Path,
        example_ids: Sequence[int],
    ) -> None:
        self._context, self._collection_name, self._vector_count = context, collection_name, 0
        with context.open_read_transaction(collection_name) as (session, collection):
            self._decode_vectors = partial(
                collection.profile.metric.to_unit_vectors, statistics=collection.statistics
            )
            examples = [read_batch(session, [image_id]) for image_id in example_ids]
        self._queries = [
            self._decode_vectors(batch.descriptors[batch.regions["counted"]])
            for batch in examples
            if batch
        ]
        self._database = lancedb.connect(directory)
        self._ids, self._exact_scores = self._compute_exact_scores()

    def tune_parameters(self, min_recall: float) -> tuple[str, float, list[Callable[[], object]]]:
        """Return the fastest setting that reaches `min_recall`, or else the closest one.

        The result is its description, its recall, and one search function per query.
        """
        trials, best_seconds = [], float("inf")
        for index_type in INDEX_TYPES:
            table = self._create_table(index_type)
            for probes in PROBE_COUNTS:
                for refine in REFINE_FACTORS:
                    runs = [
                        partial(_search_table, table, query, probes, refine)
                        for query in self._queries
                    ]
                    runs[0]()
                    seconds = min(measure_seconds(runs[0]), measure_seconds(runs[0]))
                    if seconds > best_seconds:  # a higher refine factor would be slower still
                        break
                    recall = self._compute_recall([run() for run in runs])
                    setting = f"IVF_{index_type.upper()}, nprobes {probes}, refine {refine}"
                    print(f"{setting}: {recall:.3f} in {1000 * seconds:.0f} ms", file=sys.stderr)
                    trials.append((-min(recall, min_recall), seconds, setting, recall, runs))
                    best_seconds = seconds if recall >= min_recall else best_seconds
        _, _, setting, recall, runs = min(trials, key=lambda trial: trial[:2])
        return setting, recall, list(runs)

    def _create_table(self, index_type: str) -> "lancedb.table.Table":
        regions = pa.list_(pa.list_(pa.float32(), self._queries[0].shape[1]))
        schema = pa.schema([("id", pa.int64()), ("regions", regions)])
        table = self._database.create_table(
            index_type, self._iterate_record_batches(schema), schema=schema
        )
        partitions = max(self._vector_count // VECTORS_PER_PARTITION, 1)
        config = INDEX_TYPES[index_type](distance_type="cosine", num_partitions=partitions)
        table.create_index("regions", config=config)
        return table

    def _iterate_record_batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for ids, starts, vectors in self._iterate_vector_batches():
            rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            regions = pa.ListArray.from_arrays(starts.astype(np.int32), rows)
            yield pa.record_batch([pa.array(ids), regions], schema=schema)

    def _iterate_vector_batches(self) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Yield each batch's image ids, each photo's row offset, and the vectors."""
        for photos in iterate_batches(self._context, self._collection_name):
            yield photos.ids, photos.row_offsets, self._decode_vectors(photos.descriptors)

    def _compute_exact_scores(self) -> tuple[Integers, Floats]:
        """Return image ids and exact LanceDB scores: the sum of each query vector's best cosine."""
        stacked = np.vstack(self._queries)
        starts = np.cumsum([0, *map(len, self._queries)])[:-1]
        ids, scores = [], []
        for batch_ids, row_offsets, vectors in self._iterate_vector_batches():
            best = np.maximum.reduceat(stacked @ vectors.T, row_offsets[:-1], axis=1)
            scores.append(np.add.reduceat(best, starts, axis=0))
            ids.append(batch_ids)
            self._vector_count += len(vectors)
        return np.concatenate(ids), np.hstack(scores)

    def _compute_recall(self, result_ids: Sequence[list[int]]) -> float:
        recalls = []
        for ids, scores in zip(result_ids, self._exact_scores, strict=True):
            threshold = np.sort(scores)[-RECALL_DEPTH] * (1 - TIE_TOLERANCE)
            recalls.append(
                (scores[np.searchsorted(self._ids, ids)] >= threshold).sum() / RECALL_DEPTH
            )
        return float(np.mean(recalls))


def _search_table(
    table: "lancedb.table.Table", query: Floats, probe_count: int, refine_factor: int
) -> list[int]:
    search = table.search(query, vector_column_name="regions").distance_type("cosine")
    limited_search = (
        search.nprobes(probe_count)
        .refine_factor(refine_factor)
        .limit(RECALL_DEPTH)
        .select(["id", "_distance"])
    )
    return list(limited_search.to_arrow()["id"].to_pylist())
