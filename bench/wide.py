"""Every feature, through each interface, on the COCO photos and on 50,000 mixed ones."""

import itertools
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil
import psycopg
from psycopg import sql

import regio
from bench import processes
from bench.harness import BenchmarkConfig, Measurement, measure_median_ms, measure_seconds
from bench.scale.loading import open_loader
from regio_api.v1 import images_pb2
from regio_api.v1.collections_pb2 import SummariseRequest
from regio_server.context.request_context import RequestContext
from regio_server.transport.handlers import images
from regio_server.transport.handlers.collections import summarise

SYNTHETIC_PHOTO_COUNT = 50_000
REPEAT_COUNT = 5
BULK_PHOTO_COUNT = 1000  # for operations whose cost per photo is independent of collection size
VIEWS = (
    *("images", "annotations", "all_annotations", "acpvs", "class_frequency"),
    *("class_cooccurrence", "ambiguous_regions", "rule_effects", "contents", "objects"),
)
# These are queried for one photo at a time.
PER_IMAGE_VIEWS = ("regions", "neighbours", "relations", "label_relations")
FILTERED_QUERIES = {
    "contents of one label": "regio.contents v WHERE label = 'boat'",
    "objects of one label": "regio.objects v WHERE label = 'boat'",
    "annotations of one label": "regio.annotations v WHERE label = 'boat'",
    "label_relations of two labels": "regio.label_relations v WHERE label_a = 'boat' "
    "AND label_b = 'sea' AND touching",
}


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    with open_loader(config) as loader:
        coco, mixed = (
            config.index_coco(loader.client),
            loader.load_collection(config.size or SYNTHETIC_PHOTO_COUNT),
        )
        # The server caches query files and texts, so each collection gets different ones.
        files = iter(sorted((config.photo_directory / "wang/images").iterdir()))
        sentences = (f"a {definition.name} in the rain" for definition in coco.classes)
        for photos in (coco, mixed):
            yield from _measure_page_calls(loader.context, photos.name)
            yield from _measure_client_calls(config, photos, files, sentences)
            yield from _measure_sql_views(loader.client, photos)
        for ordinal in ("first", "second"):  # the mixed photos have no previews to compare
            yield Measurement(
                f"{coco.name}: duplicates, {ordinal} time", measure_seconds(coco.duplicates), "s"
            )
        yield from _measure_commands(config, coco.name)
        yield from _measure_training(config, loader.client)
        server = processes.find_server_process(config.cache_directory / "data")
    yield from _measure_cold_starts(config, coco.name, server)


def _measure_page_calls(context: RequestContext, collection_name: str) -> Iterator[Measurement]:
    """Time the calls that only the page makes. `bench page` measures HTTP and browser overhead."""
    newest = partial(images_pb2.ListImagesRequest, collection=collection_name, newest_first=True)
    calls: dict[str, Callable[[], object]] = {
        "charts": partial(summarise, context, SummariseRequest(collection=collection_name)),
        "browse": partial(images.list_images, context, newest()),
        "browse from a month": partial(images.list_images, context, newest(start_month="2020-01")),
        "months": partial(
            images.list_months, context, images_pb2.ListMonthsRequest(collection=collection_name)
        ),
        "folders": partial(
            images.list_folders, context, images_pb2.ListFoldersRequest(collection=collection_name)
        ),
    }
    for name, call in calls.items():
        yield _measure_median(f"{collection_name}: the page's {name}", call)


def _measure_client_calls(
    config: BenchmarkConfig,
    photos: regio.Collection,
    files: Iterator[Path],
    sentences: Iterator[str],
) -> Iterator[Measurement]:
    name, first = photos.name, next(photos.images())
    calls: dict[str, Callable[[], object]] = {
        "status": photos.status,
        "annotate a stored photo": partial(photos.annotate, first.id),
        "annotate a file": lambda: photos.annotate(next(files)),
        "search by a file": lambda: photos.search(image=next(files)),
        "search by a new sentence": lambda: photos.search(next(sentences)),
        "search with a label filter": partial(photos.search, "dog", labels=["person"]),
        "search with a keyword filter": partial(photos.search, "dog", keywords=["holiday"]),
        "search for a count": partial(photos.search, where="3 people"),
        "search with an exclusion": partial(photos.search, typed="a dog with no people"),
        "search for 1,000 hits": partial(photos.search, "dog", limit=1000),
        "search by a sketch": partial(photos.search, sketch=[((0, 0, 1, 0.4), "sky")]),
        "dry run of a rule": partial(photos.rules.set, "boat", "sea", 0, dry_run=True),
    }
    for operation, call in calls.items():
        yield _measure_median(f"{name}: {operation}", call)
    ids = [image.id for image in itertools.islice(photos.images(), BULK_PHOTO_COUNT)]
    export = partial(photos.export, ids=ids, objects=True)
    bulk_calls: dict[str, Callable[[], object]] = {
        "list": lambda: list(itertools.islice(photos.images(), BULK_PHOTO_COUNT)),
        "annotations without masks": lambda: list(photos.annotations(masks=False, ids=ids)),
        "vectors of objects": partial(photos.vectors, objects=True, ids=ids),
        "export objects, COCO": partial(export, config.temp_directory / f"{name}.json"),
        "export objects, CSV": partial(export, config.temp_directory / f"{name}.csv"),
    }
    for operation, function in bulk_calls.items():
        yield Measurement(
            f"{name}: {operation}", 1000 * measure_seconds(function) / len(ids), "ms a photo"
        )


