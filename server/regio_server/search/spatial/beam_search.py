"""Assign each photo's regions and objects to the terms of a query, by beam search.

Each term is tried on a photo's top BEAM_WIDTH rows, and only the top BEAM_WIDTH partial assignments
are kept, so the cost is linear in the number of terms. Photos are the last and longest axis of
every array. Each disjunct has its own beam, so that it cannot displace another's assignments.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from regio_indexer.arrays import Floats, Integers
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.topology import has_region
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_server.search.score_fusion import conjoin_scores
from regio_server.search.spatial.builders import split_query
from regio_server.search.spatial.query import (
    MONOCHROME,
    And,
    Node,
    Not,
    Or,
    Relation,
    SpatialQuery,
    Term,
    list_head_terms,
    list_required_terms,
    walk_nodes,
)
from regio_server.search.spatial.relations import score_relation
from regio_server.search.spatial.term_scores import TermScores, WordEvidence, score_term

BEAM_WIDTH = 8  # rows tried per term, and partial assignments kept
# Relations that a region may have to one of its own subregions.
NESTING_RELATIONS = ("inside", "containing", "touching")
UNASSIGNED = -1

# An already assigned term, and its relation to the term being assigned.
RelationConstraint = tuple[Term, str]


@dataclass(frozen=True)
class _Beam:
    scores: Floats  # (assignments, photos)
    rows: Integers  # (entities, assignments, photos): the batch row assigned to each entity


@dataclass(frozen=True)
class ArrangementMatches:
    _disjuncts: Sequence[tuple["_BeamSearch", _Beam]]

    @cached_property
    def scores(self) -> Floats:
        """(photos,) scores in [0, 1]; 0 if a term has probability 0 or a `not` applies."""
        return np.asarray(np.max([best.scores[0] for _, best in self._disjuncts], axis=0))

    def list_matched_rows(
        self, photo_index: int, min_probability: float = 0
    ) -> list[tuple[int, str]]:
        """Return (row index, term name) for each assigned row with at least `min_probability`.

        A term that has a count, or has no relation and no box, reports every matching instance.
        """
        search, best = max(self._disjuncts, key=lambda disjunct: disjunct[1].scores[0, photo_index])
        rows, matched_rows = search.batch.get_row_slice(photo_index), []
        for term, row in zip(search.terms, best.rows[:, 0, photo_index].tolist(), strict=True):
            term_scores = search.term_scores[term.entity_index]
            if term.word == MONOCHROME and term.word not in search.evidence:
                continue
            if (
                row == UNASSIGNED
                or not self.scores[photo_index]
                or search.get_row_probability(term, row) < min_probability
            ):
                continue
            matched_rows.append((row - int(rows.start), term.name))
            if term.has_count or not (term.entity_index in search.related_entities or term.box):
                instances = np.flatnonzero(
                    term_scores.instance_probabilities[rows] >= MATCH_THRESHOLD
                )
                instances = instances[
                    np.argsort(-term_scores.instance_probabilities[rows][instances], kind="stable")
                ]
                matched_rows += [(index, term.name) for index in instances.tolist()]
        return list(dict.fromkeys(matched_rows))


def match_arrangement(
    query: SpatialQuery, batch: RegionBatch, evidence: Mapping[str, WordEvidence]
) -> ArrangementMatches:
    return match_disjuncts(split_query(query), batch, evidence)


def match_disjuncts(
    disjuncts: Sequence[SpatialQuery], batch: RegionBatch, evidence: Mapping[str, WordEvidence]
) -> ArrangementMatches:
    """Return each photo's best assignment over `disjuncts`, which come from `split_query`."""
    term_scorer = cache(lambda term: score_term(term, batch, evidence))
    searches = [
        _BeamSearch(query.root, batch, evidence, query.distinct, term_scorer) for query in disjuncts
    ]
    return ArrangementMatches([(search, search.run()) for search in searches])


