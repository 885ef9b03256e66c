"""Bulk ingestion: the cost of a second run, memory, throughput by route, and crash recovery."""

from collections.abc import Iterator
from dataclasses import replace

from bench import kills
from bench.crops import CropGenerator
from bench.harness import BenchmarkConfig, Measurement
from bench.ingest import long_run, throughput

DEFAULT_PHOTO_COUNT = 10_000


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    size, crops = (
        config.size or DEFAULT_PHOTO_COUNT,
        CropGenerator(config.photo_directory / "wang" / "images"),
    )
    yield from long_run.measure_long_run(config.temp_directory / "long", crops, size)
    yield from throughput.measure_throughput(config.temp_directory / "throughput", crops, size)
    yield from kills.run_benchmark(replace(config, size=None))
