import os
import subprocess
import sys
import threading
import time
from contextlib import closing

import psutil
import pytest

from regio_indexer.errors import BadInputError, IndexerError
from regio_indexer.workers.pool import LocalWorkerPool, Priority
from tests import worker_tasks
from tests.processes import has_exited, wait_until


@pytest.fixture
def worker():
    with closing(LocalWorkerPool(1)) as workers:
        yield workers


def test_results_and_exceptions_are_returned(worker):
    assert worker.submit(bytes.upper, b"a" * 10_000_000).result() == b"A" * 10_000_000
    assert isinstance(worker.submit(int, "x").exception(), ValueError)
    assert isinstance(worker.submit(threading.Lock).exception(), TypeError)  # cannot be pickled
    assert isinstance(worker.submit(id, threading.Lock()).exception(), TypeError)
    assert worker.submit(pow, 2, 5).result() == 32


def test_worker_has_low_priority_and_one_thread(worker):
    assert worker.submit(os.nice, 0).result() > os.nice(0)
    assert worker.submit(worker_tasks.read_thread_counts).result() == {1}


def test_workers_start_only_as_they_are_needed(tmp_path):
    with closing(LocalWorkerPool(2)) as workers:
        assert len({workers.submit(os.getpid).result() for _ in range(20)}) == 1
        blocked = [workers.submit(worker_tasks.block_until_released, tmp_path) for _ in range(3)]
        wait_until(lambda: len(worker_tasks.list_blocked_pids(tmp_path)) == 2)
        (tmp_path / "go").touch()
        assert [future.result() for future in blocked] == ["released"] * 3
        assert len(worker_tasks.list_blocked_pids(tmp_path)) == 2


def test_crashed_task_is_retried_once_and_fails_alone(worker, tmp_path):
    once = worker.submit(worker_tasks.crash_once, tmp_path / "crashed")
    always = worker.submit(worker_tasks.crash_process)
    next_task = worker.submit(pow, 2, 3)
    assert once.result() == "recovered"
    with pytest.raises(BadInputError, match=r"crashed.*Segmentation"):
        always.result()
    assert next_task.result() == 8


def test_timeout_fails_only_hung_task():
    with closing(LocalWorkerPool(1, task_timeout=0.5)) as workers:
        hung, next_task = (
            workers.submit(worker_tasks.hang_in_native_code),
            workers.submit(pow, 2, 3),
        )
        with pytest.raises(BadInputError, match="hung"):
            hung.result()
        assert next_task.result() == 8


def test_tasks_run_by_priority_and_cancelled_tasks_are_skipped(worker, tmp_path):
    worker.submit(worker_tasks.block_until_released, tmp_path)
    wait_until(lambda: worker_tasks.list_blocked_pids(tmp_path))
    assert worker.submit(os.mkdir, tmp_path / "cancelled").cancel()
    low = worker.submit(time.monotonic_ns, priority=Priority.LOW)
    normal = worker.submit(time.monotonic_ns)
    high = worker.submit(time.monotonic_ns, priority=Priority.HIGH)
    (tmp_path / "go").touch()
    assert high.result() < normal.result() < low.result()
    assert not (tmp_path / "cancelled").exists()


def test_idle_worker_exits_and_is_replaced():
    with closing(LocalWorkerPool(1, idle_timeout=0.1)) as workers:
        pid = workers.submit(os.getpid).result()
        wait_until(lambda: has_exited(pid))
        assert workers.submit(os.getpid).result() != pid


def test_closing_ends_running_and_waiting_tasks(worker, tmp_path):
    running, waiting = (
        worker.submit(worker_tasks.block_until_released, tmp_path),
        worker.submit(pow, 2, 3),
    )
    [(pid, _)] = wait_until(lambda: worker_tasks.list_blocked_pids(tmp_path))
    worker.close()
    assert has_exited(pid)
    assert type(running.exception()) is IndexerError
    assert waiting.cancelled()
    with pytest.raises(IndexerError, match="shut down"):
        worker.submit(pow, 2, 3)


def test_busy_worker_exits_with_parent_script_without_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import pathlib, sys; sys.path[:] = {sys.path!r}\n"
        "from regio_indexer.workers.pool import LocalWorkerPool, Priority\n"
        "from tests.worker_tasks import block_until_released\n"
        "print('ran', flush=True)\n"
        "LocalWorkerPool(1).submit(block_until_released, pathlib.Path(__file__).parent).result()\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        [(pid, _)] = wait_until(lambda: worker_tasks.list_blocked_pids(tmp_path))
        parent.kill()
        wait_until(lambda: has_exited(pid))
        assert parent.stdout.read() == b"ran\n"


def test_worker_environment_has_no_secrets(worker, monkeypatch):
    secrets = "PGPASSWORD", "REGIO_DATABASE", "REGIO_TOKEN", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN"
    for name in secrets:
        monkeypatch.setenv(name, "sesame")
    monkeypatch.setenv("HF_HUB_CACHE", "/models")
    environment = psutil.Process(worker.submit(os.getpid).result()).environ()
    assert "sesame" not in environment.values()
    assert environment["HF_HUB_CACHE"] == "/models"


def test_worker_environment_omits_dask_malloc_setting(worker, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    environment = psutil.Process(worker.submit(os.getpid).result()).environ()
    assert "MALLOC_TRIM_THRESHOLD_" not in environment


def test_worker_disables_library_telemetry(worker, siglip_checkpoint, tmp_path, monkeypatch):
    """A Dask worker does not inherit the server's environment, so it disables telemetry itself."""
    for name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert not worker.submit(worker_tasks.is_hub_telemetry_enabled, siglip_checkpoint).result()
    assert [path.name for path in tmp_path.iterdir()] == ["regio"]  # no device id, no events
