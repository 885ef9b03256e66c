"""Classic indexing, from file to committed row on all cores."""

from collections.abc import Iterator

import regio
from bench.harness import BenchmarkConfig, Measurement, measure_seconds


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    wang_directory = config.photo_directory / "wang"
    files = list((wang_directory / "images").iterdir())
    with regio.open(config.temp_directory / "data") as client:
        photos = client.collection(create=True, profile="classic")
        photos.train(wang_directory / "train")
        seconds = measure_seconds(lambda: photos.index(wang_directory / "images"))
        assert photos.status().images == len(files)
    yield Measurement("indexing", 1000 * seconds / len(files), "ms a photo")
