"""Concurrent clients, one process each."""

import itertools
import multiprocessing
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Barrier
from pathlib import Path

import regio

WARMUP_SECONDS = 8  # not counted, while the server opens its connections


def run_concurrent_clients(
    data_directory: Path,
    collection_name: str,
    queries: Sequence[dict[str, object]],
    client_count: int,
    duration_seconds: float,
) -> tuple[float, int]:
    """Return the completed searches per second and the total error count."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(
        client_count, spawn, _wait_at_barrier, (spawn.Barrier(client_count),)
    ) as pool:
        offsets = (index * len(queries) // client_count for index in range(client_count))
        rotations = ([*queries[offset:], *queries[:offset]] for offset in offsets)
        futures = [
            pool.submit(_run_searches, data_directory, collection_name, rotation, duration_seconds)
            for rotation in rotations
        ]
        counts = [future.result() for future in futures]
    return sum(completed for completed, _ in counts) / duration_seconds, sum(
        errors for _, errors in counts
    )


def _wait_at_barrier(barrier: Barrier) -> None:
    barrier.wait()


def _run_searches(
    data_directory: Path,
    collection_name: str,
    queries: Sequence[dict[str, object]],
    duration_seconds: float,
) -> tuple[int, int]:
    completed = errors = 0
    with regio.open(data_directory) as client:
        photos = client.collection(collection_name)
        start = time.time() + WARMUP_SECONDS
        for query in itertools.cycle(queries):
            if time.time() > start + duration_seconds:
                break
            try:
                photos.search(**query)  # type: ignore[arg-type]
                completed += start < time.time() <= start + duration_seconds
            except regio.RegioError:
                errors += 1
    return completed, errors
