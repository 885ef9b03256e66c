"""ONNX Runtime's sessions, on the CPU or on a GPU."""

import ctypes
import platform
from pathlib import Path
from typing import Literal

import onnxruntime
from onnxruntime import InferenceSession

from regio_indexer.errors import ModelError

Precision = Literal["int8", "float16", "float32"]  # of a graph's matrix products

CUDA_PROVIDER = "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "gpu_mem_limit": 1400 * 2**20,  # for one graph's weights and its largest batch
    "arena_extend_strategy": "kSameAsRequested",  # the default doubles the arena
}


def create_cpu_session(graph_path: Path) -> InferenceSession:
    session = InferenceSession(graph_path, _build_session_options(), ["CPUExecutionProvider"])
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)  # return the memory freed during loading to the OS
    return session


def create_cuda_session(graph_path: Path) -> InferenceSession:
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise _make_cuda_error("the onnxruntime package is installed in place of onnxruntime-gpu")
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise _make_cuda_error(f"NVIDIA's driver is missing ({error})") from error
    onnxruntime.preload_dlls()  # NVIDIA's wheels are not on the loader's path
    session = InferenceSession(
        graph_path, _build_session_options(), [(CUDA_PROVIDER, CUDA_OPTIONS)], enable_fallback=False
    )
    # If CUDA fails to start, ONNX Runtime only logs a warning and falls back to the CPU.
    if CUDA_PROVIDER not in session.get_providers():
        raise _make_cuda_error("ONNX Runtime could not start CUDA, and the server's log says why")
    return session


def _build_session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # one thread per photo is faster than several per photo
    options.enable_mem_pattern = False  # it would allocate another block for each input shape
    return options


def _make_cuda_error(cause: str) -> ModelError:
    return ModelError(
        f"cannot use the GPU: {cause}. `--device cuda` needs an NVIDIA GPU, its driver and "
        "onnxruntime-gpu[cuda,cudnn], as docs/deployment.md explains. Or use `--device cpu`"
    )
