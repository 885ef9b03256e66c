"""One checkpoint on one device. Each graph is built and loaded lazily."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import platformdirs
from onnxruntime import InferenceSession
from safetensors import SafetensorError

from regio_indexer.errors import ModelError
from regio_indexer.inference import cache, hub, model_process, sessions
from regio_indexer.inference.runners import GraphRunner, LocalRunner, SharedRunner
from regio_indexer.inference.sessions import Precision
from regio_indexer.profiles.base import ProgressCallback

if TYPE_CHECKING:
    from onnx import ModelProto

GRAPH_VERSION = 2  # increment it when a change to the graphs invalidates the cached ones


class OnnxModel(ABC):
    checkpoint: hub.HubCheckpoint
    graph_names: tuple[str, ...]  # built by `prepare_cache`; all but "pictures" run on the CPU
    max_batch_size: int  # images per batch on a GPU

    def __init__(self, directory: Path | None, device: str, int8: bool = True) -> None:
        """If `int8` is false, the CPU runs the model in float32, as other tools do."""
        if device != "cpu" and device not in model_process.SESSION_FACTORIES:
            raise ModelError(f"unknown device {device!r}; choose 'cpu' or 'cuda'")
        self._directory, self._device, self._int8 = directory, device, int8
        self._custom_directory = directory

    @cached_property
    def fingerprint(self) -> str:
        """Computed lazily, so that missing files of one model do not block other models."""
        if self._custom_directory:
            return hub.compute_fingerprint(self.checkpoint, self._custom_directory)
        return self.checkpoint.fingerprint

    @property
    def _cache_directory(self) -> Path:
        return Path(
            platformdirs.user_cache_dir("regio"), "models", f"{self.fingerprint}-{GRAPH_VERSION}"
        )

    def resolve_directory(self, progress: ProgressCallback = lambda *_: None) -> Path:
        """Return the checkpoint's directory, downloading the checkpoint if necessary."""
        self._directory = self._directory or hub.download_checkpoint(self.checkpoint, progress)
        return self._directory

    def prepare_cache(self, progress: ProgressCallback) -> None:
        self.resolve_directory(progress)
        for graph_name in self.graph_names:
            self._ensure_graph_file(graph_name)
        if self._device != "cpu":
            _ = self.runner  # report a missing GPU once now, instead of for each photo

    def ensure_cached_file(self, name: str, write: Callable[[BinaryIO], object]) -> Path:
        """Return the path of the cached file `name`, which depends only on this checkpoint."""
        try:
            return cache.ensure_file(self._cache_directory / name, write)
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise ModelError(
                f"cannot prepare the {self.checkpoint.role} from {self._directory} in "
                f"{self._cache_directory}: {error}. It needs a whole {self.checkpoint.name} "
                "checkpoint and free disk space for the cache. "
                f"Fix the cause, {self.checkpoint.fallback_hint}"
            ) from error

    def create_session(self, graph_name: str) -> InferenceSession:
        return sessions.create_cpu_session(self._ensure_graph_file(graph_name))

    @cached_property
    def runner(self) -> GraphRunner:
        """Runs the graph "pictures", whose input "pixels" is (images, side, side, 3) uint8."""
        graph_path = self._ensure_graph_file("pictures")
        if self._device == "cpu":
            return LocalRunner(graph_path)
        return SharedRunner(graph_path, self._device, self.max_batch_size)

    @abstractmethod
    def build_graph(self, graph_name: str, precision: Precision) -> "ModelProto":
        """Implementations import the builder locally: onnx imports slowly, and is rarely needed."""

    def _ensure_graph_file(self, graph_name: str) -> Path:
        precision: Precision = "int8" if self._int8 else "float32"
        if graph_name == "pictures" and self._device != "cpu":
            precision = "float16"
        return self.ensure_cached_file(
            f"{graph_name}-{precision}.onnx",
            lambda file: file.write(self.build_graph(graph_name, precision).SerializeToString()),
        )
