"""Small tasks for worker processes to import."""

import ctypes
import os
import resource
import time


def crash_process():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def crash_once(flag_file):
    if not flag_file.exists():
        flag_file.touch()
        crash_process()
    return "recovered"


def hang_in_native_code():
    ctypes.PyDLL(None).pause()  # holds the GIL


def block_until_released(directory):
    """Create PID-PPID.held in `directory`, then block until a file named `go` exists there."""
    (directory / f"{os.getpid()}-{os.getppid()}.held").touch()
    while not (directory / "go").exists():
        time.sleep(0.02)
    return "released"


def list_blocked_pids(directory):
    return [[int(pid) for pid in path.stem.split("-")] for path in directory.glob("*.held")]


def read_thread_counts():
    import cv2
    import threadpoolctl

    return {cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}


def analyse_or_crash(data, *args):
    from regio_indexer.analysis import analyse_photo

    return crash_process() if data == b"crash" else analyse_photo(data, *args)


def is_hub_telemetry_enabled(checkpoint):
    import numpy as np
    from huggingface_hub import constants

    from regio_indexer.siglip.model import Siglip

    Siglip(checkpoint, "cpu").embed_image(np.zeros((32, 32, 3), np.uint8))
    return not constants.HF_HUB_DISABLE_TELEMETRY
