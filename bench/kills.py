"""`kill -9` of the client, a worker, the server and PostgreSQL while photos are being indexed."""

import itertools
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import psycopg

import regio
from bench import processes
from bench.crops import SMALL_SIZE, CropGenerator
from bench.harness import BenchmarkConfig, Measurement

DEFAULT_KILL_COUNT = 100
STORE_COUNT = 2  # run concurrently, since each mostly waits for one process to start
PHOTOS_PER_RUN = 250
MAX_KILL_DELAY_SECONDS = 0.25  # from a photo's acknowledgement to the kill
IMAGE_TABLES = "analyses", "previews", "labels", "acpvs", "photo_codes"

# Each run kills each of these once, in random order, and then its client.
KILL_TARGETS: dict[str, Callable[[Path], psutil.Process]] = {
    "a worker": lambda data: random.choice(processes.list_worker_processes(data)),
    "the server": processes.find_server_process,
    "PostgreSQL": processes.find_postgres_process,
}
CLIENT_TARGET = "the client"
FAULTS = "acknowledged and lost", "doubled", "half stored", "missing after another run"

# Prints how many files have been acknowledged, from 0.
INDEX_SCRIPT = """
import sys, regio
with regio.open(sys.argv[1]) as client:
    progress = lambda step, done, _: step == "Indexing" and print(done, flush=True)
    client.collection().index(sys.argv[2], progress=progress)
"""


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    # Ceiling division.
    kills_per_target = -(-(config.size or DEFAULT_KILL_COUNT) // (len(KILL_TARGETS) + 1))
    shares = [
        len(range(index, kills_per_target, STORE_COUNT))
        for index in range(min(STORE_COUNT, kills_per_target))
    ]
    with ThreadPoolExecutor(STORE_COUNT) as pool:
        futures = [
            pool.submit(_inject_kills, config, f"kills-{index}", share)
            for index, share in enumerate(shares)
        ]
        counts = sum((future.result() for future in futures), Counter[str]())
    for target in (CLIENT_TARGET, *KILL_TARGETS):
        yield Measurement(
            f"kills of {target} in mid-run", counts[target], min_value=kills_per_target
        )
    for fault in FAULTS:
        yield Measurement(fault, counts[fault], "photos", max_value=0)


def _inject_kills(config: BenchmarkConfig, name: str, kill_count: int) -> Counter[str]:
    """Kill each target of store `name` `kill_count` times. Return the kill and fault counts."""
    store_directory, crops = (
        config.temp_directory / name,
        CropGenerator(config.photo_directory / "wang" / "images"),
    )
    data_directory, counts, files = store_directory / "data", Counter[str](), set[str]()
    with regio.open(data_directory) as client:
        photos = client.collection(create=True, profile="classic")
        for run_index in itertools.count():
            targets = [*random.sample(list(KILL_TARGETS), len(KILL_TARGETS)), CLIENT_TARGET]
            if not (targets := [target for target in targets if counts[target] < kill_count]):
                break
            directory = crops.write_crops(
                store_directory / "photos" / str(run_index), PHOTOS_PER_RUN, SMALL_SIZE
            )
            killed, acknowledged = _index_with_kills(data_directory, directory, targets)
            counts.update(killed)
            files.update(sent := sorted(map(str, directory.iterdir())))
            stored = {image.path for image in photos.images(folder=directory)}
            counts["acknowledged and lost"] += len(set(sent[:acknowledged]) - stored)
        counts["half stored"] = _count_incomplete_images(client.database_url("owner"))
        photos.index(*(store_directory / "photos").iterdir())
        paths = [image.path for image in photos.images()]
    counts["doubled"] = len(paths) - len(set(paths))
    counts["missing after another run"] = len(files - set(paths))
    return counts


def _index_with_kills(
    data_directory: Path, directory: Path, targets: list[str]
) -> tuple[list[str], int]:
    """Index `directory` while killing `targets` in order.

    Return the targets killed before the run ended, and the number of acknowledged files.
    """
    log, killed = data_directory.with_suffix(".log"), []

    def count_acknowledged() -> int:
        return max(map(int, log.read_text().split()), default=0)

    command = [sys.executable, "-c", INDEX_SCRIPT, str(data_directory), str(directory)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output) as client:
        for target in targets:
            before = count_acknowledged()
            # Wait until indexing has recovered.
            while count_acknowledged() == before and client.poll() is None:
                time.sleep(0.01)
            time.sleep(random.uniform(0, MAX_KILL_DELAY_SECONDS))
            if client.poll() is not None or count_acknowledged() == PHOTOS_PER_RUN:
                break
            (client if target == CLIENT_TARGET else KILL_TARGETS[target](data_directory)).kill()
            killed.append(target)
            time.sleep(0.05)  # for acknowledgements in flight
    if client.returncode and CLIENT_TARGET not in killed:
        raise RuntimeError(f"the client failed after the kill of {killed[-1:]}")
    return killed, count_acknowledged()


def _count_incomplete_images(url: str) -> int:
    complete_ids = " INTERSECT ".join(
        f"SELECT image_id FROM regio_store.{table}" for table in IMAGE_TABLES
    )
    with psycopg.connect(url) as connection:
        return connection.execute(
            f"SELECT id FROM regio_store.images EXCEPT ({complete_ids})"
        ).rowcount
