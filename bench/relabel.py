"""The latency and throughput of relabelling after a rule is edited in SQL."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

import regio
from bench.harness import BenchmarkConfig, Measurement, measure_seconds

INDEXED_PHOTO_COUNT = 200  # for measuring the indexing rate
SEARCH_INTERVAL_SECONDS = 0.1

# Rules between the most frequent class and each of the next 20 affect most photos.
_INSERT_RULES_SQL = """
INSERT INTO regio.consistency_rules (collection, class_a, class_b, consistency)
SELECT %(name)s, first_value(label) OVER (ORDER BY photos DESC, label), label, 0 FROM (
    SELECT label, count(DISTINCT image_id) AS photos FROM regio.annotations
    WHERE collection = %(name)s AND label IS NOT NULL GROUP BY label
) counted ORDER BY photos DESC, label OFFSET 1 LIMIT 20
RETURNING class_a, class_b
"""
_COUNT_RELABELLED_SQL = """
SELECT count(*) FROM regio_store.labels JOIN regio_store.revisions USING (collection_id, revision)
JOIN regio_store.collections c ON c.id = collection_id WHERE c.name = %(name)s
"""


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    with regio.open(config.cache_directory / "data") as client:
        photos = config.index_coco(client)
        files = sorted((config.photo_directory / "wang" / "images").iterdir())
        temporary = client.collection("relabel", create=True)
        temporary.index(*files[-10:])
        indexing_seconds = (
            measure_seconds(lambda: temporary.index(*files[:INDEXED_PHOTO_COUNT]))
            / INDEXED_PHOTO_COUNT
        )
        client.delete_collection(temporary.name)
        yield Measurement("indexing", 1000 * indexing_seconds, "ms a photo")
        yield from _measure_relabelling(client, photos, indexing_seconds)


def _measure_relabelling(
    client: regio.Client, photos: regio.Collection, indexing_seconds: float
) -> Iterator[Measurement]:
    parameters = {"name": photos.name}
    photos.search("dog")
    with psycopg.connect(client.database_url("owner")) as connection, ThreadPoolExecutor(1) as pool:
        pairs = connection.execute(_INSERT_RULES_SQL, parameters).fetchall()
        connection.commit()
        start, connection.autocommit = time.perf_counter(), True

        def count_relabelled() -> int:
            return int(connection.execute(_COUNT_RELABELLED_SQL, parameters).fetchall()[0][0])

        def time_relabelling() -> tuple[float, float]:
            while not count_relabelled():
                time.sleep(0.02)
            first_seconds = time.perf_counter() - start
            photos.wait()
            return first_seconds, time.perf_counter() - start

        future, search_times = pool.submit(time_relabelling), []
        while not future.done():
            search_times.append(measure_seconds(partial(photos.search, "dog")))
            time.sleep(SEARCH_INTERVAL_SECONDS)
        (first_seconds, total_seconds), count = future.result(), count_relabelled()
    photos.rules.edit(remove=pairs)
    yield Measurement("photos relabelled", count)
    yield Measurement(
        "from the edit's commit to the first new labels'",
        1000 * first_seconds,
        "ms",
        max_value=1000,
    )
    yield Measurement("relabelling", 1000 * total_seconds / count, "ms a photo")
    yield Measurement(
        "indexing / relabelling", indexing_seconds * count / total_seconds, "x", min_value=25
    )
    yield Measurement(
        f"slowest of {len(search_times)} searches meanwhile", 1000 * max(search_times), "ms"
    )
