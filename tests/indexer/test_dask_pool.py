import os
import signal
import sys
from contextlib import closing

import pytest
from distributed import LocalCluster

from regio_indexer.errors import BadInputError, IndexerError
from regio_indexer.workers import dask_pool
from regio_indexer.workers.dask_pool import DaskWorkerPool
from regio_indexer.workers.pool import Priority
from tests import worker_tasks
from tests.processes import wait_until


@pytest.fixture(scope="module")
def workers():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        closing(DaskWorkerPool(cluster.scheduler_address)) as workers,
    ):
        yield workers


def test_results_and_exceptions_are_returned(workers):
    assert workers.concurrency == 2 * dask_pool.MAX_BATCH_SIZE
    assert workers.submit(bytes.upper, b"a" * 12_000_000).result() == b"A" * 12_000_000
    assert workers.submit(len, (abs, -1)).result() == 2  # the tuple resembles a Dask task
    assert isinstance(workers.submit(int, "x", priority=Priority.HIGH).exception(), ValueError)


def test_crash_or_error_does_not_fail_other_calls_in_batch(workers, tmp_path, monkeypatch):
    batch_sizes, resolve_futures = {}, dask_pool._resolve_futures

    def record_batch_sizes(futures, remote):
        batch_sizes.update(dict.fromkeys(futures, len(futures)))
        resolve_futures(futures, remote)

    monkeypatch.setattr(dask_pool, "_resolve_futures", record_batch_sizes)
    for _ in range(2 * dask_pool.IN_FLIGHT_BATCHES_PER_THREAD):
        workers.submit(worker_tasks.block_until_released, tmp_path)
    wait_until(lambda: len(workers._in_flight) == 2 * dask_pool.IN_FLIGHT_BATCHES_PER_THREAD)
    crash, failing = workers.submit(worker_tasks.crash_process), workers.submit(int, "x")
    others = [workers.submit(abs, -n) for n in range(40)]
    assert others.pop().cancel()
    (tmp_path / "go").touch()
    with pytest.raises(BadInputError, match="crashed"):
        crash.result()
    assert isinstance(failing.exception(), ValueError)
    assert [future.result() for future in others] == list(range(39))
    assert batch_sizes[crash] == batch_sizes[failing] == dask_pool.MAX_BATCH_SIZE


def test_tasks_survive_killed_dask_worker(workers, tmp_path):
    futures = [workers.submit(worker_tasks.block_until_released, tmp_path) for _ in range(6)]
    assert futures.pop().cancel()
    _, dask_worker = wait_until(lambda: worker_tasks.list_blocked_pids(tmp_path))[0]
    os.kill(dask_worker, signal.SIGKILL)
    (tmp_path / "go").touch()
    assert [future.result() for future in futures] == ["released"] * 5


def test_missing_extra_and_invalid_address_raise_errors(monkeypatch):
    with pytest.raises(IndexerError, match="Cannot reach the Dask scheduler at nonsense://"):
        DaskWorkerPool("nonsense://")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(IndexerError, match=r"Install regio\[dask\]"):
        DaskWorkerPool("nonsense://")
