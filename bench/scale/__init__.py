"""Search at 250,000 photos and at a tenth of that, made by mixing real analysed ones."""

import itertools
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import regio
from bench import processes
from bench.harness import (
    BenchmarkConfig,
    Measurement,
    measure_median_ms,
    measure_seconds,
    time_interleaved,
)
from bench.scale.churn import add_near_duplicates, measure_write_stall
from bench.scale.concurrent_clients import run_concurrent_clients
from bench.scale.lancedb_baseline import LanceDbBaseline
from bench.scale.loading import SyntheticLoader, open_loader
from bench.scale.queries import (
    QUERY_TYPES,
    RECALL_DEPTH,
    compute_exact_scores,
    compute_recalls,
    sample_queries,
)
from regio_indexer.siglip.model import Siglip

DEFAULT_PHOTO_COUNT = 250_000
RECALL_QUERY_COUNT = 20  # queries of each kind that are also matched exhaustively
WARMUP_QUERY_COUNT, TIMED_QUERY_COUNT = 40, 60  # queries of each kind, all different
INGESTED_PHOTO_COUNT = 100  # real photos, for measuring the ingestion rate
CLIENT_COUNT, STRESS_SECONDS, THROUGHPUT_SECONDS = 16, 40, 15
MIN_RECALL = dict.fromkeys(QUERY_TYPES, 0.92) | {"example": 0.97, "name": 0.97}
FILTERS = {"": None, ", 1% filter": {"of_100": 7}, ", 0.01% filter": {"of_10000": 7}}
MIN_LANCEDB_SPEEDUP = {5000: 1.5, 50_000: 4}  # the sizes that are compared, and their targets

