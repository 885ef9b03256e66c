"""The first pass and detection stage on a GPU: throughput, GPU memory and search quality."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import regio
from bench import quality
from bench.crops import CropGenerator
from bench.harness import BenchmarkConfig, Measurement, measure_seconds

DEFAULT_PHOTO_COUNT = 10_000
WARMUP_PHOTO_COUNT = 200
CROP_SIZE = 448, 336  # like that of the COCO photos


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    size, images = config.size or DEFAULT_PHOTO_COUNT, config.photo_directory / "coco" / "images"
    directory = CropGenerator(images).write_crops(config.temp_directory / "crops", size, CROP_SIZE)
    with (
        _sample_gpu_memory() as used_bytes,
        regio.open(config.temp_directory / "data", device="cuda") as client,
    ):
        warmup = client.collection("warming", create=True)
        warmup.index(*sorted(images.iterdir())[:WARMUP_PHOTO_COUNT])
        warmup.look_closer()

        photos = client.collection("crops", create=True)
        first_pass_seconds = measure_seconds(partial(photos.index, directory))
        assert photos.status().images == size
        detection_seconds = measure_seconds(photos.look_closer)
        yield Measurement("first pass", size / first_pass_seconds, "photos a second")
        yield Measurement("closer look", size / detection_seconds, "photos a second")
        yield Measurement(
            "both",
            size / (first_pass_seconds + detection_seconds),
            "photos a second",
            min_value=300,
        )

        coco = config.index_coco(client)
        yield from quality.measure_regio_quality(
            coco, quality.read_ground_truth(config, quality.list_image_paths(coco))
        )
    yield Measurement(
        "memory of the card", (max(used_bytes) - used_bytes[0]) / 1e9, "GB", max_value=4
    )


@contextmanager
def _sample_gpu_memory() -> Iterator[list[int]]:
    """Yield samples of the bytes in use on GPU 0: one before the block, then one every 200 ms."""
    query = "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop-ms=200"
    with subprocess.Popen(["nvidia-smi", *query], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        used_bytes = [int(process.stdout.readline()) * 2**20]
        try:
            yield used_bytes
        finally:
            process.terminate()
        used_bytes += [int(line) * 2**20 for line in process.stdout]
