"""Zero-shot scoring of a collection's classes from their prompts."""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from regio_indexer.arrays import Bools
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.calibration import load_calibration
from regio_indexer.classify.linear import build_group_max
from regio_indexer.classify.phrases import QueryEncoder
from regio_indexer.classify.presence import THING, Concepts, Logits, PresenceScorer, TextScores
from regio_indexer.classify.rivals import find_rivals
from regio_indexer.profiles.base import ClassSpec


class ClassWords:
    """A class takes the maximum logit and prior over its prompts, and its first prompt's kind.

    `covers` is the hierarchy as `find_rivals` takes it. Without it, the classes do not compete.
    """

    def __init__(
        self, reader: QueryEncoder, classes: Sequence[ClassSpec], covers: Bools | None = None
    ) -> None:
        groups = [(spec.name, *spec.synonyms) for spec in classes]
        class_indices = [index for index, group in enumerate(groups) for _ in group]
        self._phrases = reader.encode_names([word for group in groups for word in group])
        self._reduce_max = build_group_max(class_indices)

        words = self._phrases.concepts
        self.estimated_logits = self._reduce_max(words.prior_logits)
        prior_logits = np.array([logit(spec.prior or np.nan) for spec in classes], np.float32)
        prior_logits = np.where(np.isnan(prior_logits), self.estimated_logits, prior_logits)
        self.prior_shifts = prior_logits - self.estimated_logits  # 0 unless the prior was edited
        first_words = np.searchsorted(class_indices, range(len(classes)))
        kinds = words.kinds[first_words]
        rivals = None if covers is None else find_rivals(classes, covers, kinds == THING)
        self.concepts = Concepts(kinds, prior_logits, rivals)
        self._scorer = PresenceScorer(self.concepts, load_calibration())

    def compute_logits(self, batch: RegionBatch) -> Logits:
        return Logits(*map(self._reduce_max, self._phrases.compute_logits(batch)))

    def compute_scores(self, batch: RegionBatch) -> TextScores:
        return self._scorer.compute_scores(self.compute_logits(batch), batch)
