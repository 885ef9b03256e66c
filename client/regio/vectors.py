"""Stored embeddings as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regio_api.v1.annotations_pb2 import ExportVectorsResponse


@dataclass(frozen=True)
class Vectors:
    """Embeddings and their ids. Each array has one row per photo, or one per object."""

    values: NDArray[np.float32]  # (rows, dimensions); unit length, so a dot product is a cosine
    image_ids: NDArray[np.int64]
    object_ids: NDArray[np.int64] | None  # None for whole photos


def to_vectors(responses: Iterable[ExportVectorsResponse], objects: bool) -> Vectors:
    values, image_ids, object_ids, dimensions = bytearray(), list[int](), list[int](), 0
    for response in responses:
        values += response.values
        image_ids += [response.image_id] * (len(response.object_ids) if objects else 1)
        object_ids += response.object_ids
        dimensions = response.dimensions
    return Vectors(
        np.frombuffer(values, "<f4").reshape(len(image_ids), dimensions),
        np.array(image_ids, np.int64),
        np.array(object_ids, np.int64) if objects else None,
    )
