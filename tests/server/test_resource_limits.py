import os

import pytest

import regio
from regio_server.lifecycle import resource_limits
from tests.servers import run_in_process_server

GIB = 2**30
SERVICE = "0::/system.slice/regio.service"
CGROUP_V1 = "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1"


@pytest.mark.parametrize(
    ("groups", "files", "cores", "gib", "workers"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 256, 8),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": 16 * GIB}, 3, 16, 3),
        (SERVICE, {"system.slice/regio.service/memory.max": GIB}, 64, 1, 1),
        (SERVICE, {"system.slice/memory.high": 3 * GIB, "user.slice/memory.max": GIB}, 64, 3, 2),
        (
            CGROUP_V1,
            {"cpu,cpuacct/cpu.cfs_quota_us": 50, "cpu,cpuacct/cpu.cfs_period_us": 100},
            1,
            256,
            1,
        ),
        (
            CGROUP_V1,
            {"cpu,cpuacct/cpu.cfs_quota_us": -1, "cpu,cpuacct/cpu.cfs_period_us": 9},
            64,
            256,
            8,
        ),
        (CGROUP_V1, {"memory/docker/1/memory.limit_in_bytes": 4 * GIB}, 64, 4, 4),
    ],
)
def test_control_groups_limit_the_workers(
    tmp_path, monkeypatch, groups, files, cores, gib, workers
):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(resource_limits, "FILESYSTEM_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 256, "SC_PAGE_SIZE": GIB}.get)
    assert (
        resource_limits.read_cpu_limit(),
        resource_limits.read_memory_limit() / GIB,
        resource_limits.compute_worker_count(),
    ) == (
        cores,
        gib,
        workers,
    )


@pytest.mark.parametrize(("cores", "gib", "workers"), [(16, 128, 24), (64, 128, 32), (16, 2, 1)])
def test_gpu_worker_count_may_exceed_core_count(monkeypatch, cores, gib, workers):
    monkeypatch.setattr(resource_limits, "read_cpu_limit", lambda: cores)
    monkeypatch.setattr(resource_limits, "read_memory_limit", lambda: gib * GIB)
    assert resource_limits.compute_worker_count("cuda") == workers


def test_worker_count_is_configurable(app, tmp_path):
    url = app.database.url
    with run_in_process_server(tmp_path, url, workers=5):
        regio.open(tmp_path, database=url, workers=5).close()
        with pytest.raises(regio.StateError, match="runs with another --workers"):
            regio.open(tmp_path, database=url, workers=1)
    with pytest.raises(regio.InvalidError, match="1 or more"):
        regio.open(tmp_path, workers=0)
