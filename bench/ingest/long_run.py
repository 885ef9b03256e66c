"""The time and memory of one long indexing run, and the time of a second over the same files.

Small photos and the classic profile make the first run fast, and so the second's target stricter.
"""

from collections.abc import Iterator
from pathlib import Path

import psutil

import regio
from bench import processes
from bench.crops import SMALL_SIZE, CropGenerator
from bench.harness import Measurement, measure_seconds
from regio.ingest import Report

MEMORY_SAMPLE_COUNT = 10  # evenly spaced


def measure_long_run(
    temp_directory: Path, crops: CropGenerator, size: int
) -> Iterator[Measurement]:
    data_directory, directory = (
        temp_directory / "data",
        crops.write_crops(temp_directory / "photos", size, SMALL_SIZE),
    )
    sample_points = {
        size * step // MEMORY_SAMPLE_COUNT for step in range(1, MEMORY_SAMPLE_COUNT + 1)
    }
    # PostgreSQL is excluded, because its cache grows to its configured size.
    memory: dict[str, list[float]] = {"client": [], "server": [], "workers": []}
    reports: list[Report] = []

    def sample_memory(step: str, done: int, _: int) -> None:
        if step == "Indexing" and done in sample_points:
            groups = (
                [psutil.Process()],
                [processes.find_server_process(data_directory)],
                processes.list_worker_processes(data_directory),
            )
            for readings, group in zip(memory.values(), groups, strict=True):
                readings.append(sum(process.memory_info().rss for process in group) / 1e6)

    with regio.open(data_directory) as client:
        photos = client.collection(create=True, profile="classic")
        first_seconds = measure_seconds(
            lambda: reports.append(photos.index(directory, progress=sample_memory))
        )
        second_seconds = measure_seconds(lambda: reports.append(photos.index(directory)))
    assert reports == [Report(added=size), Report(unchanged=size)], reports
    yield Measurement(f"first run over {size:,} photos", first_seconds, "s")
    yield Measurement("second run", second_seconds, "s")
    yield Measurement("second / first", 100 * second_seconds / first_seconds, "%", max_value=1)
    for name, readings in memory.items():
        yield Measurement(f"{name} at photo {min(sample_points):,}", readings[0], "MB")
        yield Measurement(
            f"{name}, highest from there on", max(readings) / readings[0], "x", max_value=1.1
        )
