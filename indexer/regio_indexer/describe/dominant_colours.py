"""MPEG-7 dominant colours (thesis, 3.17), and the thesis's distance between them (3.19)."""

import numba
import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers
from regio_indexer.describe.palette import fit_palette

DOMINANT_COLOUR_COUNT = 5  # section 3.3.1.2
INDEXING_THRESHOLD = 8.0  # T_d in LUV units: below MPEG-7's 10 to 20, to separate similar shades
MATCHING_THRESHOLD = 40.0  # T_d and d_max (alpha is 1); tuned on Wang's photos
SAMPLE_COUNT = 256  # pixels clustered per region


def extract_dominant_colours(luv: Floats, leaves: Integers, members: Bools) -> Floats:
    """Return (regions, DOMINANT_COLOUR_COUNT, 4): L, u, v and fraction, by descending fraction.

    Unused entries have fraction 0.
    """
    order = np.argsort(leaves, axis=None, kind="stable")
    pixels_by_leaf = np.split(order, np.cumsum(np.bincount(leaves.ravel()))[:-1])
    dominant = np.zeros((len(members), DOMINANT_COLOUR_COUNT, 4))
    for region, leaf_mask in enumerate(members):
        indices = np.concatenate([pixels_by_leaf[leaf] for leaf in np.flatnonzero(leaf_mask)])
        colours = luv.reshape(-1, 3)[indices[:: len(indices) // SAMPLE_COUNT | 1]]
        weights = np.ones(len(colours), np.float32)
        centres, fractions = fit_palette(
            colours, weights, DOMINANT_COLOUR_COUNT, INDEXING_THRESHOLD
        )
        dominant[region, : len(fractions), :3], dominant[region, : len(fractions), 3] = (
            centres,
            fractions,
        )
    return dominant


def compute_colour_distances(query: Floats, candidates: Floats) -> Floats:
    """Return (query, candidates) distances by 3.19, from -1 (one identical colour) to 1."""
    columns = np.ascontiguousarray(candidates.transpose(1, 2, 0), np.float32)
    distances: Floats = _compute_distances(query.astype(np.float32), columns)
    return distances


@numba.njit(cache=True, nogil=True, fastmath=True)
def _compute_distances(query: Floats, columns: Floats) -> Floats:
    """The last axis of `columns` indexes the candidates, so that the inner loop is vectorised."""
    distances = np.ones((len(query), columns.shape[2]), np.float32)
    threshold = np.float32(MATCHING_THRESHOLD)
    for row, query_colour, candidate_colour in np.ndindex(
        len(query), DOMINANT_COLOUR_COUNT, DOMINANT_COLOUR_COUNT
    ):
        lightness, u, v, fraction = query[row, query_colour]
        row_distances, candidates = distances[row], columns[candidate_colour]
        for index in range(len(row_distances) if fraction else 0):
            dl, du, dv = (
                candidates[0, index] - lightness,
                candidates[1, index] - u,
                candidates[2, index] - v,
            )
            distance = np.sqrt(dl * dl + du * du + dv * dv)
            similarity = max(np.float32(1) - distance / threshold, np.float32(0))
            row_distances[index] -= np.float32(2) * similarity * fraction * candidates[3, index]
    return distances
