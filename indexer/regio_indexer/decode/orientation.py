"""The eight EXIF orientations, as composable rotations and flips."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

UPRIGHT = 1
ORIENTATIONS = range(1, 9)
TRANSPOSED_ORIENTATIONS = range(5, 9)

_ASYMMETRIC_ARRAY = np.arange(4).reshape(2, 2)  # distinct in each orientation

Scalar = TypeVar("Scalar", bound=np.generic)


def apply_orientation(array: NDArray[Scalar], orientation: int) -> NDArray[Scalar]:
    """Rotate and flip the first two axes of `array`, stored in `orientation`, to be upright."""
    if orientation in TRANSPOSED_ORIENTATIONS:
        array = array.swapaxes(0, 1)
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(array[::row_step, ::column_step])


def compute_relative_orientation(old: int, new: int) -> int:
    """Return the orientation that transforms an image displayed in orientation `old` to `new`."""
    current, expected = (
        apply_orientation(_ASYMMETRIC_ARRAY, old),
        apply_orientation(_ASYMMETRIC_ARRAY, new),
    )
    return next(
        orientation
        for orientation in ORIENTATIONS
        if (apply_orientation(current, orientation) == expected).all()
    )
