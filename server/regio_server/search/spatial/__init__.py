"""Spatial search: the query language, sketches, and the scoring of photos against them."""

from regio_server.search.spatial.beam_search import (
    ArrangementMatches,
    match_arrangement,
    match_disjuncts,
)
from regio_server.search.spatial.natural_language import Interpretation, interpret_text
from regio_server.search.spatial.parser import parse_query
from regio_server.search.spatial.plurals import to_singular
from regio_server.search.spatial.query import SpatialQuery
from regio_server.search.spatial.sketches import SketchBox, build_sketch_query
from regio_server.search.spatial.term_scores import WordEvidence

__all__ = [
    "ArrangementMatches",
    "Interpretation",
    "SketchBox",
    "SpatialQuery",
    "WordEvidence",
    "build_sketch_query",
    "interpret_text",
    "match_arrangement",
    "match_disjuncts",
    "parse_query",
    "to_singular",
]
