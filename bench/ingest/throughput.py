"""Indexing throughput by three routes: a data directory's local socket, TCP, and a Dask cluster.

The classic profile's analysis is several times cheaper than the default's, so it shows a route's
worst-case overhead.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from distributed import LocalCluster

import regio
from bench import processes
from bench.crops import LARGE_SIZE, CropGenerator
from bench.harness import Measurement, measure_median_ms
from regio.ingest import Report
from regio_server.lifecycle.resource_limits import compute_worker_count

ROUND_COUNT = 2
MIN_THROUGHPUT_RATIO = 0.85
PHOTO_COUNT_BY_PROFILE = {"learned": 100, "classic": 400}  # for about equal durations


def measure_throughput(
    temp_directory: Path, crops: CropGenerator, size: int
) -> Iterator[Measurement]:
    data_directory = temp_directory / "data"
    warmup_directory = crops.write_crops(
        temp_directory / "warming", 4 * compute_worker_count(), LARGE_SIZE
    )
    with ExitStack() as stack:
        address, _ = stack.enter_context(processes.run_server(data_directory))
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=1,  # as `dask worker` runs on a machine
                threads_per_worker=compute_worker_count(),
                host="127.0.0.1",
                dashboard_address=None,
            )
        )
        clients = [
            stack.enter_context(regio.open(data_directory)),
            stack.enter_context(
                regio.connect(address, token=(data_directory / "token").read_text())
            ),
            stack.enter_context(
                regio.open(temp_directory / "dask", scheduler=cluster.scheduler_address)
            ),
        ]
        for profile, count in PHOTO_COUNT_BY_PROFILE.items():
            directory = crops.write_crops(temp_directory / profile, min(size, count), LARGE_SIZE)
            _measure_indexing_rates(clients, profile, warmup_directory, 1)
            local_rate, *other_rates = _measure_indexing_rates(
                clients, profile, directory, ROUND_COUNT
            )
            yield Measurement(f"{profile}, local", local_rate, "photos a second")
            for route, rate in zip(("over TCP", "through Dask"), other_rates, strict=True):
                yield Measurement(
                    f"{profile}, {route} / local",
                    rate / local_rate,
                    "x",
                    min_value=MIN_THROUGHPUT_RATIO,
                )


def _measure_indexing_rates(
    clients: Sequence[regio.Client], profile: str, directory: Path, round_count: int
) -> list[float]:
    count = len(list(directory.iterdir()))

    def create_indexing_task(client: regio.Client) -> Callable[[], None]:
        """Return a task that indexes into a new collection, where no analysis can be reused.

        The detection stage is disabled, because it would compete for CPU with the next route.
        """
        name = secrets.token_hex(8)
        photos = client.collection(name, create=True, profile=profile, closer_look=False)

        def index_directory() -> None:
            report = photos.index(directory)
            assert report == Report(added=count), report

        return index_directory

    times = measure_median_ms(
        *([create_indexing_task(client) for _ in range(round_count)] for client in clients)
    )
    return [1000 * count / milliseconds for milliseconds in times]
