"""CPU and memory limits of this process, including those set by a container or systemd."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MAX_WORKERS = 8
WORKER_BYTES = 768 * 2**20  # about 420 MiB of private memory with both models, plus decoding
# With a GPU, a worker loads no vision model, and its core is idle while it waits for inference.
GPU_WORKERS_PER_CORE, MAX_GPU_WORKERS = 1.5, 32
GPU_WORKER_BYTES = 512 * 2**20  # about 160 MiB, plus the same headroom for decoding
MODEL_PROCESS_BYTES = 2 * 2**30  # an allowance for CUDA's libraries, not a measurement
SERVER_BYTES = 2**30  # including its PostgreSQL

FILESYSTEM_ROOT = Path("/")


def compute_worker_count(device: str = "cpu") -> int:
    free_bytes = read_memory_limit() - SERVER_BYTES
    if device == "cpu":
        return max(1, min(read_cpu_limit(), free_bytes // WORKER_BYTES, MAX_WORKERS))
    max_by_memory = (free_bytes - MODEL_PROCESS_BYTES) // GPU_WORKER_BYTES
    return max(
        1, min(math.ceil(GPU_WORKERS_PER_CORE * read_cpu_limit()), max_by_memory, MAX_GPU_WORKERS)
    )


def read_cpu_limit() -> int:
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        counts += [math.ceil(quota / period) for quota, period in _read_cgroup_limits("cpu", files)]
    return min(count or 1 for count in counts)


def read_memory_limit() -> int:
    """Return the smaller of the physical memory and the cgroup limits, in bytes."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in ("memory.max", "memory.high", "memory.limit_in_bytes"):
        sizes += [size for (size,) in _read_cgroup_limits("memory", [file])]
    return min(sizes)


def _read_cgroup_limits(controller: str, filenames: list[str]) -> Iterator[list[int]]:
    """Yield the integers in `filenames`, for each cgroup of `controller` that sets a limit."""
    for group in _iter_cgroup_directories(controller):
        with suppress(OSError, ValueError):  # no limit is written as "max", or as -1
            numbers = [
                int(word) for file in filenames for word in (group / file).read_text().split()
            ]
            if min(numbers) > 0:
                yield numbers


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroups and their ancestors, for v1 and v2."""
    with suppress(OSError):
        for line in (FILESYSTEM_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, group = FILESYSTEM_ROOT / "sys/fs/cgroup" / controllers, Path(name.lstrip("/"))
                yield from (top / path for path in (group, *group.parents))