_BYTES_PER_IMAGE_SQL = """
SELECT sum(pg_total_relation_size(oid)) / (SELECT count(*) FROM regio_store.images)
FROM pg_class WHERE relnamespace = 'regio_store'::regnamespace AND relkind = 'r'
    AND relname <> 'previews'
"""


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    size = config.size or DEFAULT_PHOTO_COUNT
    with open_loader(config) as loader:
        small, large = loader.load_collection(size // 10), loader.load_collection(size)
        with loader.context.app.database.open_session() as session:
            (bytes_per_image,) = session.connection.execute(_BYTES_PER_IMAGE_SQL).fetchone() or (0,)
        yield Measurement("database", float(bytes_per_image) / 1000, "KB a photo", max_value=100)
        yield from measure_latency(config, small, large)
        yield from measure_recall(loader, small, small.name)
        yield from measure_recall(loader, large, large.name, FILTERS)
        for photos, count in ((small, size // 10), (large, size)):
            if count in MIN_LANCEDB_SPEEDUP:
                yield from compare_with_lancedb(config, loader, photos, MIN_LANCEDB_SPEEDUP[count])
        yield from measure_ingestion(config, loader, large)
        yield from measure_concurrency(config, large)
        for photos, count in ((small, size // 10), (large, size)):
            stall_seconds = measure_write_stall(loader, photos, count)
            yield Measurement(
                f"{photos.name}, a third deleted: a writer waits", stall_seconds, "s", max_value=60
            )
            if photos is small:
                add_near_duplicates(loader, small, count // 3)
                yield from measure_recall(loader, small, f"{small.name}, a third replaced by twins")


def measure_latency(
    config: BenchmarkConfig, small: regio.Collection, large: regio.Collection
) -> Iterator[Measurement]:
    """Measure latency on `small` and `large`, each with its own texts to avoid cache hits.

    A box that fits a stored object is much faster than others, so both collections use the same
    boxes. They are shifted slightly, because the server caches recent ones.
    """
    server, model = (
        processes.find_server_process(config.cache_directory / "data"),
        Siglip(None, "cpu", int8=False).text_encoder,
    )
    samples, memory = {}, []
    for seed, photos in enumerate((small, large), start=1):
        samples[photos] = sample_queries(photos, WARMUP_QUERY_COUNT + TIMED_QUERY_COUNT, seed)
        samples[photos]["box"] = [
            query | {"box": tuple(edge * (1 - seed / 1000) for edge in query["box"])}
            for query in sample_queries(photos, WARMUP_QUERY_COUNT + TIMED_QUERY_COUNT)["box"]
        ]
        for query in (
            query for queries in samples[photos].values() for query in queries[:WARMUP_QUERY_COUNT]
        ):
            photos.search(**query)
        memory.append(server.memory_info().rss / 2**20)
    for kind in QUERY_TYPES:
        workloads: list[list[Callable[[], object]]] = [
            [
                partial(photos.search, **query)
                for query in samples[photos][kind][WARMUP_QUERY_COUNT:]
            ]
            for photos in (small, large)
        ]
        if kind == "phrase":
            workloads.append(
                [
                    partial(model.embed_text, query["text"])
                    for query in samples[large][kind][WARMUP_QUERY_COUNT:]
                ]
            )
        times = time_interleaved(*workloads)
        small_ms, large_ms, *encoder_ms = np.median(times, axis=1)
        yield Measurement(f"{kind}: {small.name}, median", small_ms, "ms")
        yield Measurement(f"{kind}: {large.name}, median", large_ms, "ms")
        yield Measurement(f"{kind}: large / small", large_ms / small_ms, max_value=2)
        yield Measurement(
            f"{kind}: large, p99 / median", np.percentile(times[1], 99) / large_ms, max_value=3
        )
        if encoder_ms:
            yield Measurement("one float32 pass of the text model", encoder_ms[0], "ms")
            yield Measurement("a new phrase / that pass", large_ms / encoder_ms[0], max_value=3)
    yield Measurement("server's memory after the small one's searches", memory[0], "MiB")
    yield Measurement("server's memory, large / small", memory[1] / memory[0], max_value=1.1)


def compare_with_lancedb(
    config: BenchmarkConfig, loader: SyntheticLoader, photos: regio.Collection, min_speedup: float
) -> Iterator[Measurement]:
    """Compare latency with LanceDB on the example queries that `measure_recall` uses."""
    example_ids = [query["like"] for query in sample_queries(photos, RECALL_QUERY_COUNT)["example"]]
    regio_runs = [
        partial(photos.search, like=image_id, limit=RECALL_DEPTH) for image_id in example_ids
    ]
    baseline = LanceDbBaseline(
        loader.context, photos.name, config.temp_directory / photos.name, example_ids
    )
    setting, recall, lancedb_runs = baseline.tune_parameters(MIN_RECALL["example"])
    regio_ms, lancedb_ms = measure_median_ms(regio_runs * 5, lancedb_runs * 5)
    yield Measurement(
        f"{photos.name}: LanceDB ({setting}), recall", recall, min_value=MIN_RECALL["example"]
    )
    yield Measurement(f"{photos.name}: LanceDB", lancedb_ms, "ms")
    yield Measurement(f"{photos.name}: Regio beside it", regio_ms, "ms")
    yield Measurement(
        f"{photos.name}: LanceDB / Regio", lancedb_ms / regio_ms, min_value=min_speedup
    )


def measure_recall(
    loader: SyntheticLoader,
    photos: regio.Collection,
    title: str,
    filters: Mapping[str, Mapping[str, int] | None] | None = None,
) -> Iterator[Measurement]:
    queries = sample_queries(photos, RECALL_QUERY_COUNT)
    exact_scores = compute_exact_scores(loader.context, photos.name, queries)
    for name, metadata in (filters or {"": None}).items():
        for kind, recall in compute_recalls(photos, queries, exact_scores, metadata):
            yield Measurement(f"{kind}: {title}{name}, recall", recall, min_value=MIN_RECALL[kind])


def measure_ingestion(
    config: BenchmarkConfig, loader: SyntheticLoader, large: regio.Collection
) -> Iterator[Measurement]:
    directory, files = (
        config.temp_directory / "added",
        sorted((config.photo_directory / "wang" / "images").iterdir()),
    )
    directory.mkdir()
    for file in files[:: len(files) // INGESTED_PHOTO_COUNT][:INGESTED_PHOTO_COUNT]:
        shutil.copy(file, directory)
    empty = loader.client.collection("empty", create=True)
    loader.client.collection("warm", create=True).index(*files[1:40:2])
    rates = [
        INGESTED_PHOTO_COUNT / measure_seconds(partial(photos.index, directory))
        for photos in (empty, large)
    ]
    large.remove(*(image.id for image in large.images(folder=directory)))
    for name in ("empty", "warm"):
        loader.client.delete_collection(name)
    yield Measurement("adding to an empty collection", rates[0], "photos/s")
    yield Measurement("adding, large / empty", rates[1] / rates[0], min_value=0.8)


def measure_concurrency(config: BenchmarkConfig, photos: regio.Collection) -> Iterator[Measurement]:
    seeds = itertools.count(3)

    def run_clients(client_count: int, duration_seconds: float) -> tuple[float, int]:
        """Run the clients on new queries, because repeated ones are faster."""
        rounds = zip(*sample_queries(photos, TIMED_QUERY_COUNT, next(seeds)).values(), strict=True)
        queries = [query for query_set in rounds for query in query_set]
        return run_concurrent_clients(
            config.cache_directory / "data", photos.name, queries, client_count, duration_seconds
        )

    (single_rate, _), (concurrent_rate, _) = (
        run_clients(1, THROUGHPUT_SECONDS),
        run_clients(CLIENT_COUNT, THROUGHPUT_SECONDS),
    )
    yield Measurement("one client", single_rate, "searches/s")
    yield Measurement(f"{CLIENT_COUNT} clients / one", concurrent_rate / single_rate, min_value=1.5)

    directory = config.photo_directory / "wang" / "images"
    a, b = "elephant", "boat"
    with ThreadPoolExecutor(2) as pool:
        search_future = pool.submit(run_clients, CLIENT_COUNT, STRESS_SECONDS)
        index_future = pool.submit(photos.index, directory)
        while not search_future.done():
            photos.rules.set(a, b, 0)
            photos.rules.remove(a, b)
            time.sleep(1)
        error_count = search_future.result()[1] + len(index_future.result().failed)
    photos.remove(*(image.id for image in photos.images(folder=directory)))
    yield Measurement(
        f"errors, {CLIENT_COUNT} clients during ingestion and rule edits", error_count, max_value=0
    )
