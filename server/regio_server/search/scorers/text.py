"""The scorer of a parsed query. A name or a sentence is a spatial query with one term."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from regio_indexer.arrays import Bytes, Floats
from regio_indexer.describe.colours import COLOUR_NAMES
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import FieldMask, StoredBatch
from regio_server.search.recall import budgets
from regio_server.search.recall.sources import (
    LEAST_COLOURFUL,
    CandidateSource,
    ClassConstraint,
    ClassCountConstraint,
    ClassScoreSource,
    MatchCountSource,
    Prefilter,
    build_colour_source,
    build_exclusion_source,
    make_photo_source,
    make_region_source,
)
from regio_server.search.scorers.base import BatchScores, MatchedRows
from regio_server.search.scorers.terms import TermEvaluator, resolve_word_classes
from regio_server.search.spatial import SpatialQuery, match_disjuncts
from regio_server.search.spatial.builders import split_query
from regio_server.search.spatial.query import (
    MONOCHROME,
    And,
    Node,
    Not,
    Or,
    Term,
    list_required_terms,
)

KeyedSources = Iterator[tuple[Hashable, CandidateSource]]
"""Sources with equal keys fetch the same photos, so they are deduplicated by key."""


class TextScorer:
    """Recalls and scores each disjunct independently, so an `or` keeps all of their matches."""

    def __init__(
        self,
        collection: CollectionSnapshot,
        query: SpatialQuery,
        avoided_ids: Set[int] = frozenset(),
        corrections: Mapping[str, str] | None = None,
    ) -> None:
        """Recall excludes the classes in `avoided_ids`. `corrections` go to TermEvaluator."""
        self.query, self._vocabulary, self._avoided_ids = query, collection.vocabulary, avoided_ids
        words = [word for word in query.words if _is_object_word(collection, word)]
        self._terms = TermEvaluator(collection, words, corrections)
        self.field_mask = self._terms.field_mask | FieldMask.OBJECTS  # colours need the objects too
        self._disjuncts: list[SpatialQuery] = []
        self._constraints: list[ClassConstraint] = []  # of the disjuncts that only name classes
        for disjunct in split_query(query):
            constraint = self._build_constraint(disjunct)
            self._disjuncts.append(replace(disjunct, distinct=False) if constraint else disjunct)
            self._constraints += [constraint] if constraint else []
        # The stored scores alone determine which photos match.
        self.is_count_exact = len(self._constraints) == len(self._disjuncts)
        # The stored scores bound the score of at least one disjunct.
        self.is_bounded = any(
            set(disjunct.words).isdisjoint(self._terms.open_vocabulary_words)
            for disjunct in self._disjuncts
        )
        self._class_ids_by_word = self._terms.class_ids_by_word | self._terms.find_nearest_classes()
        self.sources = list(
            dict(
                pair for disjunct in self._disjuncts for pair in self._find_sources(disjunct)
            ).values()
        )

    def enable_counting(self, is_reranked: bool) -> None:
        """Make recall count the stored matches. Call only if no other words exclude photos."""
        has_count = any(term.has_count for term in list_required_terms(self.query.root))
        if self.is_count_exact and not (has_count or is_reranked):  # recall order is final
            self.sources = [replace(source, budget=budgets.PAGE_ONLY) for source in self.sources]
        match self.sources:
            case [ClassScoreSource() as only] if self.is_count_exact:
                self.sources = [replace(only, counts_matches=True)]
            case _ if self._constraints:
                self.sources.append(MatchCountSource(constraints=self._constraints))

    def score_photos(self, photos: StoredBatch, min_row_probability: float = 0) -> BatchScores:
        matches = match_disjuncts(self._disjuncts, photos, self._terms.compute_evidence(photos))

        def list_matched_rows(photo_index: int) -> MatchedRows:
            return matches.list_matched_rows(photo_index, min_row_probability)

        return BatchScores(
            matches.scores, list_matched_rows, {str(self.query): matches.scores}, matches.scores
        )

    def _build_constraint(self, disjunct: SpatialQuery) -> ClassConstraint | None:
        """Return None unless `disjunct` only requires, counts or excludes classes."""
        clauses = _list_conjuncts(disjunct.root)
        required = [
            clause for clause in clauses if isinstance(clause, Term) and _is_unqualified(clause)
        ]
        excluded = _find_excluded_nodes(disjunct)
        if (
            len(required) + len(excluded) < len(clauses)
            or not all(map(self._resolve_class_ids, excluded))
            or any(len(self._resolve_class_ids(term)) != 1 for term in required)
            or (disjunct.distinct and self._have_common_class(required))
        ):
            return None
        counts = tuple(
            dict.fromkeys(
                _to_count_constraint(min(self._resolve_class_ids(term)), term) for term in required
            )
        )
        return ClassConstraint(counts, self._find_excluded_class_ids(disjunct))

    def _find_excluded_class_ids(self, disjunct: SpatialQuery) -> tuple[int, ...]:
        return tuple(
            sorted(
                set(self._avoided_ids).union(
                    *map(self._resolve_class_ids, _find_excluded_nodes(disjunct))
                )
            )
        )

    def _find_sources(self, disjunct: SpatialQuery) -> KeyedSources:
        open_words = self._terms.open_vocabulary_words
        indexes = tuple(
            open_words.index(word) for word in disjunct.required_words if word in open_words
        )
        prefilter = partial(self._score_global_descriptors, indexes) if indexes else None
        sources = [
            *self._build_class_sources(disjunct, indexes, prefilter),
            *self._build_vector_sources(disjunct, indexes, prefilter),
            *self._build_colour_sources(disjunct),
        ]
        excluded = self._find_excluded_class_ids(disjunct)
        yield from sources or [(("without", excluded), build_exclusion_source(excluded))]

    def _build_class_sources(
        self, disjunct: SpatialQuery, indexes: Sequence[int], prefilter: Prefilter | None
    ) -> KeyedSources:
        """Yield class sources. The nearest class is a proxy for an open-vocabulary word."""
        budget = budgets.NEAREST_CLASS if indexes else budgets.CLASSES
        ids_by_word, excluded = self._class_ids_by_word, self._find_excluded_class_ids(disjunct)
        terms = {
            ids_by_word[term.word]: term
            for term in list_required_terms(disjunct.root)
            if term.word in ids_by_word
        }
        required = [
            _to_count_constraint(min(class_ids), term)
            for class_ids, term in terms.items()
            if len(class_ids) == 1
        ]
        # A parent name that is not a class is matched by any of its children.
        children = [
            [*required, ClassCountConstraint(class_id)]
            for class_ids in terms
            if len(class_ids) > 1
            for class_id in class_ids
        ]
        for constraints in children or [required] * bool(required):
            name = ", ".join(
                self._vocabulary.name_by_id[constraint.class_id] for constraint in constraints
            )
            source = ClassScoreSource(
                name=f"scores of {name}",
                required=constraints,
                excluded=excluded,
                budget=budget,
                prefilter=prefilter,
            )
            yield (frozenset(constraints), excluded, indexes), source

    def _build_vector_sources(
        self, disjunct: SpatialQuery, indexes: Sequence[int], prefilter: Prefilter | None
    ) -> KeyedSources:
        texts = self._terms.texts
        for index in indexes:
            assert texts
            if len(disjunct.required_words) == 1 and texts.are_sentences[index]:
                yield (
                    ("photo", index),
                    make_photo_source(texts.binary_codes[index], budgets.SENTENCE, prefilter),
                )
            else:
                budget = budgets.OPEN_VOCABULARY_WORD * (1 / len(indexes))
                yield (
                    ("region", index, budget),
                    make_region_source(texts.binary_codes[index], budget, prefilter),
                )

    def _score_global_descriptors(
        self, indexes: Sequence[int], global_descriptors: Bytes
    ) -> Floats:
        assert self._terms.texts
        return np.asarray(
            self._terms.texts.compute_global_logits(global_descriptors)[list(indexes)].sum(axis=0)
        )

    def _build_colour_sources(self, disjunct: SpatialQuery) -> KeyedSources:
        """Yield colour sources only if no object is named: its colour barely shows globally."""
        object_words = {*self._terms.class_ids_by_word, *self._terms.open_vocabulary_words}
        if MONOCHROME in set(disjunct.required_words) - object_words:
            yield MONOCHROME, LEAST_COLOURFUL
        if disjunct.colours and object_words.isdisjoint(disjunct.required_words):
            fractions = np.isin(COLOUR_NAMES, disjunct.colours) / len(disjunct.colours)
            yield frozenset(disjunct.colours), build_colour_source(fractions)

    def _resolve_class_ids(self, node: Node) -> frozenset[int]:
        """Return the class ids of a term or an `or` of terms; empty if any term is not a class."""
        if isinstance(node, Or):
            class_ids = list(map(self._resolve_class_ids, node.operands))
            return frozenset[int]().union(*class_ids) if all(class_ids) else frozenset()
        return self._terms.class_ids_by_word.get(
            node.word if isinstance(node, Term) else "", frozenset()
        )

    def _have_common_class(self, terms: Sequence[Term]) -> bool:
        """Return whether one object could match two of `terms`, as in `dog and animal`."""
        names = (self._vocabulary.name_by_id[min(self._resolve_class_ids(term))] for term in terms)
        return any(
            a & b for a, b in combinations(map(self._vocabulary.collect_subtree_ids, names), 2)
        )


def _is_object_word(collection: CollectionSnapshot, word: str) -> bool:
    """Return whether `word` names an object. `orange` is a colour if the fruit is unsearchable."""
    if word == MONOCHROME:
        return bool(resolve_word_classes(collection.vocabulary, word))
    return word not in COLOUR_NAMES or bool(
        collection.profile.encode_texts or resolve_word_classes(collection.vocabulary, word)
    )


def _list_conjuncts(node: Node) -> list[Node]:
    return (
        [conjunct for operand in node.operands for conjunct in _list_conjuncts(operand)]
        if isinstance(node, And)
        else [node]
    )


def _is_unqualified(term: Term) -> bool:
    return not (term.colours or term.excluded_colours or term.size or term.position or term.box)


def _find_excluded_nodes(disjunct: SpatialQuery) -> list[Node]:
    """Return the nodes that `disjunct` negates by bare name."""
    negated = [node.operand for node in _list_conjuncts(disjunct.root) if isinstance(node, Not)]
    return list(filter(_is_bare_name, negated))


def _is_bare_name(node: Node) -> bool:
    """Whether `node` is a bare name, or an `or` of bare names."""
    if isinstance(node, Or):
        return all(map(_is_bare_name, node.operands))
    return isinstance(node, Term) and _is_unqualified(node) and not node.has_count


def _to_count_constraint(class_id: int, term: Term) -> ClassCountConstraint:
    if not (term.has_count and _is_unqualified(term)):
        return ClassCountConstraint(class_id)
    return (
        ClassCountConstraint(class_id, term.min_count)
        if term.max_count is None
        else ClassCountConstraint(class_id, term.min_count, term.max_count)
    )
