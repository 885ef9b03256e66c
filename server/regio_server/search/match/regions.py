"""Aggregate region similarities into photo scores."""

from dataclasses import dataclass
from typing import Literal

import numba
import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.colours import FRACTION_SCALE, to_lab
from regio_indexer.describe.geometry import COORDINATE_SCALE, CORRELATION_SCALE
from regio_indexer.describe.topology import has_region

MatchingRule = Literal["nearest", "integrated"]

# Chosen on Wang with both profiles: a larger weight starts to cost precision.
DEFAULT_RULE: MatchingRule = "nearest"
DEFAULT_LAYOUT_WEIGHT = 0.25

# The mean and standard deviation of each distance between two random regions of Wang.
COLOUR_DISTANCE_STATISTICS = 1.2, 0.4
SHAPE_DISTANCE_STATISTICS = 1.5, 0.7
DIRECTION_WEIGHT = 0.75  # of direction in the layout agreement; adjacency has the remainder


@dataclass(frozen=True)
class RegionMatches:
    scores: Floats  # (photos,), in the similarities' standard deviations
    region_indices: Integers  # (photos, query rows): the matched row's index within its photo


def match_regions(
    similarity: Floats, query: Records, batch: RegionBatch, rule: MatchingRule, layout_weight: float
) -> RegionMatches:
    """Score the photos of `batch` from `similarity`, with shape (query rows, batch rows).

    `rule` "nearest" is the thesis's 3.22: each query region is matched to the most similar region
    on any level, weighted by area. "integrated" is SIMPLIcity's rule, between the two partitions.
    Preserving all pairwise relations adds `layout_weight`; reversing them lowers the score.
    """
    weights = query["area"].astype(np.float64)
    if rule == "integrated" and query["counted"].any():
        weights *= query["counted"]
    weights /= weights.sum()
    best, rows = _match_nearest_regions(similarity, batch.row_offsets)
    if rule == "nearest":
        scores: Floats = best @ weights
    else:
        areas = batch.regions["area"] * batch.regions["counted"] / COORDINATE_SCALE
        scores = _match_integrated_regions(similarity, batch.row_offsets, weights, areas, rows)
    if layout_weight:
        scores += layout_weight * _compute_layout_agreement(query, weights, batch.regions, rows)
    return RegionMatches(scores, rows - batch.row_offsets[:-1, None])


def compute_colour_similarity(region: Records, regions: Records) -> Floats:
    """Return (rows,) z-scores of similarity in named-colour fractions and mean colour."""
    histogram_distance = (
        np.abs(regions["colours"] - region["colours"].astype(np.float32)).sum(axis=1)
        / 2
        / FRACTION_SCALE
    )
    lab_distance = compute_lab_distances(region, regions)[0] / 100
    return _standardise_distances(histogram_distance + lab_distance, COLOUR_DISTANCE_STATISTICS)


def compute_lab_distances(query: Records, regions: Records) -> Floats:
    """Return (query rows, rows) CIELAB distances between mean colours."""
    query_lab, regions_lab = to_lab(query["mean"]), to_lab(regions["mean"]).T.copy()
    squares = sum((query_lab[:, [channel]] - regions_lab[channel]) ** 2 for channel in range(3))
    return np.asarray(np.sqrt(squares))


def compute_shape_similarity(region: Records, regions: Records) -> Floats:
    """Return (rows,) z-scores of scale-invariant similarity in moments and Fourier descriptor."""
    return _standardise_distances(
        np.linalg.norm(_extract_shape_features(regions) - _extract_shape_features(region), axis=0),
        SHAPE_DISTANCE_STATISTICS,
    )


def _standardise_distances(distances: Floats, mean_and_std: tuple[float, float]) -> Floats:
    return (mean_and_std[0] - distances) / mean_and_std[1]


def _extract_shape_features(regions: Records) -> Floats:
    """Return aspect ratio, slant, solidity and harmonics, scaled to about equal weight."""
    width, height = regions["spread"].T.astype(np.float32)
    solidity = np.log(regions["area"] / (width * height))
    harmonics = regions["fourier"].T * np.float32(4 / FRACTION_SCALE)
    return np.vstack(
        [
            np.log(width / height),
            regions["slant"] / np.float32(CORRELATION_SCALE),
            solidity,
            harmonics,
        ]
    )


