"""The learned profile's similarity metrics and binary codes."""

import numpy as np

from regio_indexer.arrays import Bytes, Floats, normalise_l2
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.embeddings import (
    compute_binary_codes,
    compute_cluster_codes,
    compute_dot_products,
    dequantise_vectors,
    read_norms,
)
from regio_indexer.profiles.base import CODE_BITS
from regio_indexer.tuning import REGION_COSINE_STD

# Binary codes per photo, for regions and for objects. Each costs 550 bytes and an HNSW insertion.
REGION_CLUSTER_COUNT, OBJECT_CLUSTER_COUNT = 12, 6


def fit_statistics(sample: RegionBatch) -> Floats:
    """Return the mean region vector and the mean photo vector of `sample`, concatenated.

    Each is shrunk towards the model's centre by a pseudo-count of one photo, so that a collection
    of one photo is not centred to zero.
    """
    means = [
        dequantise_vectors(rows).mean(axis=0)
        for rows in (sample.descriptors, sample.global_descriptors)
    ]
    return np.asarray(np.concatenate(means) * len(sample) / (len(sample) + 1))


def unpack_means(statistics: Floats) -> Floats:
    """Return the mean region and photo vectors; zeros (the model's centre) if not yet fitted."""
    return statistics.reshape(2, -1) if len(statistics) else np.zeros((2, CODE_BITS), np.float32)


def to_unit_vectors(descriptors: Bytes, statistics: Floats) -> Floats:
    return normalise_l2(dequantise_vectors(descriptors) - unpack_means(statistics)[0])


def compute_region_similarity(query: Bytes, descriptors: Bytes, statistics: Floats) -> Floats:
    cosines = compute_centred_cosines(
        to_unit_vectors(query, statistics), descriptors, unpack_means(statistics)[0]
    )
    return cosines / REGION_COSINE_STD


def compute_photo_similarities(
    query: Bytes, global_descriptors: Bytes, statistics: Floats
) -> Floats:
    mean = unpack_means(statistics)[1]
    return np.asarray(
        np.clip(
            (
                1
                + compute_centred_cosines(
                    normalise_l2(dequantise_vectors(query) - mean), global_descriptors, mean
                ).T
            )
            / 2,
            0,
            1,
        )
    )


def compute_centred_cosines(unit_vectors: Floats, descriptors: Bytes, mean: Floats) -> Floats:
    """Return (unit vectors, rows) cosines to `descriptors` minus `mean`, without dequantising."""
    dot_products = compute_dot_products(np.vstack([unit_vectors, mean]), descriptors)
    squared_norms = read_norms(descriptors) ** 2 - 2 * dot_products[-1] + mean @ mean
    centred = dot_products[:-1] - (unit_vectors @ mean)[:, None]
    return np.asarray(centred / np.sqrt(np.maximum(squared_norms, 1e-6)))


def encode_photo(global_descriptor: Bytes) -> Bytes:
    return np.asarray(compute_binary_codes(global_descriptor)[0])


encode_regions = compute_binary_codes


def compute_index_codes(photo: RegionBatch) -> Bytes:
    groups = (~photo.is_object, REGION_CLUSTER_COUNT), (photo.is_object, OBJECT_CLUSTER_COUNT)
    return np.vstack(
        [
            compute_cluster_codes(photo.descriptors[mask], cluster_count)
            for mask, cluster_count in groups
            if mask.any()
        ]
    )