@dataclass(frozen=True)
class _BeamSearch:
    root: Node
    batch: RegionBatch
    evidence: Mapping[str, WordEvidence]
    distinct: bool
    term_scorer: Callable[[Term], TermScores]

    @cached_property
    def terms(self) -> list[Term]:
        """The required terms, indexed by `entity_index`."""
        return sorted(
            {t.entity_index: t for t in list_required_terms(self.root)}.values(),
            key=lambda t: t.entity_index,
        )

    @cached_property
    def term_scores(self) -> list[TermScores]:
        return list(map(self.term_scorer, self.terms))

    @cached_property
    def relations(self) -> list[tuple[int, str, int]]:
        return [
            (a.entity_index, node.relation, b.entity_index)
            for node in walk_nodes(self.root, include_negated=False)
            if isinstance(node, Relation)
            for a in list_head_terms(node.subject)
            for b in list_head_terms(node.object)
        ]

    @cached_property
    def related_entities(self) -> set[int]:
        return {entity_index for a, _, b in self.relations for entity_index in (a, b)}

    @cached_property
    def nestable_pairs(self) -> set[tuple[int, int]]:
        """Pairs of entity indices that the query nests, and that may therefore share pixels."""
        nested = [triple for triple in self.relations if triple[1] in NESTING_RELATIONS]
        pairs = {(b, a) if relation == "containing" else (a, b) for a, relation, b in nested}
        for via in range(len(self.terms)):
            pairs |= {(a, d) for a, b in pairs if b == via for c, d in pairs if c == via}
        return pairs | {(b, a) for a, b in pairs}

    def get_row_probability(self, term: Term, row_index: int) -> float:
        return (
            float(self.evidence[term.word].probabilities[row_index])
            if term.word in self.evidence
            else 1
        )

    def run(self) -> _Beam:
        photo_count = len(self.batch)
        empty = _Beam(
            np.ones((1, photo_count)), np.full((len(self.terms), 1, photo_count), UNASSIGNED)
        )
        return self.extend_beam(self.root, empty, (), 1) if photo_count else empty

    def extend_beam(
        self, node: Node, beam: _Beam, constraints: Sequence[RelationConstraint], beam_width: int
    ) -> _Beam:
        """Return the top `beam_width` extensions of `beam` that also satisfy `node`."""
        match node:
            case Term():
                return self.assign_term(node, beam, constraints, beam_width)
            case Relation(subject, relation, other):
                beam = self.extend_beam(subject, beam, constraints, BEAM_WIDTH)
                return self.extend_beam(
                    other, beam, [(head, relation) for head in list_head_terms(subject)], beam_width
                )
            case And(parts):
                for part in parts[:-1]:
                    beam = self.extend_beam(
                        part, beam, constraints, BEAM_WIDTH if self.distinct else 1
                    )
                return self.extend_beam(parts[-1], beam, constraints, beam_width)
            case Or():
                raise AssertionError("unexpected Or node: split_query leaves `or` only under `not`")
            case Not(part):
                absent = (
                    match_arrangement(SpatialQuery(part), self.batch, self.evidence).scores
                    < MATCH_THRESHOLD
                )
                return self.prune_beam(beam.scores * absent, beam.rows, beam_width)

    def assign_term(
        self, term: Term, beam: _Beam, constraints: Sequence[RelationConstraint], beam_width: int
    ) -> _Beam:
        # The first term of a relation needs several candidate rows. A standalone term needs one.
        rows, row_scores = self.select_candidate_rows(
            term, BEAM_WIDTH if self.distinct and len(self.terms) > 1 else 1
        )
        candidates = self.batch.regions.take(rows)
        scores = conjoin_scores(beam.scores[:, None], row_scores)
        # An entity that is already assigned keeps its row, and its score is not applied twice.
        if not (unassigned := beam.rows[term.entity_index, :, None] == UNASSIGNED).all():
            scores = np.where(
                unassigned,
                scores,
                beam.scores[:, None] * (beam.rows[term.entity_index, :, None] == rows),
            )
        for entity_index, assigned_rows in enumerate(beam.rows[:, :, None]):
            if (
                entity_index == term.entity_index
                or not self.distinct
                or (unassigned := assigned_rows == UNASSIGNED).all()
            ):
                continue
            other = self.batch.regions.take(assigned_rows)
            if not (_is_area_term(term) or _is_area_term(self.terms[entity_index])):
                conflicts = assigned_rows == rows
                if (entity_index, term.entity_index) not in self.nestable_pairs:
                    conflicts |= has_region(other["sharing"], candidates)
                scores = scores * (unassigned | ~conflicts)
            for relation in (
                relation for head, relation in constraints if head.entity_index == entity_index
            ):
                scores = conjoin_scores(
                    scores, np.where(unassigned, 1, score_relation(relation, other, candidates))
                )
        scores = scores.reshape(-1, len(self.batch))
        best, photos = _select_top_k(scores, beam_width), np.arange(len(self.batch))
        parents, choices = np.divmod(best, len(rows))
        extended = beam.rows[:, parents, photos]
        extended[term.entity_index] = rows[choices, photos]
        return _Beam(scores[best, photos], extended)

    def select_candidate_rows(self, term: Term, width: int) -> tuple[Integers, Floats]:
        """Return the top rows for `term` and their scores, each with shape (width, photos)."""
        starts, scores = self.batch.row_offsets, self.term_scores[term.entity_index].scores
        unclamped_rows = starts[:-1] + _select_top_k(self.batch.pad_rows(scores, -1).T, width)
        rows = np.minimum(unclamped_rows, starts[1:] - 1)
        return rows, scores[rows] * (rows == unclamped_rows)

    def prune_beam(self, scores: Floats, rows: Integers, beam_width: int) -> _Beam:
        best, photos = _select_top_k(scores, beam_width), np.arange(len(self.batch))
        return _Beam(scores[best, photos], rows[:, best, photos])


def _is_area_term(term: Term) -> bool:
    """Whether `term` describes an area that other terms may share."""
    return term.word == MONOCHROME or (term.box is not None and not term.word)


def _select_top_k(scores: Floats, k: int) -> Integers:
    """Return the axis-0 indices of each photo's `k` highest `scores`, in descending order."""
    remaining = scores.T.copy()
    photos = np.arange(len(remaining))
    best = np.empty((min(k, len(scores)), len(remaining)), np.intp)
    for indices in best:  # faster than sorting, and breaks ties identically in every batch
        remaining.argmax(axis=1, out=indices)
        remaining[photos, indices] = -np.inf
    return best