def _compute_layout_agreement(
    query: Records, weights: Floats, regions: Records, rows: Integers
) -> Floats:
    """Return (photos,) agreements, from -DIRECTION_WEIGHT to 1 (all pair relations preserved)."""
    pairs = np.outer(weights, weights) * ~has_region(query["sharing"][:, None], query)
    np.fill_diagonal(pairs, 0)
    if not pairs.any():
        return np.zeros(len(rows))
    matched = regions.take(rows)
    agreement: Floats = _sum_pair_agreement(
        pairs / pairs.sum(),
        query["centre"].astype(np.float64),
        has_region(query["neighbours"][:, None], query),
        matched["centre"].astype(np.float64),
        has_region(matched["neighbours"][:, :, None], matched[:, None]),
    )
    return agreement


@numba.njit(cache=True, nogil=True)
def _sum_pair_agreement(
    pair_weights: Floats,
    query_centres: Floats,
    query_adjacency: Bools,
    matched_centres: Floats,
    matched_adjacency: Bools,
) -> Floats:
    agreement = np.zeros(len(matched_centres))
    for a in range(len(pair_weights)):
        for b in range(a):
            x, y = (
                query_centres[a, 0] - query_centres[b, 0],
                query_centres[a, 1] - query_centres[b, 1],
            )
            for photo in range(len(matched_centres)):
                u, v = (
                    matched_centres[photo, a, 0] - matched_centres[photo, b, 0],
                    matched_centres[photo, a, 1] - matched_centres[photo, b, 1],
                )
                cosine = (x * u + y * v) / (np.sqrt((x * x + y * y) * (u * u + v * v)) + 1)
                same_adjacency = query_adjacency[a, b] == matched_adjacency[photo, a, b]
                agreement[photo] += (
                    2
                    * pair_weights[a, b]
                    * (DIRECTION_WEIGHT * cosine + (1 - DIRECTION_WEIGHT) * same_adjacency)
                )
    return agreement


@numba.njit(cache=True, nogil=True)
def _match_nearest_regions(similarity: Floats, row_offsets: Integers) -> tuple[Floats, Integers]:
    """Return the highest similarity and its batch row, each with shape (photos, query rows)."""
    best = np.empty((len(row_offsets) - 1, len(similarity)))
    rows = np.empty(best.shape, np.int64)
    for region in range(len(similarity)):
        for photo in range(len(best)):
            max_similarity, best_row = -np.inf, row_offsets[photo]
            for row in range(row_offsets[photo], row_offsets[photo + 1]):
                if similarity[region, row] > max_similarity:
                    max_similarity, best_row = similarity[region, row], row
            best[photo, region], rows[photo, region] = max_similarity, best_row
    return best, rows


@numba.njit(cache=True, nogil=True)
def _match_integrated_regions(
    similarity: Floats, row_offsets: Integers, weights: Floats, areas: Floats, rows: Integers
) -> Floats:
    """Match by "most similar, highest priority" (Wang, Li and Wiederhold, 2001).

    Greedily assign as much area as possible to the most similar pair with unassigned area, until
    none remains. Updates `rows` in place to the region with most of each query region's area.
    """
    scores = np.zeros(len(row_offsets) - 1)
    for photo in range(len(scores)):
        counted = row_offsets[photo] + np.flatnonzero(
            areas[row_offsets[photo] : row_offsets[photo + 1]]
        )
        supply, demand, max_amounts = weights.copy(), areas[counted], np.zeros(len(weights))
        while True:
            max_similarity, source, target = -np.inf, -1, -1
            for region in range(len(supply)):
                if supply[region] > 0:
                    for other in range(len(counted)):
                        if (
                            demand[other] > 0
                            and similarity[region, counted[other]] > max_similarity
                        ):
                            max_similarity, source, target = (
                                similarity[region, counted[other]],
                                region,
                                other,
                            )
            if source < 0:
                break
            amount = min(supply[source], demand[target])
            scores[photo] += amount * max_similarity
            supply[source] -= amount
            demand[target] -= amount
            if amount > max_amounts[source]:
                max_amounts[source], rows[photo, source] = amount, counted[target]
    return scores
