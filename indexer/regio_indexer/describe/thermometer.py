"""The classic profile's recall keys: thermometer codes, whose Hamming distance is an L1 distance.

Each feature's bit count is proportional to its weight in the distance that the key approximates.
"""

import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats
from regio_indexer.describe.appearance import view_appearance_records
from regio_indexer.describe.global_descriptor import view_global_records


def encode_thermometer(values: Floats, low: float, high: float, bit_count: int) -> Bools:
    """Return (rows, features * `bit_count`): `values` > uniform thresholds from `low` to `high`.

    The thresholds are offset per feature, which gives correlated features a finer resolution.
    """
    offsets = (np.arange(values.shape[1])[:, None] + 0.5) / values.shape[1]
    thresholds = low + (np.arange(bit_count) + offsets) * (high - low) / bit_count
    bits: Bools = values[..., None] > thresholds
    return bits.reshape(len(values), thresholds.size)


def encode_regions(descriptors: Bytes) -> Bytes:
    records = view_appearance_records(descriptors)
    mean = records["moments"][:, 0]
    codes = [
        encode_thermometer(records["match_texture"], 0.25, 2.75, 10),
        encode_thermometer(mean[:, :1], 0, 100, 64),
        encode_thermometer(np.arcsinh(mean[:, 1:] / 20), -2.5, 2.5, 112),
    ]
    return np.packbits(np.hstack(codes), axis=1)


def encode_photo(global_descriptor: Bytes) -> Bytes:
    record = view_global_records(global_descriptor)
    blocks = record["thumbnail"].reshape(4, 8, 4, 8, 3).mean(axis=(1, 3))
    # Dark bins have the largest weight in the distance, so they are merged the least.
    bins = np.add.reduceat(record["histogram"], [0, 1, 2, 4, 8, 16], axis=2)
    contrast, homogeneity, entropy = record["texture"].T[..., None]
    codes = [
        encode_thermometer(blocks.reshape(1, -1), 0, 256, 10),
        encode_thermometer(np.sqrt(bins).reshape(1, -1), 0, 1, 12),
        encode_thermometer(np.sqrt(contrast), 0, 3, 24),
        encode_thermometer(homogeneity, 0.4, 1, 24),
        encode_thermometer(entropy, 0, 5, 24),
    ]
    return np.packbits(np.hstack(codes))
