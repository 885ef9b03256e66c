"""A text's prior: the fraction of photos expected to show what it names."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import logit, softmax

from regio_indexer import tuning
from regio_indexer.arrays import Floats, Integers
from regio_indexer.classify.defaults import index_default_words
from regio_indexer.siglip.space import load_word_indices


def interpolate_prior_logits(texts: Sequence[str], word_cosines: Floats) -> Floats:
    """Return the (texts,) log-odds of a default word's prior, or of its nearest words' priors.

    `word_cosines` (texts, known words) are the cosines between `texts` and the known words.
    """
    columns, default_logits = _tabulate_default_words()
    weights = softmax(tuning.TRANSLATION_INVERSE_TEMPERATURE * word_cosines[:, columns], axis=1)
    prior_logits: Floats = weights @ default_logits
    for index, text in enumerate(texts):
        if default := index_default_words().get(text):
            prior_logits[index] = logit(default.prior)
    return prior_logits


@cache
def _tabulate_default_words() -> tuple[Integers, Floats]:
    """Return each default word's index among the known words, and the log-odds of its prior."""
    words = index_default_words()
    priors = np.array([default.prior for default in words.values()], np.float32)
    return np.array([load_word_indices()[word] for word in words]), logit(priors)
