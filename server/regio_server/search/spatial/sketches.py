"""A query drawn as boxes (VisualSEEk). One full-frame colour is QBIC's query by colour."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

from regio_indexer.arrays import Box
from regio_indexer.describe.colours import COLOUR_NAMES
from regio_server.errors import InvalidArgumentError
from regio_server.search.spatial.noun_phrases import parse_colour
from regio_server.search.spatial.parser import MAX_QUERY_LENGTH
from regio_server.search.spatial.query import MAX_TERMS, And, Node, Relation, SpatialQuery, Term
from regio_server.search.spatial.relations import FULL_SEPARATION_DISTANCE


@dataclass(frozen=True)
class SketchBox:
    box: Box
    word: str = ""
    colour: str = ""  # a basic name or #rrggbb


def build_sketch_query(boxes: Sequence[SketchBox]) -> SpatialQuery:
    if not 1 <= len(boxes) <= MAX_TERMS:
        raise InvalidArgumentError(f"the sketch has {len(boxes)} boxes; draw from 1 to {MAX_TERMS}")
    terms = [_build_term(box, entity_index) for entity_index, box in enumerate(boxes)]
    return SpatialQuery(
        And(tuple(_relate_to_nearest(term, terms[: term.entity_index]) for term in terms))
    )


def _relate_to_nearest(term: Term, previous_terms: Sequence[Term]) -> Node:
    """Relate `term` by direction to the nearest earlier term FULL_SEPARATION_DISTANCE away."""
    candidates = []
    for other in previous_terms:
        if term.word and other.word and term.box and other.box:
            dx, dy = (
                (term.box[axis] + term.box[axis + 2] - other.box[axis] - other.box[axis + 2]) / 2
                for axis in (0, 1)
            )
            horizontal, vertical = (
                "left of" if dx > 0 else "right of",
                "above" if dy > 0 else "below",
            )
            if max(abs(dx), abs(dy)) >= FULL_SEPARATION_DISTANCE:
                candidates.append(
                    (
                        hypot(dx, dy),
                        Relation(other, horizontal if abs(dx) > abs(dy) else vertical, term),
                    )
                )
    return min(candidates, key=lambda candidate: candidate[0])[1] if candidates else term


def _build_term(sketch_box: SketchBox, entity_index: int) -> Term:
    name = f"box {entity_index + 1} of the sketch"
    x0, y0, x1, y1 = sketch_box.box
    if not (0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1):
        raise InvalidArgumentError(
            f"{name} is {sketch_box.box}; give x0 < x1 and y0 < y1, from 0 to 1"
        )
    if len(sketch_box.word) > MAX_QUERY_LENGTH:
        raise InvalidArgumentError(
            f"the word of {name} is too long; use {MAX_QUERY_LENGTH} characters"
        )
    word, colour = " ".join(sketch_box.word.lower().split()), sketch_box.colour.strip().lower()
    if colour and not parse_colour(colour):
        raise InvalidArgumentError(
            f"{name} has the unknown colour {colour[:40]!r};"
            f" use #rrggbb or {', '.join(COLOUR_NAMES)}"
        )
    if not word and not colour:
        raise InvalidArgumentError(f"{name} is empty; give it a word, a colour or both")
    return Term(
        word,
        colours=(parse_colour(colour),) if colour else (),
        box=(x0, y0, x1, y1),
        entity_index=entity_index,
    )
