"""Class priors and per-object competition between classes, on synthetic logits."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from regio_indexer.batch import RegionBatch
from regio_indexer.classify.calibration import load_calibration
from regio_indexer.classify.defaults import load_default_classes
from regio_indexer.classify.presence import THING, Concepts, Logits, PresenceScorer
from regio_indexer.classify.priors import interpolate_prior_logits
from regio_indexer.classify.rivals import compute_deficits, find_rivals
from regio_indexer.describe.geometry import COORDINATE_SCALE, NO_LEVEL, REGION_DTYPE
from regio_indexer.profiles.base import ClassSpec
from regio_indexer.siglip.space import load_word_indices

seeds = st.integers(0, 2**32 - 1)


def build_rivals(names, parents=None, trained=()):
    """`parents` maps a class to its parent in the collection."""
    covers = np.array([[a in (b, (parents or {}).get(b)) for b in names] for a in names])
    specs = [ClassSpec(name, object_model=b"x" if name in trained else None) for name in names]
    return find_rivals(specs, covers, np.ones(len(names), bool))


def score_objects(names, object_logits, prior=0.05):
    """Return (classes, objects) probabilities in a photo of one region and some objects."""
    object_logits = np.array(object_logits, np.float32)
    rows = np.zeros(1 + object_logits.shape[1], REGION_DTYPE)
    rows["area"], rows["first_level"][1:], rows["last_level"][1:] = (
        COORDINATE_SCALE // 4,
        NO_LEVEL,
        NO_LEVEL,
    )
    batch = RegionBatch(np.array([0, len(rows)]), rows, np.zeros((len(rows), 0)), np.zeros((1, 0)))
    siglip = np.column_stack([object_logits.max(axis=1), object_logits])
    priors = np.full(len(names), logit(prior), np.float32)
    concepts = Concepts(np.full(len(names), THING), priors, build_rivals(names))
    logits = Logits(siglip, object_logits, siglip[:, :1])
    scorer = PresenceScorer(concepts, load_calibration())
    return scorer.compute_scores(logits, batch).probabilities[:, 1:]


@pytest.mark.parametrize(
    ("names", "object_logits", "expected"),
    [
        (["cat", "dog", "animal"], [[-0.5], [-0.7], [-1]], [[True], [False], [True]]),
        (["swan", "duck", "bird"], [[-0.5], [-0.7], [-0.2]], [[True], [False], [True]]),
        (["cat", "dog"], [[-0.5, -0.7], [-0.7, -0.5]], [[True, False], [False, True]]),
        (["cup", "coffee"], [[-0.5], [-0.7]], [[True], [True]]),
        (["dog", "labrador"], [[-0.7], [-0.5]], [[True], [True]]),
    ],
)
def test_object_matches_only_best_exclusive_class(names, object_logits, expected):
    assert (score_objects(names, object_logits) >= 0.5).tolist() == expected


@given(seeds)
def test_no_object_matches_two_exclusive_classes(seed):
    object_logits = np.random.default_rng(seed).uniform(-4, 0, (4, 6))
    is_match = score_objects(["cat", "dog", "fox", "wolf"], object_logits) >= 0.5
    assert is_match.sum(axis=0).max() <= 1


def test_custom_sibling_classes_are_exclusive():
    names, parents = ["bird", "gull", "tern", "heron"], {"gull": "bird", "tern": "bird"}
    assert np.argwhere(build_rivals(names, parents).exclusive).tolist() == [[1, 2], [2, 1]]
    assert not build_rivals(names, parents, trained=["gull"]).different.any()


def test_a_rarer_class_needs_more_evidence():
    common, rare = (score_objects(["cat"], [[-2.5]], prior)[0, 0] for prior in (0.5, 0.0001))
    assert common > 0.5 > rare


@given(seeds)
def test_deficits_agree_with_the_direct_formula(seed):
    generator = np.random.default_rng(seed)
    logits, are_rivals = generator.normal(size=(7, 5)), generator.random((7, 7)) < 0.4
    margins = np.where(are_rivals[:, :, None], logits[None] - logits[:, None], 0)
    assert compute_deficits(logits, are_rivals) == pytest.approx(margins.max(axis=1).clip(0))


def test_a_word_has_its_default_prior_or_that_of_its_nearest_known_word():
    priors = {default.name: default.prior for default in load_default_classes()}
    assert all(0 < prior < 1 for prior in priors.values()) and priors["hay"] < priors["wall"]
    texts, cosines = ["puppy", "haystack"], np.zeros((2, len(load_word_indices())), np.float32)
    cosines[:, load_word_indices()["hay"]] = 0.8
    actual = expit(interpolate_prior_logits(texts, cosines))
    assert actual == pytest.approx([priors["dog"], priors["hay"]], rel=1e-3)
