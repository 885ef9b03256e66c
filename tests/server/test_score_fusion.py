"""Score fusion preserves the match threshold and the ordering."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_server.search.score_fusion import blend_logits, conjoin_scores, rerank_scores

scores = st.floats(0, 1).map(np.float64)


@given(scores, scores)
def test_conjunction_matches_iff_both_scores_match(a, b):
    assert (conjoin_scores(a, b) >= 0.5) == (a >= 0.5 and b >= 0.5)
    assert conjoin_scores(a, b) == conjoin_scores(b, a) <= min(a, b) + 1e-12
    assert conjoin_scores(a, 1) == pytest.approx(a)


@given(scores, scores, st.floats(0, 1))
def test_blend_is_bounded_by_its_inputs(a, b, weight):
    assert blend_logits(a, b, weight) <= max(a, b) + 1e-6
    assert blend_logits(a, b, weight) >= min(a, b) - 1e-6 if a else blend_logits(a, b, weight) == 0


@given(scores, scores, scores)
def test_reranking_preserves_matches_and_is_monotonic(probability, first, second):
    low, high = rerank_scores(probability, np.sort([first, second]))
    assert (low >= 0.5) == (high >= 0.5) == (probability >= 0.5)
    assert low <= high


def test_exclusion_and_disjunction_preserve_scores(trained_collection):
    def search_scores(**query):
        return {hit.id: hit.score for hit in trained_collection.search(limit=100, **query)}

    baseline, avoiding = search_scores(text="sky"), search_scores(text="sky", avoid="bus")
    assert avoiding and avoiding.keys() < baseline.keys()
    assert avoiding.items() <= baseline.items()
    assert search_scores(where="sky and not bus") == pytest.approx(avoiding)
    bus = search_scores(text="bus")
    either = {image: max(baseline.get(image, 0), bus.get(image, 0)) for image in baseline | bus}
    assert search_scores(where="sky or bus") == pytest.approx(either)


def test_a_search_explains_its_stages_and_parts(trained_collection):
    hits = trained_collection.search("sky", where="bus on grass", explain=True)
    assert {"fetch", "rescore"} <= {stage.name for stage in hits.stages if stage.photos}
    assert hits[0].score == pytest.approx(float(conjoin_scores(*hits[0].parts.values())), abs=1e-5)
