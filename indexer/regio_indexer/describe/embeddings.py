"""The learned profile's descriptor: an embedding quantised to 4 bits per value.

A whole photo's descriptor is twice as wide: a region descriptor, followed by its quantised
residual. Text search needs that precision to distinguish similar photos.
"""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np

from regio_indexer.arrays import Bytes, Floats, Integers, Records
from regio_indexer.profiles.base import CODE_BITS
from regio_indexer.segment.pyramid import cluster_vectors

ZERO_POINT = np.float32(7.5)  # levels 0 to 15 represent -7.5 to 7.5 steps
# In standard deviations: the optimal uniform 16-level step for a Gaussian (Max, 1960).
QUANTISATION_STEP = 0.335
INT16_SCALE = 32767  # dot products use int16, which is twice as fast as float32


@cache
def make_descriptor_dtype(dimension: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            # The first half of the vector is in the low nibbles, the second in the high nibbles.
            ("levels", "u1", dimension // 2),
            ("step", "<f4"),
            ("length", "<f4"),  # L2 norm of the dequantised vector
            # Subtracted from every logit; see `EmbeddingSpace.compute_normalisers`.
            ("normaliser", "<f4"),
        ]
    )


def quantise_vectors(centred: Floats, normalisers: Floats) -> Bytes:
    """Quantise (rows, dimension) vectors, whose components have similar variance, to byte rows."""
    dimension, squared_norms = centred.shape[1], np.sum(centred**2, axis=1) + 1e-12
    steps = QUANTISATION_STEP * np.sqrt(squared_norms / dimension)
    levels = np.clip(np.rint(centred / steps[:, None] + ZERO_POINT), 0, 15).astype(np.uint8)
    records = np.empty(len(centred), make_descriptor_dtype(dimension))
    records["levels"] = levels[:, : dimension // 2] | levels[:, dimension // 2 :] << 4
    # Clipping shortens a vector. The stored step compensates, so that dot products are unbiased.
    records["step"] = squared_norms / (np.sum((levels - ZERO_POINT) * centred, axis=1) + 1e-6)
    records["length"] = records["step"] * np.linalg.norm(levels - ZERO_POINT, axis=1)
    records["normaliser"] = normalisers
    return records.view(np.uint8).reshape(-1, records.itemsize)


def quantise_with_residual(centred: Floats, normalisers: Floats) -> Bytes:
    """Like `quantise_vectors`, but append the quantised residual, which doubles the row width."""
    coarse = quantise_vectors(centred, normalisers)
    fine = np.hstack([coarse, quantise_vectors(centred - dequantise_vectors(coarse), normalisers)])
    view_records(fine)["length"] = np.linalg.norm(dequantise_vectors(fine), axis=1)
    return fine


def view_records(descriptors: Bytes, dimension: int = CODE_BITS) -> Records:
    """View one or more byte rows, with or without residual, as (rows,) descriptor records."""
    return _view_parts(descriptors, dimension)[:, 0]


def dequantise_vectors(descriptors: Bytes, dimension: int = CODE_BITS) -> Floats:
    """Return the (rows, dimension) centred vectors."""
    parts = _view_parts(descriptors, dimension)
    vectors: Floats = _dequantise_levels(
        np.ascontiguousarray(parts["levels"]), parts["step"].copy()
    )
    return vectors


def compute_dot_products(vectors: Floats, descriptors: Bytes) -> Floats:
    """Return `vectors @ dequantise_vectors(descriptors).T`, to about four significant digits.

    The result for a descriptor does not depend on the other rows of `descriptors`.
    """
    return build_dot_product(vectors)(descriptors)


def build_dot_product(vectors: Floats) -> Callable[[Bytes], Floats]:
    """Return `compute_dot_products` bound to `vectors`, which are converted to int16 only once."""
    scales = (np.abs(vectors).max(axis=1, keepdims=True) / INT16_SCALE + 1e-20).astype(np.float32)
    rounded = np.rint(vectors / scales).astype(np.int16)

    def multiply_descriptors(descriptors: Bytes) -> Floats:
        parts = _view_parts(descriptors, vectors.shape[1])
        rows = parts.view(np.uint8).reshape(*parts.shape, parts.itemsize)
        return np.asarray(_multiply_quantised(rounded, rows, parts["step"] / 2) * scales)

    return multiply_descriptors


def read_norms(descriptors: Bytes) -> Floats:
    return np.asarray(view_records(descriptors)["length"])


def compute_binary_codes(descriptors: Bytes) -> Bytes:
    """Return (rows, CODE_BITS / 8) bytes: the sign bits of the centred vectors."""
    return np.packbits(dequantise_vectors(descriptors) > 0, axis=1)


def compute_cluster_codes(descriptors: Bytes, cluster_count: int) -> Bytes:
    """Return a binary code per cluster of `descriptors`. An outlier forms its own cluster."""
    vectors = dequantise_vectors(descriptors) / (read_norms(descriptors)[:, None] + 1e-6)
    groups = cluster_vectors(vectors, cluster_count)
    members = np.unique(groups)[:, None] == groups
    return np.packbits(members.astype(np.float32) @ vectors > 0, axis=1)


def _view_parts(descriptors: Bytes, dimension: int) -> Records:
    return np.atleast_2d(np.ascontiguousarray(descriptors)).view(make_descriptor_dtype(dimension))


@numba.njit(cache=True, nogil=True)
def _dequantise_levels(levels: Bytes, steps: Floats) -> Floats:
    half = levels.shape[2]
    vectors = np.zeros((len(levels), 2 * half), np.float32)
    for row in range(len(levels)):
        low, high = vectors[row, :half], vectors[row, half:]
        for part in range(levels.shape[1]):
            step = steps[row, part]
            for i in range(half):
                packed = levels[row, part, i]
                low[i] += (np.float32(np.uint8(packed & 15)) - ZERO_POINT) * step
                high[i] += (np.float32(np.uint8(packed >> 4)) - ZERO_POINT) * step
    return vectors


@numba.njit(cache=True, nogil=True, locals={"total": numba.int32})
def _multiply_quantised(vectors: Integers, descriptors: Bytes, half_steps: Floats) -> Floats:
    dimension = vectors.shape[1]
    sums = np.zeros((len(vectors), len(descriptors)), np.float32)
    values = np.empty(dimension, np.int16)  # in half steps
    low, high = values[: dimension // 2], values[dimension // 2 :]
    for row in range(len(descriptors)):
        for part in range(descriptors.shape[1]):
            for i in range(len(low)):
                low[i] = 2 * (descriptors[row, part, i] & 15) - 15
            for i in range(len(high)):
                high[i] = 2 * (descriptors[row, part, i] >> 4) - 15
            for vector in range(len(vectors)):
                total = 0
                for i in range(dimension):
                    total += vectors[vector, i] * values[i]
                sums[vector, row] += np.float32(total) * half_steps[row, part]
    return sums
