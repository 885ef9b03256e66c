"""Fuzzy spatial relations between regions or objects, as degrees in [0, 1].

Each function takes record arrays `a` and `b` that broadcast together, paired within their photos.
views.sql defines the same degrees for regions.
"""

from collections.abc import Callable

import numpy as np

from regio_indexer.arrays import Floats, Records
from regio_indexer.describe.geometry import COORDINATE_SCALE, is_object
from regio_indexer.describe.topology import has_region

X, Y = 0, 1
# Centres this far apart satisfy a direction fully, whatever the region sizes. Tuned on COCO.
FULL_SEPARATION_DISTANCE = 0.15
PROXIMITY_DECAY_LENGTH = 0.15  # the gap over which proximity decays by a factor of e


def score_left_of(a: Records, b: Records) -> Floats:
    return _score_precedence(a, b, X)


def score_above(a: Records, b: Records) -> Floats:
    return _score_precedence(a, b, Y)


def score_near(a: Records, b: Records) -> Floats:
    """Bounding boxes can intersect where regions do not, so only adjacent regions score 1."""
    return _score_proximity(a, b, 0.8, PROXIMITY_DECAY_LENGTH)


def score_touching(a: Records, b: Records) -> Floats:
    """Objects in contact are often separated by a thin background strip, so a gap scores > 0."""
    return _score_proximity(a, b, 0.3, PROXIMITY_DECAY_LENGTH / 5)


def score_inside(a: Records, b: Records) -> Floats:
    """Return 1 if `b` encloses `a` clear of its edge; at most 1/2 if only a region's box does."""
    enclosed = has_region(a["within"], b) & ~has_region(a["touching"], b)
    box_overlap = (
        _compute_overlap_fraction(a, b, X) * _compute_overlap_fraction(a, b, Y)
    ) ** 2 * ~has_region(b["within"], a)
    return np.maximum(enclosed, np.where(is_object(b), box_overlap, box_overlap / 2))


def score_on(a: Records, b: Records) -> Floats:
    """Score `a` being in or near contact with `b`, and either on top of it or overlapping it."""
    x_overlap = _compute_overlap_fraction(a, b, X)
    resting = np.minimum(
        2 * np.maximum(x_overlap, _compute_overlap_fraction(b, a, X)), 1
    ) * _compute_centre_offset(a, b, Y)
    support: Floats = np.maximum(
        resting, 0.7 * (x_overlap * _compute_overlap_fraction(a, b, Y)) ** 2
    )
    return _score_proximity(a, b, 0.8, PROXIMITY_DECAY_LENGTH / 3) * support


RELATION_FUNCTIONS: dict[str, Callable[[Records, Records], Floats]] = {
    "left of": score_left_of,
    "right of": lambda a, b: score_left_of(b, a),
    "above": score_above,
    "below": lambda a, b: score_above(b, a),
    "on": score_on,
    "near": score_near,
    "touching": score_touching,
    "inside": score_inside,
    "containing": lambda a, b: score_inside(b, a),
}

DIRECTIONAL_RELATIONS = {"left of", "right of", "above", "below"}
# The score of a failed relation; tuned on COCO. Contact depends on exact outlines, which are often
# wrong. Direction does not, and two aligned instances have no direction.
CONTACT_SCORE_FLOOR, DIRECTION_SCORE_FLOOR = 0.3, 0.001


def score_relation(relation: str, a: Records, b: Records) -> Floats:
    """Return the score of `relation` between `a` and `b`. A score of 0.5 or more is a match."""
    degree = RELATION_FUNCTIONS[relation](a, b)
    return (
        apply_floor(degree**2, DIRECTION_SCORE_FLOOR)
        if relation in DIRECTIONAL_RELATIONS
        else apply_floor(degree, CONTACT_SCORE_FLOOR)
    )


def apply_floor(degree: Floats, floor: float) -> Floats:
    return floor + (1 - floor) * degree


def compute_extent(regions: Records, axis: int) -> tuple[Floats, Floats]:
    """Return the start and end of each region's box along `axis`, in [0, 1]."""
    box, scale = regions["box"], np.float32(COORDINATE_SCALE)
    return box[..., axis] / scale, box[..., axis + 2] / scale


def _score_precedence(a: Records, b: Records, axis: int) -> Floats:
    """Return 1 if `a` precedes `b` on `axis`, 1/2 if aligned, 0 if it follows.

    A gap on the other axis subtracts up to 1/10.
    """
    lateral_gap = np.clip(-_compute_overlap_length(a, b, 1 - axis) / FULL_SEPARATION_DISTANCE, 0, 1)
    degree: Floats = np.maximum((1 + _compute_centre_offset(a, b, axis)) / 2 - lateral_gap / 10, 0)
    return degree


def _compute_centre_offset(a: Records, b: Records, axis: int) -> Floats:
    """Return the centre offset; ±1 at FULL_SEPARATION_DISTANCE or when the boxes are disjoint."""
    (a0, a1), (b0, b1) = compute_extent(a, axis), compute_extent(b, axis)
    saturation = np.minimum((a1 - a0) + (b1 - b0), 2 * FULL_SEPARATION_DISTANCE)
    return np.clip(((b0 + b1) - (a0 + a1)) / saturation, -1, 1)


def _compute_overlap_length(a: Records, b: Records, axis: int) -> Floats:
    """Return the overlap of the boxes of `a` and `b` along `axis`; negative for a gap."""
    (a0, a1), (b0, b1) = compute_extent(a, axis), compute_extent(b, axis)
    return np.minimum(a1, b1) - np.maximum(a0, b0)


def _score_proximity(a: Records, b: Records, max_score: float, decay_length: float) -> Floats:
    """Return 1 for neighbours or intersecting objects; else `max_score`, decayed by the gap."""
    gap = np.sqrt(
        np.minimum(_compute_overlap_length(a, b, X), 0) ** 2
        + np.minimum(_compute_overlap_length(a, b, Y), 0) ** 2
    )
    in_contact = (
        has_region(a["neighbours"], b)
        | has_region(b["neighbours"], a)
        | (is_object(a) & is_object(b) & (gap == 0))
    )
    degree: Floats = np.maximum(in_contact, max_score * np.exp(-gap / decay_length))
    return degree


def _compute_overlap_fraction(a: Records, b: Records, axis: int) -> Floats:
    """Return the fraction of the extent of `a` along `axis` that overlaps `b`."""
    start, end = compute_extent(a, axis)
    return np.maximum(_compute_overlap_length(a, b, axis), 0) / (end - start)
