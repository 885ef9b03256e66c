"""Type aliases for the arrays that the pipeline stages exchange."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Records = NDArray[np.void]

Pixels = NDArray[np.uint8]
"""An upright sRGB photo, shaped (height, width, 3)."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, as fractions of the upright photo from its top left."""


def normalise_l2(vectors: Floats) -> Floats:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))
