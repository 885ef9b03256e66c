"""Four moments of L, u and v in each region (thesis, 3.6 to 3.8)."""

import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers
from regio_indexer.describe.pooling import compute_region_means


def compute_colour_moments(luv: Floats, leaves: Integers, members: Bools) -> Floats:
    """Return (regions, 4, 3): the mean, then the n-th root of central moment n, for n = 2, 3, 4.

    The roots give all four the units of the colour space.
    """
    first = luv.astype(np.float64)
    second = first * first
    mean, m2, m3, m4 = (
        compute_region_means(power, leaves, members)
        for power in (first, second, second * first, second * second)
    )
    variance = m2 - mean**2
    third = m3 - 3 * mean * m2 + 2 * mean**3
    fourth = m4 - 4 * mean * m3 + 6 * mean**2 * m2 - 3 * mean**4
    return np.stack([mean, np.abs(variance) ** 0.5, np.cbrt(third), np.abs(fourth) ** 0.25], axis=1)
