"""Score each region and object against one term: its word, count, colour, size and position."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from regio_indexer.arrays import Bools, Box, Floats, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.colours import COLOUR_NAMES, FRACTION_SCALE, to_lab
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_server.search.score_fusion import conjoin_scores
from regio_server.search.spatial.parts import pool_colours
from regio_server.search.spatial.query import MONOCHROME, Term, parse_hex_colour
from regio_server.search.spatial.relations import X, Y, apply_floor, compute_extent

# The score of an instance with the wrong colour, size or position: below a match, but above an
# absent instance. A sketch box only orders the matches. A colour patch has no other evidence.
ATTRIBUTE_SCORE_FLOOR, BOX_SCORE_FLOOR, PATCH_SCORE_FLOOR = 0.25, 0.75, 0.05
# Applied to the ratio of a row's probability to its photo's maximum. Tuned on COCO.
RELATIVE_PROBABILITY_EXPONENT = 4
# An instance matches a colour from this pixel fraction, and scores 1 at three times that. Shadows
# are ubiquitous, so SHADOW_COLOURS need more. Calibrated on the colours in COCO's captions.
MIN_COLOUR_FRACTION, MIN_SHADOW_FRACTION = 0.13, 0.33
MAX_CHROMA = 4.0  # in CIELAB, of any region of a monochrome photo; it allows a slight tint
HALF_SCORE_LAB_DISTANCE = 30  # the CIELAB distance at which a #rrggbb colour scores 0.5
SMALL_AREA, LARGE_AREA = 0.02, 0.15  # fractions of the photo's area
BOX_POSITION_TOLERANCE = 0.2  # the error of a sketch box that scores 0.5, as a photo fraction
POSITION_EDGES = {"left": (X, 0), "right": (X, 1), "top": (Y, 0), "bottom": (Y, 1)}
SHADOW_COLOURS = "black", "grey"
EPSILON = 1e-9


@dataclass(frozen=True)
class WordEvidence:
    """Per-row evidence for one word."""

    probabilities: Floats  # (rows,); the maximum over a photo's rows is the photo's probability
    is_instance: Bools  # (rows,): true for one row per distinct instance
    is_labelled: Bools | None = None  # (rows,): the top label is the word's class; None if no class


@dataclass(frozen=True)
class TermScores:
    """Both arrays have shape (rows,) and values in [0, 1]."""

    scores: Floats  # the score if this row is assigned to the term
    instance_probabilities: Floats  # the probability that the row is a distinct matching instance


def score_term(term: Term, batch: RegionBatch, evidence: Mapping[str, WordEvidence]) -> TermScores:
    if term.word in COLOUR_NAMES and term.word not in evidence:  # no class is called "orange"
        term = replace(term, word="", colours=term.colours or (term.word,))
    if term.word == MONOCHROME and term.word not in evidence:
        return TermScores(
            _score_monochrome(batch)[batch.photo_indices], np.zeros(len(batch.regions))
        )
    if not term.word:
        scores = _score_wordless_term(term, batch) * ~batch.is_object
        return TermScores(scores, np.zeros_like(scores))

    word_evidence = evidence[term.word]
    attribute_scores = _score_colours(term, _select_colours(term, batch, word_evidence))
    attribute_scores += [
        apply_floor(degree, ATTRIBUTE_SCORE_FLOOR)
        for degree in _score_size_and_position(term, batch.regions)
    ]
    if term.box:
        attribute_scores.append(
            apply_floor(_score_box_alignment(term.box, batch.regions), BOX_SCORE_FLOOR)
        )
    instance_scores = (
        reduce(conjoin_scores, attribute_scores, word_evidence.probabilities)
        * word_evidence.is_instance
    )
    if term.has_count:
        return TermScores(
            _score_count(term, instance_scores, batch)[batch.photo_indices]
            * _compute_relative_weights(instance_scores, batch),
            instance_scores,
        )
    photo_scores = batch.reduce_max(word_evidence.probabilities)[batch.photo_indices]
    return TermScores(
        reduce(
            conjoin_scores,
            attribute_scores,
            photo_scores * _compute_relative_weights(word_evidence.probabilities, batch),
        ),
        instance_scores,
    )


def _select_colours(term: Term, batch: RegionBatch, evidence: WordEvidence) -> Records:
    """Return `batch.regions`, with pooled colours in photos where a region matches the word."""
    if evidence.is_labelled is None or not (term.colours or term.excluded_colours):
        return batch.regions
    by_regions = (
        batch.reduce_max(evidence.probabilities * ~batch.is_object)[batch.photo_indices] > 0
    )
    is_part = evidence.is_labelled & by_regions & (batch.regions["first_level"] == 0)
    return pool_colours(batch, is_part) if is_part.any() else batch.regions


def _score_colours(term: Term, regions: Records) -> list[Floats]:
    """Return scores for each colour of `term`. A row matches `black` or `non-black`, never both."""

    def measure_colour(colour: str) -> Floats:
        min_fraction = MIN_SHADOW_FRACTION if colour in SHADOW_COLOURS else MIN_COLOUR_FRACTION
        return _compute_colour_fraction(colour, regions) / min_fraction

    scores: list[Floats] = [
        np.interp(
            measure_colour(colour) * len(term.colours),
            (0, 1, 3),
            (ATTRIBUTE_SCORE_FLOOR, MATCH_THRESHOLD, 1),
        )
        for colour in term.colours
    ]
    return scores + [
        np.interp(
            measure_colour(colour), (0, 1, 3), (1, MATCH_THRESHOLD - EPSILON, ATTRIBUTE_SCORE_FLOOR)
        )
        for colour in term.excluded_colours
    ]


def _score_monochrome(batch: RegionBatch) -> Floats:
    """Return (photos,) scores that match if no region's mean chroma exceeds MAX_CHROMA."""
    chroma = np.hypot(*to_lab(batch.regions["mean"])[:, 1:].T)
    return np.asarray(np.exp2(-batch.reduce_max(chroma) / MAX_CHROMA))


