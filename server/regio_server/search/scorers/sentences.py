"""Scorers for a typed sentence as a whole, in addition to its parsed terms."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from regio_indexer.arrays import Bytes, Floats
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.store.read import FieldMask, StoredBatch
from regio_server.search.score_fusion import blend_logits
from regio_server.search.scorers.base import BatchScores, Scorer
from regio_server.search.scorers.text import TextScorer

# The sentence's blend weight in SentenceReranker and in DescriptionScorer.
ORDER_WEIGHT, DESCRIPTION_WEIGHT = 0.4, 0.8


class SentenceReranker:
    """Reranks photos by similarity to a sentence. The candidates and matches are unchanged."""

    def __init__(
        self, parse_scorer: Scorer, sentence: str, compute_logits: Callable[[Bytes], Floats]
    ) -> None:
        """`compute_logits` gives (1, photos) logits of `sentence` from global descriptors."""
        self._parse_scorer, self._sentence, self._compute_logits = (
            parse_scorer,
            sentence,
            compute_logits,
        )
        self.sources, self.field_mask = (
            parse_scorer.sources,
            parse_scorer.field_mask | FieldMask.GLOBAL_DESCRIPTOR,
        )

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        parsed = self._parse_scorer.score_photos(photos)
        sentence_scores = expit(self._compute_logits(photos.global_descriptors)[0])
        return replace(
            parsed,
            scores=blend_logits(parsed.scores, sentence_scores, ORDER_WEIGHT),
            clause_scores={**parsed.clause_scores, f'"{self._sentence}"': sentence_scores},
        )


class DescriptionScorer:
    """Scores a sentence whose parse loses information. A match must satisfy both scorers."""

    def __init__(self, parse_scorer: TextScorer, sentence_scorer: TextScorer) -> None:
        self._parse_scorer, self._sentence_scorer = parse_scorer, sentence_scorer
        self.sources = [*parse_scorer.sources, *sentence_scorer.sources]
        self.field_mask = parse_scorer.field_mask | sentence_scorer.field_mask

    def score_photos(self, photos: StoredBatch) -> BatchScores:
        parsed, sentence = (
            self._parse_scorer.score_photos(photos, MATCH_THRESHOLD),
            self._sentence_scorer.score_photos(photos),
        )
        blended = blend_logits(parsed.scores, sentence.scores, DESCRIPTION_WEIGHT)
        is_match = np.minimum(parsed.scores, blended) >= MATCH_THRESHOLD
        scores = np.where(is_match, blended, blended * MATCH_THRESHOLD)
        return BatchScores(
            scores,
            parsed.list_matched_rows,
            {**parsed.clause_scores, **sentence.clause_scores},
            scores,
        )
