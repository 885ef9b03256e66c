"""Shared code. Each benchmark is a module with `run_benchmark(config) -> Iterator[Measurement]`."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import regio


@dataclass(frozen=True)
class BenchmarkConfig:
    photo_directory: Path
    temp_directory: Path  # empty, and deleted afterwards
    cache_directory: Path  # for what is slow to build and is not itself timed
    size: int | None
    baseline_python: Path | None = None  # the Python of another installation of Regio

    def index_coco(self, client: regio.Client) -> regio.Collection:
        """Index the COCO photos with the default profile, and return their collection."""
        photos = client.collection("coco", create=True)
        photos.index(self.photo_directory / "coco" / "images")
        photos.look_closer()
        return photos


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    unit: str = ""
    min_value: float | None = None
    max_value: float | None = None

    @property
    def meets_target(self) -> bool:
        too_low = self.min_value is not None and not self.value >= self.min_value
        return not (too_low or (self.max_value is not None and not self.value <= self.max_value))

    def __str__(self) -> str:
        digits = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        line = f"{self.name} {digits} {self.unit}".rstrip()
        for bound, target in (("at least", self.min_value), ("at most", self.max_value)):
            if target is not None:
                line += f"  (target: {bound} {target:g})  {'met' if self.meets_target else 'SHORT'}"
        return line


def measure_seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_interleaved(*workloads: Sequence[Callable[[], object]]) -> list[list[float]]:
    """Return each workload's call durations in ms. Interleaving spreads drift evenly over them."""
    rounds = [
        [1000 * measure_seconds(function) for function in functions]
        for functions in zip(*workloads, strict=True)
    ]
    return [list(column) for column in zip(*rounds, strict=True)]


def measure_median_ms(*workloads: Sequence[Callable[[], object]]) -> list[float]:
    return [statistics.median(times) for times in time_interleaved(*workloads)]
