"""Dynamic batching of the images of concurrent callers for one graph."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np
from onnxruntime import InferenceSession

from regio_indexer.arrays import Floats, Pixels

TensorShapes = dict[str, tuple[int, ...]]  # of a graph's input and outputs, without the batch axis

# Batches are padded to a multiple of this, because the GPU replans its kernels for each batch size.
BATCH_SIZE_MULTIPLE = 4


def read_tensor_shapes(session: InferenceSession) -> TensorShapes:
    values = *session.get_inputs(), *session.get_outputs()
    return {value.name: tuple(value.shape[1:]) for value in values}


@dataclass(frozen=True)
class _InferenceRequest:
    images: Pixels  # (images, side, side, 3)
    output_names: Sequence[str]
    future: Future[list[Floats]]


class DynamicBatcher:
    """Batches the requests that arrived during the previous run; never waits to fill a batch.

    Each worker blocks on its result, so a query photo queues behind at most one request per worker.
    """

    def __init__(self, session: InferenceSession, max_batch_size: int) -> None:
        self.shapes = read_tensor_shapes(session)
        self._session, self._max_batch_size = session, max_batch_size
        self._queue, self._condition = deque[_InferenceRequest](), threading.Condition()
        threading.Thread(target=self._process_batches, name="batches", daemon=True).start()

    def submit(self, images: Pixels, output_names: Sequence[str]) -> Future[list[Floats]]:
        request = _InferenceRequest(images, output_names, Future())
        with self._condition:
            self._queue.append(request)
            self._condition.notify()
        return request.future

    def _process_batches(self) -> None:
        while batch := self._dequeue_batch():
            try:
                results = self._run_batch(batch)
            except Exception as error:
                for request in batch:
                    request.future.set_exception(error)
            else:
                for request, result in zip(batch, results, strict=True):
                    request.future.set_result(result)

    def _dequeue_batch(self) -> list[_InferenceRequest]:
        with self._condition:
            self._condition.wait_for(lambda: self._queue)
            batch = [self._queue.popleft()]
            capacity = self._max_batch_size - len(batch[0].images)
            while self._queue and (capacity := capacity - len(self._queue[0].images)) >= 0:
                batch.append(self._queue.popleft())
        return batch

    def _run_batch(self, batch: list[_InferenceRequest]) -> list[list[Floats]]:
        ends = np.cumsum([len(request.images) for request in batch])
        padding = np.zeros((-ends[-1] % BATCH_SIZE_MULTIPLE, *self.shapes["pixels"]), np.uint8)
        pixels = np.concatenate([*(request.images for request in batch), padding])
        names = sorted({name for request in batch for name in request.output_names})
        results = dict(zip(names, self._session.run(names, {"pixels": pixels}), strict=True))
        return [
            [results[name][end - len(request.images) : end] for name in request.output_names]
            for request, end in zip(batch, ends, strict=True)
        ]
