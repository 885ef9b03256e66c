"""The classic profile's similarity of regions (thesis, 3.20 and 3.21) and of photos (2.12)."""

import numpy as np

from regio_indexer.arrays import Bytes, Floats, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.appearance import (
    APPEARANCE_DIMENSION,
    extract_appearance_features,
    view_appearance_records,
)
from regio_indexer.describe.dominant_colours import compute_colour_distances
from regio_indexer.describe.gabor import compute_texture_distances
from regio_indexer.describe.global_descriptor import compute_global_distances

# Tuned on the Wang data set.
MATCH_WEIGHTS = np.array([0.75, 0.25], np.float32)  # 3.20: texture, colour

# About a quarter of the distances' standard deviations among typical photos. These lower bounds
# prevent division by zero in a collection of one photo or of duplicates.
MIN_MATCH_STD = (2, 0.1)
MIN_GLOBAL_STD = (0.01, 20_000, 0.4, 0.02, 0.2, 2)
CALIBRATION_REGIONS, CALIBRATION_PHOTOS = 500, 64  # sample sizes for all-pairs distances

STATISTICS_DTYPE = np.dtype(
    [
        ("match_mean", "f4", 2),
        ("match_deviation", "f4", 2),
        ("global_range", "f4", 6),  # the distance that is normalised to 1
        ("appearance_mean", "f4", APPEARANCE_DIMENSION),
    ]
)


def fit_statistics(sample: RegionBatch) -> Floats:
    regions = sample.descriptors[:: len(sample.descriptors) // CALIBRATION_REGIONS + 1]
    photos = sample.global_descriptors[:: len(sample) // CALIBRATION_PHOTOS + 1]
    match_distances = _compute_match_distances(regions, regions).reshape(2, -1)
    global_distances = np.concatenate([compute_global_distances(photo, photos) for photo in photos])
    statistics = (
        match_distances.mean(axis=1),
        np.maximum(match_distances.std(axis=1), MIN_MATCH_STD),
        global_distances.mean(axis=0)
        + 3 * np.maximum(global_distances.std(axis=0), MIN_GLOBAL_STD),
        extract_appearance_features(regions).mean(axis=0),
    )
    return np.array([statistics], STATISTICS_DTYPE).view(np.float32)


def compute_region_similarity(query: Bytes, descriptors: Bytes, statistics: Floats) -> Floats:
    """Return the negated weighted sum (3.20) of the normalised distances (3.21)."""
    record = _view_statistics(statistics)
    weights = MATCH_WEIGHTS / record["match_deviation"]
    distances = np.tensordot(weights, _compute_match_distances(query, descriptors), 1)
    return float(weights @ record["match_mean"]) - distances


def compute_photo_similarities(
    query: Bytes, global_descriptors: Bytes, statistics: Floats
) -> Floats:
    distances = (
        compute_global_distances(query, global_descriptors)
        / _view_statistics(statistics)["global_range"]
    )
    similarities: Floats = np.maximum(1 - distances, 0)
    return similarities


def to_unit_vectors(descriptors: Bytes, statistics: Floats) -> Floats:
    return normalise_l2(
        extract_appearance_features(descriptors) - _view_statistics(statistics)["appearance_mean"]
    )


def _compute_match_distances(query: Bytes, descriptors: Bytes) -> Floats:
    """Return the (2, query rows, rows) texture and colour distances."""
    query_records, row_records = (
        view_appearance_records(query),
        view_appearance_records(descriptors),
    )
    textures = (
        records["match_texture"].astype(np.float32) for records in (query_records, row_records)
    )
    return np.stack(
        [
            compute_texture_distances(*textures),
            compute_colour_distances(query_records["colours"], row_records["colours"]),
        ]
    )


def _view_statistics(statistics: Floats) -> np.void:
    record: np.void = np.ascontiguousarray(statistics, np.float32).view(STATISTICS_DTYPE)[0]
    return record
