"""The latency of each query type on COCO, alone or interleaved with another version of Regio."""

import json
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import regio
from bench import search_process
from bench.harness import BenchmarkConfig, Measurement

WARMUP_QUERY_COUNT, TIMED_QUERY_COUNT = 10, 50  # queries of each kind, all different
MARK_COUNT = 20
RELATIONS = ("left of", "on", "near", "above", "inside")
MAX_TIME_RATIO = 1.3  # of any query type's latency to the baseline version's
STORED_BOX_QUERY_NAME, MAX_STORED_BOX_TIME_RATIO = "a box round a stored object", 1 / 3

SearchArguments = dict[str, Any]


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    versions = {"data": Path(sys.executable)} | (
        {"other": config.baseline_python} if config.baseline_python else {}
    )
    with regio.open(config.cache_directory / "data") as client, ExitStack() as stack:
        query_sets = _sample_queries(config, config.index_coco(client))
        timers = [
            stack.enter_context(
                _start_search_process(
                    python, config.cache_directory / subdirectory, config.photo_directory
                )
            )
            for subdirectory, python in versions.items()
        ]
        for kind in query_sets[0]:
            times = [
                [time_query(queries[kind]) for time_query in timers] for queries in query_sets
            ][WARMUP_QUERY_COUNT:]
            median_ms, *baseline_ms = map(statistics.median, zip(*times, strict=True))
            yield Measurement(kind, median_ms, "ms")
            if baseline_ms:
                max_ratio = (
                    MAX_STORED_BOX_TIME_RATIO if kind == STORED_BOX_QUERY_NAME else MAX_TIME_RATIO
                )
                name = f"{kind} / the other version's {baseline_ms[0]:.1f} ms"
                yield Measurement(name, median_ms / baseline_ms[0], max_value=max_ratio)


def _sample_queries(
    config: BenchmarkConfig, photos: regio.Collection
) -> list[dict[str, SearchArguments]]:
    """Return one query of each type for each round."""
    rng, query_sets = random.Random(0), list[dict[str, SearchArguments]]()
    names = rng.sample(
        [definition.name for definition in photos.classes], WARMUP_QUERY_COUNT + TIMED_QUERY_COUNT
    )
    annotations = (
        annotation for annotation in photos.annotations(masks=False) if annotation.objects
    )
    files = sorted((config.photo_directory / "wang" / "images").iterdir())
    for name, annotation in zip(names, annotations, strict=False):
        like = Path(annotation.image.key).name
        chain = [f'{rng.choice(RELATIONS)} "{other}"' for other in rng.sample(names, 4)]
        hit_names = [Path(hit.key).name for hit in photos.search(name, limit=MARK_COUNT)]
        marks = {"relevant": hit_names[::2], "irrelevant": hit_names[1::2]}
        phrase = {"text": f"old {name}"}
        sentence = {"text": f"a small {name} in the street on a sunny day"}
        sketch = [((0.1, 0.2, 0.4, 0.8), name, ""), ((0.6, 0.2, 0.9, 0.8), "person", "")]
        query_sets.append(
            {
                "a class's name": {"text": name},
                "a new phrase": phrase,
                "that phrase again": phrase,
                "a new sentence": sentence,
                "that sentence again": sentence,
                "two terms": {"where": f'"{name}" {chain[0]}'},
                "five terms": {"where": f'"{name}" {" ".join(chain)}'},
                "a sketch": {"sketch": sketch},
                "a stored photo": {"like": like},
                "a file": {"image": str(files[len(query_sets)])},
                "a stored region": {"like": like, "region": 3},
                "a box": {"like": like, "box": (0.13, 0.31, 0.58, 0.62)},
                STORED_BOX_QUERY_NAME: {"like": like, "box": tuple(annotation.objects[0].box)},
                f"a name with {MARK_COUNT} marks": {"text": name} | marks,
                f"a photo with {MARK_COUNT} marks": {"like": like} | marks,
            }
        )
    return query_sets


@contextmanager
def _start_search_process(
    python: Path, data_directory: Path, photo_directory: Path
) -> Iterator[Callable[[SearchArguments], float]]:
    command = [
        str(argument)
        for argument in (
            python,
            "-P",
            search_process.__file__,
            data_directory,
            photo_directory / "coco/images",
        )
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def time_query(query: SearchArguments) -> float:
            assert process.stdin and process.stdout
            print(json.dumps(query), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield time_query
