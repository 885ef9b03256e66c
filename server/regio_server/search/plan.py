"""Build the scorer and the exclusions for a search request."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np

from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import FieldMask, StoredBatch
from regio_server.context.request_context import RequestContext
from regio_server.search.match.matchers import create_matcher
from regio_server.search.request import SearchSpec
from regio_server.search.score_fusion import rerank_scores
from regio_server.search.scorers.base import (
    BatchScores,
    ConjunctionScorer,
    DisjunctionScorer,
    MatchedRows,
    Scorer,
)
from regio_server.search.scorers.example import RegionScorer, build_example_scorer
from regio_server.search.scorers.feedback import FeedbackScorer
from regio_server.search.scorers.sentences import DescriptionScorer, SentenceReranker
from regio_server.search.scorers.terms import TermEvaluator, resolve_word_classes
from regio_server.search.scorers.text import TextScorer
from regio_server.search.spatial import Interpretation, SpatialQuery, interpret_text
from regio_server.search.spatial.formatting import TextSpan, describe_node, join_spans
from regio_server.search.spatial.keywords import DOUBLE_QUOTED
from regio_server.search.spatial.noun_phrases import strip_determiners
from regio_server.search.spatial.preprocessing import strip_boilerplate
from regio_server.search.spatial.query import And, Term, list_required_terms
from regio_server.search.spelling import apply_corrections, find_corrections
from regio_sql.session import Session

MIN_PHOTOS_FOR_EXPANSION = 4000  # in a smaller collection, the first recall round misses little
MISSPELLING_NOTE = "“{}” looks like a misspelling of “{}”."


@dataclass(frozen=True)
class SearchPlan:
    scorer: Scorer
    avoided: TermEvaluator  # excludes photos that match any term; other scores are unchanged
    interpretation: Sequence[TextSpan]  # the parsed spatial queries, for display
    terms: Sequence[str]
    suggestion: str  # `typed` or `text` with corrected spelling
    has_matches: bool  # the query has a text clause; otherwise scores are only similarities
    is_reranked: bool  # the text decides the matches; a sentence, example or marks order them
    has_examples: bool  # the request has an example or relevance marks
    is_count_exact: bool  # recall returns the exact match count
    is_bounded: bool  # recall deepens while the stored score bound allows a better match
    expands_neighbours: bool  # the nearest neighbours of the top hits are rescored too

    @property
    def field_mask(self) -> FieldMask:
        return self.scorer.field_mask | self.avoided.field_mask

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        scored, is_allowed = self.scorer.score_photos(photos), ~self.avoided.match_any_term(photos)
        if scored.probabilities is None:
            return replace(scored, scores=np.where(is_allowed, scored.scores, 0))
        probabilities = np.where(is_allowed, scored.probabilities, 0)

        def list_matched_rows(index: int) -> MatchedRows:
            # Such a photo may rank high by similarity although no region matches the text.
            is_unrelated = self.has_examples and probabilities[index] < MATCH_THRESHOLD
            return [] if is_unrelated else scored.list_matched_rows(index)

        scores = rerank_scores(probabilities, scored.scores) if self.is_reranked else probabilities
        return BatchScores(scores, list_matched_rows, scored.clause_scores, probabilities)


def build_plan(
    context: RequestContext,
    session: Session,
    collection: CollectionSnapshot,
    request: SearchSpec,
    notes: list[str],
) -> SearchPlan:
    avoided, interpretations = (
        TermEvaluator(collection, request.avoid),
        _collect_interpretations(collection, request),
    )
    corrections = _find_unquoted_corrections(collection, request, interpretations)
    notes += [MISSPELLING_NOTE.format(*pair) for pair in corrections.items()]
    has_marks = bool(request.relevant or request.irrelevant)
    has_examples = bool(request.example or has_marks)

    class_ids = frozenset[int]().union(*avoided.class_ids_by_word.values())
    scorers = [
        _build_text_scorer(collection, interpretation, class_ids, corrections)
        for interpretation in interpretations
    ]
    # Only `typed` has a sentence. Class-only queries keep the order of their stored scores.
    encode_texts, sentence = (
        collection.profile.encode_texts,
        interpretations[0].sentence if interpretations else "",
    )
    if not encode_texts or (
        sentence and isinstance(scorers[0], TextScorer) and scorers[0].is_count_exact
    ):
        sentence = ""
    is_reranked = has_examples or bool(sentence)
    has_score_bound = bool(scorers) and all(map(_is_bounded, scorers))
    is_count_exact = False
    if (
        len(scorers) == 1
        and not avoided.open_vocabulary_words
        and isinstance(text_scorer := scorers[0], TextScorer)
    ):
        text_scorer.enable_counting(is_reranked)
        is_count_exact = text_scorer.is_count_exact
    if encode_texts and sentence:
        scorers[0] = SentenceReranker(
            scorers[0], sentence, encode_texts([sentence]).compute_global_logits
        )

    if request.example:
        scorers.append(build_example_scorer(context, session, collection, request, notes))
    scorer: Scorer | None = ConjunctionScorer(scorers) if scorers else None
    uses_feedback_weights = (
        request.example
        and request.method == "global"
        and create_matcher(collection).uses_feedback_weights
    )
    if has_marks and not uses_feedback_weights:  # else equation 2.13 replaces FeedbackScorer
        region_sample = next(
            (clause.example for clause in scorers if isinstance(clause, RegionScorer)), None
        )
        scorer = FeedbackScorer(session, collection, scorer, request, region_sample)
    assert scorer

    # A whole-photo example already recalls its neighbours, and recall by stored scores is exact.
    is_whole_photo = request.example and request.example.part is None
    is_approximate = FieldMask.DESCRIPTORS in scorer.field_mask and not is_whole_photo
    expands_neighbours = (
        is_approximate and collection.row.approximate_image_count > MIN_PHOTOS_FOR_EXPANSION
    )
    queries = [query for interpretation in interpretations for query in interpretation.queries]
    terms = (term.name for query in queries for term in list_required_terms(query.root))
    return SearchPlan(
        scorer,
        avoided,
        interpretation=_describe_interpretations(request, interpretations),
        terms=list(dict.fromkeys(terms)),
        suggestion=_build_suggestion(request, corrections),
        has_matches=bool(interpretations),
        is_reranked=is_reranked,
        has_examples=has_examples,
        is_count_exact=is_count_exact,
        is_bounded=has_score_bound and (is_reranked or not is_count_exact),
        expands_neighbours=expands_neighbours,
    )


def _is_bounded(scorer: Scorer) -> bool:
    return (
        scorer.is_bounded
        if isinstance(scorer, TextScorer)
        else FieldMask.DESCRIPTORS not in scorer.field_mask
    )


def _interpret_typed_text(collection: CollectionSnapshot, typed: str) -> Interpretation:
    """Try `typed` as a class name before parsing it: a class may be named "salt and pepper"."""
    subject, photo_clauses = strip_boilerplate(typed)
    for name in [typed] if photo_clauses else [typed, subject, strip_determiners(subject)]:
        if resolve_word_classes(collection.vocabulary, name):
            return Interpretation.from_name(name)
    return interpret_text(typed)


def _collect_interpretations(
    collection: CollectionSnapshot, request: SearchSpec
) -> list[Interpretation]:
    """Return one interpretation per text clause of `request`, with that of `typed` first."""
    interpretations = [
        Interpretation.from_query(query) for query in (request.where, request.sketch) if query
    ]
    if request.typed:
        interpretations.insert(0, _interpret_typed_text(collection, request.typed))
    if request.text:
        interpretations.append(Interpretation.from_name(request.text))
    if request.has_text_clause and not interpretations:  # the label filter alone
        terms = (
            Term(label, entity_index=index)
            for index, label in enumerate(dict.fromkeys(request.filter.labels))
        )
        interpretations.append(
            Interpretation.from_query(SpatialQuery(And(tuple(terms)), distinct=False))
        )
    return interpretations


def _describe_interpretations(
    request: SearchSpec, interpretations: Sequence[Interpretation]
) -> list[TextSpan]:
    typed = interpretations[0].to_spans() if request.typed else []
    where = describe_node(request.where.root) if request.where else []
    return join_spans(filter(None, (typed, where)), "; and ")


def _find_unquoted_corrections(
    collection: CollectionSnapshot, request: SearchSpec, interpretations: Sequence[Interpretation]
) -> dict[str, str]:
    """Return spelling corrections for the query's words, except those quoted in `typed`."""
    quoted = " ".join(re.findall(DOUBLE_QUOTED, request.typed)).lower()
    names = [
        word
        for interpretation in interpretations
        for query in interpretation.queries
        for word in query.words
    ]
    return find_corrections(collection, (name for name in names if name.lower() not in quoted))


def _build_suggestion(request: SearchSpec, corrections: Mapping[str, str]) -> str:
    text = request.typed or request.text
    corrected = apply_corrections(text, corrections)
    return "" if corrected == text else corrected


def _build_text_scorer(
    collection: CollectionSnapshot,
    interpretation: Interpretation,
    avoided_ids: Set[int],
    corrections: Mapping[str, str],
) -> Scorer:
    scorers: list[Scorer] = []
    for alternative in interpretation.alternatives:
        parse_scorer = TextScorer(collection, alternative.query, avoided_ids, corrections)
        if alternative.description and collection.profile.encode_texts:
            sentence_scorer = TextScorer(collection, SpatialQuery(Term(alternative.description)))
            scorers.append(DescriptionScorer(parse_scorer, sentence_scorer))
        else:
            scorers.append(parse_scorer)
    return scorers[0] if len(scorers) == 1 else DisjunctionScorer(scorers)
