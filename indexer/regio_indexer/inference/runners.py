"""Running a vision graph: in this process, or in the model process that all workers share."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path
from socket import socket
from typing import Any, Protocol

import numpy as np

from regio_indexer.arrays import Floats, Pixels
from regio_indexer.errors import ModelError
from regio_indexer.inference import messages, model_process, sessions
from regio_indexer.inference.batching import TensorShapes, read_tensor_shapes

MAX_ATTEMPTS = 3
RETRY_DELAY_SECONDS = 0.1  # an exiting process may still hold its address briefly
RESPONSE_TIMEOUT_SECONDS = model_process.RUN_TIMEOUT_SECONDS + 10


class GraphRunner(Protocol):
    @property
    def shapes(self) -> TensorShapes: ...

    def run(self, images: Sequence[Pixels], output_names: Sequence[str]) -> list[Floats]:
        """Return a float32 array for each of `output_names`, whose first axis indexes `images`."""


class LocalRunner:
    def __init__(self, graph_path: Path) -> None:
        self._session = sessions.create_cpu_session(graph_path)
        self.shapes = read_tensor_shapes(self._session)

    def run(self, images: Sequence[Pixels], output_names: Sequence[str]) -> list[Floats]:
        """Run `images` one at a time, to minimise memory use."""
        results = [self._session.run(output_names, {"pixels": image[None]}) for image in images]
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]


class SharedRunner:
    """Starts the model process if none is running, and keeps it alive with an open connection."""

    def __init__(self, graph_path: Path, device: str, max_batch_size: int) -> None:
        self._graph_key, self._device = (graph_path, max_batch_size), device
        self._lock = threading.Lock()
        self._connection: socket | None = None
        self.shapes: TensorShapes = self._call_with_retry(None)

    def run(self, images: Sequence[Pixels], output_names: Sequence[str]) -> list[Floats]:
        results = [
            output.astype(np.float32)
            for output in self._call_with_retry((np.stack(images), output_names))
        ]
        if not all(np.isfinite(output).all() for output in results):
            raise ModelError("the model's values are too large for float16. Use `--device cpu`")
        return results

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    __del__ = close

    def _call_with_retry(self, inputs: tuple[Pixels, Sequence[str]] | None) -> Any:
        """Return the outputs for `inputs`, or the graph's tensor shapes if `inputs` is None."""
        with self._lock:
            for _ in range(MAX_ATTEMPTS):
                try:
                    return self._send_request(inputs)
                except TimeoutError as error:
                    raise ModelError(
                        f"the model process has not answered for {RESPONSE_TIMEOUT_SECONDS} s. "
                        "Check the GPU with nvidia-smi, or use `--device cpu`"
                    ) from error
                except (EOFError, ConnectionError):
                    time.sleep(RETRY_DELAY_SECONDS)
        raise ModelError(
            f"the model process died {MAX_ATTEMPTS} times in a row. "
            "See the server's log, or use `--device cpu`"
        )

    def _send_request(self, inputs: tuple[Pixels, Sequence[str]] | None) -> Any:
        try:
            self._connection = self._connection or model_process.open_connection(self._device)
            self._connection.settimeout(RESPONSE_TIMEOUT_SECONDS)
            messages.send_message(self._connection, (self._graph_key, inputs))
            if isinstance(response := messages.receive_message(self._connection), ModelError):
                raise response
        except BaseException:
            self.close()  # otherwise the next request could receive this one's late response
            raise
        return response