def _measure_sql_views(client: regio.Client, photos: regio.Collection) -> Iterator[Measurement]:
    first_id = next(photos.images()).id
    sources = {view: f"regio.{view} v WHERE true" for view in VIEWS} | FILTERED_QUERIES
    sources |= {
        f"{view} of a photo": f"regio.{view} v WHERE image_id = {first_id}"
        for view in PER_IMAGE_VIEWS
    }
    with psycopg.connect(client.database_url("analyst"), autocommit=True) as connection:
        for name, source in sources.items():
            query = sql.SQL(f"SELECT count(v) FROM {source} AND collection = %s")
            seconds = measure_seconds(partial(connection.execute, query, [photos.name]))
            yield Measurement(f"{photos.name}: SQL, {name}", 1000 * seconds, "ms")
        nearest = partial(connection.execute, "SELECT regio.nearest_by_acpv(%s)", [first_id])
        yield _measure_median(f"{photos.name}: SQL, nearest_by_acpv", nearest)


def _measure_commands(config: BenchmarkConfig, collection_name: str) -> Iterator[Measurement]:
    photo = str(next((config.photo_directory / "wang/images").iterdir()))
    for arguments in (
        ["--help"],
        ["status"],
        ["sql", "SELECT 1"],
        ["search", "dog", "--collection", collection_name],
        [
            "annotate",
            photo,
            "--collection",
            collection_name,
            "--out",
            str(config.temp_directory / "out.png"),
        ],
        ["index", str(config.photo_directory / "coco/images"), "--collection", collection_name],
    ):
        yield _measure_median(f"regio {arguments[0]}", partial(_run_command, config, *arguments))
    for output_name, *options in (["regions.csv"], ["regions.json"], ["yolo", "--objects"]):
        export = (
            "export",
            str(config.temp_directory / output_name),
            *options,
            "--collection",
            collection_name,
        )
        yield Measurement(
            f"regio export {output_name}",
            measure_seconds(partial(_run_command, config, *export)),
            "s",
        )


def _measure_training(config: BenchmarkConfig, client: regio.Client) -> Iterator[Measurement]:
    for profile in ("learned", "classic"):
        photos = client.collection("trained", create=True, profile=profile)
        seconds = measure_seconds(partial(photos.train, config.photo_directory / "wang/train"))
        client.delete_collection(photos.name)
        yield Measurement(f"train, {profile}", seconds, "s")


def _measure_cold_starts(
    config: BenchmarkConfig, collection_name: str, server: psutil.Process
) -> Iterator[Measurement]:
    photo = str(next((config.photo_directory / "wang/images").iterdir()))
    for name, arguments in {
        "status": ["status"],
        "search by a class": ["search", "dog", "--collection", collection_name],
        "search by a sentence": [
            "search",
            "a dog asleep in the sun",
            "--collection",
            collection_name,
        ],
        "search by a file": ["search", "--image", photo, "--collection", collection_name],
    }.items():
        while server.is_running():
            time.sleep(0.1)
        yield Measurement(
            f"with no server: {name}",
            measure_seconds(partial(_run_command, config, *arguments)),
            "s",
        )
        server = processes.find_server_process(config.cache_directory / "data")


def _run_command(config: BenchmarkConfig, *arguments: str) -> None:
    data = [] if arguments == ("--help",) else ["--data", str(config.cache_directory / "data")]
    subprocess.run([*processes.REGIO_COMMAND, *arguments, *data], check=True, capture_output=True)


def _measure_median(name: str, function: Callable[[], object]) -> Measurement:
    return Measurement(name, measure_median_ms([function] * REPEAT_COUNT)[0], "ms")
