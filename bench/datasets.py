"""Time and peak memory of export, and of training on an export, at two sizes a factor of 10 apart.

The photos are copies of a few, which are analysed once, so training finds them all stored.
"""

import json
import multiprocessing
import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import psutil

import regio
from bench import processes
from bench.harness import BenchmarkConfig, Measurement, measure_seconds

DISTINCT_PHOTO_COUNT = 5
EXPORT_SIZES = 200, 2000
TRAINING_SIZES = 1000, 10_000  # memory grows until the sample of training photos is full
CLASSES = ["person", "chair", "table", "car", "bottle", "plant", "window", "lamp"]
POLL_INTERVAL_SECONDS = 0.05


class ResourceUsage(NamedTuple):
    seconds: float
    client: int  # peak bytes
    server: int


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    data_directory, album = config.temp_directory / "data", config.temp_directory / "album"
    originals = sorted((config.photo_directory / "coco" / "images").iterdir())[
        :DISTINCT_PHOTO_COUNT
    ]
    album.mkdir()
    with regio.open(data_directory) as client:
        photos = client.collection("export", create=True, classes=CLASSES)
        coco, yolo = [], []
        for size in (DISTINCT_PHOTO_COUNT, *EXPORT_SIZES):  # the first warms up
            for index in range(photos.status().images, size):
                shutil.copy(originals[index % DISTINCT_PHOTO_COUNT], album / f"{index}.jpg")
            photos.index(album)
            photos.look_closer()
            coco.append(
                _measure_job(data_directory, "export", config.temp_directory / f"{size}.json")
            )
            yolo.append(_measure_job(data_directory, "export", config.temp_directory / str(size)))
        yield from _compare_usage("export as COCO", EXPORT_SIZES, *coco[1:])
        yield from _compare_usage("export as YOLO", EXPORT_SIZES, *yolo[1:])

        photos = client.collection("train", create=True, classes=CLASSES)
        photos.index(*originals)
        photos.look_closer()
        export = config.temp_directory / f"{DISTINCT_PHOTO_COUNT}.json"
        photos.train(export)
        usages = [
            _measure_job(data_directory, "train", _replicate_export(export, size))
            for size in TRAINING_SIZES
        ]
        yield from _compare_usage("training", TRAINING_SIZES, *usages)


def _replicate_export(export_path: Path, size: int) -> Path:
    """Write a COCO file that repeats `export_path` under new ids, up to `size` photos."""
    coco = json.loads(export_path.read_text())
    step, copies = max(image["id"] for image in coco["images"]), range(size // DISTINCT_PHOTO_COUNT)
    for section, field in (("images", "id"), ("annotations", "image_id")):
        coco[section] = [
            item | {field: item[field] + copy * step} for copy in copies for item in coco[section]
        ]
    (file := export_path.with_stem(f"repeated {size}")).write_text(json.dumps(coco))
    return file


def _compare_usage(
    name: str, sizes: Sequence[int], small: ResourceUsage, large: ResourceUsage
) -> Iterator[Measurement]:
    yield Measurement(f"{name}: {sizes[1]:,} photos", large.seconds, "s")
    yield Measurement(
        f"{name}: time, against {sizes[0]:,}", large.seconds / small.seconds, max_value=12
    )
    for side in ("client", "server"):
        before, after = getattr(small, side), getattr(large, side)
        yield Measurement(f"{name}: {side}'s memory", after / 1e6, "MB")
        yield Measurement(
            f"{name}: {side}'s memory, against {sizes[0]:,}", after / before, max_value=1.2
        )


def _measure_job(data_directory: Path, job: str, path: Path) -> ResourceUsage:
    """Run `job` in a new client process. Return its duration and the peak RSS of both sides."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        monitored = (
            psutil.Process(pool.submit(os.getpid).result()),
            processes.find_server_process(data_directory),
        )
        future, peaks = pool.submit(_time_job, data_directory, job, path), [0, 0]
        while True:
            peaks = [
                max(peak, process.memory_info().rss)
                for peak, process in zip(peaks, monitored, strict=True)
            ]
            if wait([future], POLL_INTERVAL_SECONDS).done:
                return ResourceUsage(future.result(), *peaks)


def _time_job(data_directory: Path, job: str, path: Path) -> float:
    """Return the duration in seconds of `job`, run on the collection of the same name."""
    with regio.open(data_directory) as client:
        photos = client.collection(job)
        if job == "export":
            return measure_seconds(lambda: photos.export(path, objects=True))
        return measure_seconds(lambda: photos.train(path))
