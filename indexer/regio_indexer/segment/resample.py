"""Resampling of grids such as masks, which cover the whole photo at any resolution."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Cell = TypeVar("Cell", bound=np.generic)


def resize_nearest(grid: NDArray[Cell], shape: tuple[int, ...]) -> NDArray[Cell]:
    """Resize `grid` to `shape` by nearest-neighbour sampling at the cell centres."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(shape, grid.shape, strict=True)
    )
    resized: NDArray[Cell] = grid[rows][:, columns]
    return resized
