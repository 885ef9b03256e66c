"""Gabor texture (thesis, 3.9 to 3.13), with the filter design of Manjunath and Ma (1996).

The photo is transformed once, by FFT. Each filter has a narrow passband, so the inverse FFT covers
only the part of the spectrum around that band, which gives the response on a coarser grid.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numba
import numpy as np
from scipy import fft

from regio_indexer.arrays import Floats, Integers, Pixels

WORKING_AREA = 256 * 256  # photos are resized to this many pixels, so texture scales are comparable
MIN_FREQUENCY, MAX_FREQUENCY = 0.04, 0.35  # centre frequencies, in cycles per pixel
PADDING = 12  # pixels of symmetric padding, against wrap-around in the FFT
SIDE_MULTIPLE = 24  # such side lengths have a fast FFT, and are divisible by every bank's stride


@dataclass(frozen=True)
class FilterBank:
    scale_count: int
    orientation_count: int
    stride: int  # pixels between samples of the response; wider bands need a smaller stride


CLASS_BANK = FilterBank(4, 4, stride=2)  # section 3.2.2.2
MATCH_BANK = FilterBank(6, 8, stride=4)  # section 3.3.1.1


def compute_spectrum(pixels: Pixels) -> Floats:
    """Return the 2-D FFT of `pixels` in greyscale, resized to about WORKING_AREA."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    scale = np.sqrt(WORKING_AREA / grey.size)
    height, width = (
        max(round(side * scale / SIDE_MULTIPLE), 1) * SIDE_MULTIPLE for side in grey.shape
    )
    grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    transform: Floats = fft.fft2(np.pad(grey - grey.mean(), PADDING, "symmetric"), norm="forward")
    return transform


def compute_responses(spectrum: Floats, bank: FilterBank) -> Floats:
    """Return (rows, columns, scales * orientations) magnitudes in grey levels, finest first."""
    indices, gains = _build_filters(spectrum.shape, bank)
    filtered = fft.ifft2(spectrum.take(indices) * gains, norm="forward", overwrite_x=True)
    margin = PADDING // bank.stride
    return np.ascontiguousarray(
        np.abs(filtered)[:, margin:-margin, margin:-margin].transpose(1, 2, 0)
    )


@numba.njit(cache=True, nogil=True, fastmath=True)
def compute_texture_distances(query: Floats, candidates: Floats) -> Floats:
    """Return (query, candidates) Manhattan distances between float32 rows (section 3.3.1.1)."""
    distances = np.empty((len(query), len(candidates)), np.float32)
    for candidate, row in np.ndindex(len(candidates), len(query)):
        total = np.float32(0)
        for feature in range(query.shape[1]):
            total += abs(query[row, feature] - candidates[candidate, feature])
        distances[row, candidate] = total
    return distances


def compute_filter_gain(
    u: Floats, v: Floats, bank: FilterBank, scale: int, orientation: int
) -> Floats:
    """Return one filter's frequency response at (`u`, `v`), with a peak of 1.

    Adjacent filters intersect at half their peak.
    """
    ratio = (MAX_FREQUENCY / MIN_FREQUENCY) ** (1 / (bank.scale_count - 1))  # a, in 3.10
    half_peak = np.sqrt(2 * np.log(2))
    centre, angle = _compute_filter_centre(bank, scale, orientation)
    width = (ratio - 1) / (ratio + 1)
    sigma_along = centre * width / half_peak
    sigma_across = (
        centre * np.tan(np.pi / (2 * bank.orientation_count)) * np.sqrt(1 - width**2) / half_peak
    )
    along = u * np.cos(angle) + v * np.sin(angle)  # 3.11
    across = v * np.cos(angle) - u * np.sin(angle)  # 3.12
    gains: Floats = np.exp(
        -(((along - centre) / sigma_along) ** 2 + (across / sigma_across) ** 2) / 2
    )
    return np.where((u == 0) & (v == 0), 0, gains)  # zero DC gain, for invariance to brightness


def _compute_filter_centre(bank: FilterBank, scale: int, orientation: int) -> tuple[float, float]:
    """Return a filter's centre frequency and its angle in radians (3.13)."""
    centre = MAX_FREQUENCY * (MIN_FREQUENCY / MAX_FREQUENCY) ** (scale / (bank.scale_count - 1))
    return centre, orientation * np.pi / bank.orientation_count


@lru_cache(maxsize=16)
def _build_filters(shape: tuple[int, int], bank: FilterBank) -> tuple[Integers, Floats]:
    """Return each filter's passband, as flat indices into the spectrum, and its gains there."""
    height, width = shape
    indices, gains = [], []
    for scale, orientation in np.ndindex(bank.scale_count, bank.orientation_count):
        centre, angle = _compute_filter_centre(bank, scale, orientation)
        rows = _compute_band_indices(centre * np.sin(angle), height, bank.stride)[:, None]
        columns = _compute_band_indices(centre * np.cos(angle), width, bank.stride)
        indices.append(rows % height * width + columns % width)
        gains.append(compute_filter_gain(columns / width, rows / height, bank, scale, orientation))
    return np.array(indices), np.array(gains, np.float32)


def _compute_band_indices(frequency: float, side: int, stride: int) -> Integers:
    return round(frequency * side) - side // stride // 2 + np.arange(side // stride)
