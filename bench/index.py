"""Learned indexing, from file to searchable, against a baseline of one embedding per photo."""

import multiprocessing
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import psutil
from onnxruntime import InferenceSession
from PIL import Image

import regio
from bench import processes
from bench.harness import BenchmarkConfig, Measurement, measure_median_ms, measure_seconds
from regio_indexer.analysis import extract_regions
from regio_indexer.arrays import Floats
from regio_indexer.profiles.learned import build_learned_profile
from regio_indexer.siglip.model import Siglip

SMALL_PHOTO_COUNT, LARGE_PHOTO_COUNT, WARMUP_PHOTO_COUNT, DETECTION_PHOTO_COUNT = 300, 120, 12, 120
SEARCH_COUNT = 40
HAS_VNNI = "vnni" in Path("/proc/cpuinfo").read_text()
CAMERA_RESOLUTION = 4000, 3000
NOISE_STD = 4  # in 8-bit levels; makes an upscaled photo as slow to decode as a camera's
ROUND_COUNT = 2  # Regio and the baseline alternate for this many rounds, so drift affects both


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    files = sorted((config.photo_directory / "coco" / "images").iterdir())
    cases = (
        ("12 MP", _write_upscaled_photo, files[-LARGE_PHOTO_COUNT:], 2 if HAS_VNNI else 1.5),
        ("small", shutil.copy, files[:SMALL_PHOTO_COUNT], 1.6 if HAS_VNNI else 1.25),
    )
    data_directory, warmup_files = (
        config.temp_directory / "data",
        files[SMALL_PHOTO_COUNT : SMALL_PHOTO_COUNT + WARMUP_PHOTO_COUNT],
    )
    worker_count = len(os.sched_getaffinity(0))
    with (
        regio.open(data_directory) as client,
        ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn")) as pool,
    ):
        client.collection("warm", create=True).index(*warmup_files)
        list(pool.map(_embed_photo, warmup_files))
        for name, write_photo, sources, target in cases:
            regio_seconds = baseline_seconds = 0.0
            for round_index in range(ROUND_COUNT):
                directory = config.temp_directory / f"{name} {round_index}"
                directory.mkdir()
                paths = [
                    Path(write_photo(file, directory / file.name))
                    for file in sources[round_index::ROUND_COUNT]
                ]
                photos = client.collection(directory.name, create=True)
                regio_seconds += measure_seconds(partial(photos.index, directory))
                assert photos.status().images == len(paths)
                baseline_seconds += measure_seconds(partial(_embed_photos, pool, paths))
            yield Measurement(f"{name}: Regio", 1000 * regio_seconds / len(sources), "ms a photo")
            yield Measurement(
                f"{name}: one vector", 1000 * baseline_seconds / len(sources), "ms a photo"
            )
            yield Measurement(
                f"{name}: speed-up", baseline_seconds / regio_seconds, "x", min_value=target
            )
        with _sample_memory(data_directory) as samples:  # a separate run, as sampling costs time
            client.collection("watched", create=True).index(
                config.temp_directory / "12 MP 0", *files[:99]
            )
    yield Measurement(
        "memory of the server, workers and PostgreSQL", max(samples) / 1e9, "GB", max_value=1.5
    )
    yield from _measure_detection_stage(data_directory, files[:DETECTION_PHOTO_COUNT])
    yield from _measure_int8_speedup(files[:WARMUP_PHOTO_COUNT])


def _measure_detection_stage(data_directory: Path, files: Sequence[Path]) -> Iterator[Measurement]:
    with regio.open(data_directory) as client:
        client.collection("warm").look_closer()
        halves = [client.collection(name, create=True) for name in ("alone", "searched")]
        for index, photos in enumerate(halves):
            photos.index(*files[index::2])
        alone, searched = halves
        ms_per_photo = 1000 * measure_seconds(alone.look_closer) / (len(files) / 2)
        yield Measurement("closer look", ms_per_photo, "ms a photo")

        def run_searches() -> object:
            return [alone.search(text) for text in ("dog", "a man at a table")]

        run_searches()
        (idle_ms,) = measure_median_ms([run_searches] * SEARCH_COUNT)
        with _sample_memory(data_directory) as samples:
            client.collection("watched").look_closer(wait=False)
            searched.look_closer()
        (busy_ms,) = measure_median_ms([run_searches] * SEARCH_COUNT)
        assert (
            stage_status := client.collection("watched").status().closer_look
        ) and stage_status.running
        yield Measurement(
            "a search during it, against its usual time", busy_ms / idle_ms, "x", max_value=1.5
        )
        yield Measurement("memory during it", max(samples) / 1e9, "GB", max_value=1.8)


def _measure_int8_speedup(files: Sequence[Path]) -> Iterator[Measurement]:
    workloads = []
    for int8 in True, False:
        profile = build_learned_profile(None, None, "cpu", int8)
        assert profile.detection_stage
        images = [np.asarray(Image.open(file).convert("RGB")) for file in files]
        run_stage = profile.detection_stage.run_stage
        workloads.append(
            [partial(run_stage, image, extract_regions(image, profile)) for image in images]
        )
    int8_ms, float32_ms = measure_median_ms(*workloads)
    yield Measurement(
        "closer look: speed-up over float32",
        float32_ms / int8_ms,
        "x",
        min_value=2 if HAS_VNNI else 1.5,
    )


def _write_upscaled_photo(source: Path, target: Path) -> Path:
    pixels = cv2.resize(np.asarray(Image.open(source).convert("RGB")), CAMERA_RESOLUTION)
    noise = np.random.default_rng(0).normal(
        0, NOISE_STD, (CAMERA_RESOLUTION[1] // 10, CAMERA_RESOLUTION[0], 1)
    )
    noisy = np.clip(pixels + np.tile(noise.astype(np.int16), (10, 1, 1)), 0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save(target, quality=90)
    return target


@cache
def _load_baseline_session() -> InferenceSession:
    return Siglip(None, "cpu", int8=False).create_session("plain")


def _embed_photo(file: Path) -> Floats:
    side = _load_baseline_session().get_inputs()[0].shape[0]
    image = Image.open(file).convert("RGB").resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(
        _load_baseline_session().run(None, {"pixels": np.asarray(image, np.float32) / 127.5 - 1})
    )


def _embed_photos(pool: ProcessPoolExecutor, files: Sequence[Path]) -> list[Floats]:
    return list(pool.map(_embed_photo, files))


@contextmanager
def _sample_memory(data_directory: Path) -> Iterator[list[int]]:
    """Yield samples of the server process tree's PSS in bytes, which counts a shared page once."""
    server, stop, samples = processes.find_server_process(data_directory), threading.Event(), []

    def collect_samples() -> None:
        while not stop.wait(0.25):
            with suppress(psutil.NoSuchProcess):
                process_tree = server, *server.children(recursive=True)
                samples.append(sum(process.memory_full_info().pss for process in process_tree))

    thread = threading.Thread(target=collect_samples)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()
