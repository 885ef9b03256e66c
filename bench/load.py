"""The server's throughput in labelling and storing photos when analysis is free, as with a GPU.

A few real photos are analysed first. The workers then return a perturbed copy of one of those
analyses for each file. Everything else is the server's real ingestion and detection stage.
"""

import hashlib
import pickle
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import regio
from bench.harness import BenchmarkConfig, Measurement, measure_seconds
from regio_api.discovery import ServerSettings
from regio_indexer.analysis import Analysis, analyse_all_stages
from regio_indexer.arrays import Bytes
from regio_indexer.profiles.base import CODE_BITS
from regio_indexer.regions import PhotoRegions
from regio_server.background import detection
from regio_server.context.request_context import RequestContext
from regio_server.ingest import UploadedFile, ingest_uploads, prefetch
from regio_server.lifecycle.process import run_server

DEFAULT_PHOTO_COUNT = 3000
WARMUP_PHOTO_COUNT = 200
SOURCE_PHOTO_COUNT = 16
SHUFFLED_BYTE_COUNT = 80  # bytes of each descriptor, so that no two photos have the same codes
TAG_BYTES = 4  # at the end of a file, and of its preview


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    size, data_directory, analyses_path = (
        config.size or DEFAULT_PHOTO_COUNT,
        config.temp_directory / "data",
        config.temp_directory / "ready",
    )
    paths = sorted((config.photo_directory / "coco" / "images").iterdir())[:SOURCE_PHOTO_COUNT]
    files = [path.read_bytes() for path in paths]
    with (
        run_server(ServerSettings(str(data_directory)), on_demand=False) as app,
        regio.open(data_directory) as client,
        patch.object(prefetch, "analyse_photo", partial(simulate_analysis, analyses_path)),
        patch.object(detection, "run_detection_stage", partial(simulate_detection, analyses_path)),
    ):
        context, warmup = RequestContext(app, "bench"), client.collection("warming", create=True)
        collection = context.load_collection(warmup.name)
        assert collection.profile.detection_stage
        collection.profile.detection_stage.prepare_cache(lambda *_: None)
        arguments = collection.row.version, collection.runtime
        futures = [app.workers.submit(analyse_all_stages, file, *arguments) for file in files]
        analyses_path.write_bytes(pickle.dumps([future.result() for future in futures]))
        _time_ingestion(context, warmup.name, files, WARMUP_PHOTO_COUNT)
        warmup.look_closer()

        photos = client.collection("load", create=True)
        store_seconds, build_seconds = _time_ingestion(context, photos.name, files, size)
        yield Measurement("first pass", size / store_seconds, "photos a second")
        yield Measurement("building the indexes", size / build_seconds, "photos a second")
        detection_seconds = measure_seconds(photos.look_closer)
        yield Measurement("closer look", size / detection_seconds, "photos a second")
        yield Measurement(
            "all three",
            size / (store_seconds + build_seconds + detection_seconds),
            "photos a second",
        )


def _time_ingestion(
    context: RequestContext, collection_name: str, files: list[bytes], size: int
) -> tuple[float, float]:
    """Return the seconds until the last photo is acknowledged, and from then to the job's end."""
    uploads = (
        UploadedFile(
            f"IMG_{index}.jpg", files[index % SOURCE_PHOTO_COUNT] + index.to_bytes(TAG_BYTES)
        )
        for index in range(size)
    )
    start = last_ack = time.perf_counter()
    for result in ingest_uploads(context, collection_name, "bench", size, uploads):
        assert result.outcome, result.reason
        last_ack = time.perf_counter()
    return last_ack - start, time.perf_counter() - last_ack


def simulate_analysis(analyses_path: Path, data: bytes, *_: object) -> Analysis:
    tag = data[-TAG_BYTES:]
    source = _select_source_analysis(analyses_path, tag)
    descriptors, global_descriptor = (
        _perturb_descriptors(array, tag)
        for array in (source.regions.descriptors, source.regions.global_descriptor)
    )
    regions = replace(
        source.regions, descriptors=descriptors, global_descriptor=global_descriptor, objects=None
    )
    pixel_hash = hashlib.sha256(tag).digest()
    return replace(source, pixel_hash=pixel_hash, preview=source.preview + tag, regions=regions)


def simulate_detection(
    analyses_path: Path, preview: bytes, regions: PhotoRegions, *_: object
) -> PhotoRegions:
    tag = preview[-TAG_BYTES:]
    objects = _select_source_analysis(analyses_path, tag).regions.objects
    assert objects
    return replace(
        regions,
        objects=replace(objects, descriptors=_perturb_descriptors(objects.descriptors, tag)),
    )


def _select_source_analysis(analyses_path: Path, tag: bytes) -> Analysis:
    return _load_analyses(analyses_path)[int.from_bytes(tag) % SOURCE_PHOTO_COUNT]


@cache
def _load_analyses(analyses_path: Path) -> list[Analysis]:
    return list(pickle.loads(analyses_path.read_bytes()))


def _perturb_descriptors(descriptors: Bytes, tag: bytes) -> Bytes:
    indices = np.random.default_rng(int.from_bytes(tag)).permutation(CODE_BITS // 2)[
        :SHUFFLED_BYTE_COUNT
    ]
    perturbed = descriptors.copy()
    perturbed[..., indices] = descriptors[..., np.roll(indices, 1)]
    return perturbed