def _compute_relative_weights(probabilities: Floats, batch: RegionBatch) -> Floats:
    """Return 1 for each photo's best row, so that position cannot favour an improbable row."""
    best = batch.reduce_max(probabilities)[batch.photo_indices]
    return np.asarray(
        (probabilities / np.where(best > 0, best, 1)) ** RELATIVE_PROBABILITY_EXPONENT
    )


def _score_count(term: Term, instance_probabilities: Floats, batch: RegionBatch) -> Floats:
    """Return (photos,) scores that match iff the instance count is in the range of `term`."""
    ranked = -np.sort(-batch.pad_rows(instance_probabilities, 0), axis=1)
    ranked = np.pad(ranked, ((0, 0), (0, term.max_count or term.min_count)))
    last_required = ranked[:, max(term.min_count, 1) - 1]
    if term.max_count is None:
        return np.asarray(np.maximum(last_required, EPSILON * ranked[:, 0]))
    first_excess = ranked[:, term.max_count]
    in_range = (last_required >= MATCH_THRESHOLD) & (first_excess < MATCH_THRESHOLD)
    scores = np.where(in_range, MATCH_THRESHOLD, 0) + (last_required - first_excess) * (
        MATCH_THRESHOLD - EPSILON
    )
    return np.asarray(np.maximum(scores, EPSILON * ranked[:, 0]))


def _score_wordless_term(term: Term, batch: RegionBatch) -> Floats:
    regions = batch.regions
    fractions = [_compute_colour_fraction(colour, regions) for colour in term.colours]
    if term.box:
        return _score_colour_box(term.box, fractions[0], batch)
    degrees = [
        _score_colour_patch(np.minimum(fraction * len(fractions), 1), regions)
        for fraction in fractions
    ]
    degrees += [1 - _compute_colour_fraction(colour, regions) for colour in term.excluded_colours]
    degrees += _score_size_and_position(term, regions)
    return reduce(
        conjoin_scores,
        (apply_floor(degree, PATCH_SCORE_FLOOR) for degree in degrees),
        np.ones(len(regions)),
    )


def _score_size_and_position(term: Term, regions: Records) -> list[Floats]:
    degrees = [_score_position(position, regions) for position in term.position.split()]
    if term.size:
        large = np.log(regions["area"] / np.float32(COORDINATE_SCALE * SMALL_AREA)) / np.log(
            LARGE_AREA / SMALL_AREA
        )
        degrees.append(np.clip(large if term.size == "large" else 1 - large, 0, 1))
    return degrees


def _compute_colour_fraction(colour: str, regions: Records) -> Floats:
    if colour in COLOUR_NAMES:
        fraction: Floats = regions["colours"][:, COLOUR_NAMES.index(colour)] / np.float32(
            FRACTION_SCALE
        )
    else:
        difference = (
            to_lab(regions["mean"]) - to_lab(parse_hex_colour(colour))
        ) / HALF_SCORE_LAB_DISTANCE
        fraction = np.exp2(-np.einsum("ij,ij->i", difference, difference))
    return fraction


def _score_colour_patch(fraction: Floats, regions: Records) -> Floats:
    """Score a colour term with no word: the region must be nearly uniform and not tiny."""
    area: Floats = regions["area"] / np.float32(COORDINATE_SCALE)
    return fraction**2 * area / (area + SMALL_AREA / 20)


def _score_position(position: str, regions: Records) -> Floats:
    """Return 1 for a centroid in the outer quarter (or at the centre), 0 beyond the midline."""
    centres = regions["centre"] / np.float32(COORDINATE_SCALE)
    if position == "centre":
        margin = 0.35 - np.hypot(centres[:, X] - 0.5, centres[:, Y] - 0.5)
    else:
        axis, edge = POSITION_EDGES[position]
        margin = 0.5 - np.abs(centres[:, axis] - edge)
    degree: Floats = np.clip(margin / 0.25, 0, 1)
    return degree


def _score_box_alignment(box: Box, regions: Records) -> Floats:
    """Score alignment with `box`. Users sketch position more accurately than size."""
    error = np.zeros(len(regions), np.float32)
    for axis in (X, Y):
        start, end = compute_extent(regions, axis)
        start, end = start - box[axis], end - box[axis + 2]
        error += ((start + end) / 2) ** 2 + ((end - start) / 3) ** 2
    degree: Floats = np.exp2(-error / BOX_POSITION_TOLERANCE**2)
    return degree


def _score_colour_box(box: Box, fraction: Floats, batch: RegionBatch) -> Floats:
    """Score a colour-only sketch box by the fraction of `box` that has the colour.

    Sketch boxes are imprecise, so a fraction of 0.25 is a match.
    """
    regions = batch.regions
    weights = regions["area"] * (regions["first_level"] == 0).astype(np.float32)
    for axis in (X, Y):
        start, end = compute_extent(regions, axis)
        overlap = np.minimum(end, box[axis + 2]) - np.maximum(start, box[axis])
        weights *= np.maximum(
            overlap / (end - start), PATCH_SCORE_FLOOR * (box[axis + 2] - box[axis])
        )
    amounts = weights * fraction
    coloured_area, total_area = np.add.reduceat([amounts, weights], batch.row_offsets[:-1], axis=1)
    return np.asarray(
        np.sqrt(coloured_area / (total_area + EPSILON) + EPSILON)[batch.photo_indices]
        * _compute_relative_weights(amounts + EPSILON, batch)
    )
