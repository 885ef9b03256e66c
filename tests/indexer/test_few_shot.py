"""Few-shot adjustment from corrections in the learned profile, on synthetic descriptors."""

import numpy as np
import pytest

from regio_indexer.batch import RegionBatch
from regio_indexer.classify.few_shot import build_few_shot_adjuster
from regio_indexer.describe.embeddings import quantise_vectors
from regio_indexer.describe.geometry import REGION_DTYPE
from regio_indexer.profiles.base import CODE_BITS, ClassSpec

PROTOTYPES = np.random.default_rng(0).normal(size=(3, CODE_BITS)) / np.sqrt(CODE_BITS)
CAT, FOX, BUS = range(3)


def make_descriptors(prototype_ids, seed):
    """Return a noisy descriptor per id. Two of the same prototype have a cosine of about 0.8."""
    noise = np.random.default_rng(seed).normal(size=(len(prototype_ids), CODE_BITS)) / np.sqrt(
        CODE_BITS
    )
    return quantise_vectors(PROTOTYPES[prototype_ids] + noise / 2, np.zeros(len(prototype_ids)))


def adjust_probabilities(name, probabilities, positives=(), negatives=()):
    """Return class `name`'s adjusted probabilities for a cat, a fox and a bus photo.

    Also assert that a class without examples is unchanged.
    """
    examples = (
        tuple(map(bytes, make_descriptors(list(ids), 1))) if ids else ()
        for ids in (positives, negatives)
    )
    classes = [ClassSpec(name, (), None, *examples), ClassSpec("other")]
    rows = make_descriptors([CAT, FOX, BUS], 2)
    photos = RegionBatch(np.arange(4), np.zeros(3, REGION_DTYPE), rows, rows)
    unrelated = -PROTOTYPES.sum(axis=0, keepdims=True)
    adjusted = build_few_shot_adjuster(classes, lambda _: unrelated)(
        photos, np.array([probabilities, probabilities], np.float32)
    )
    assert adjusted[1] == pytest.approx(probabilities)
    return adjusted[0]


def test_examples_adjust_only_similar_photos():
    cat, fox, bus = adjust_probabilities(
        "cat", [0.48, 0.7, 0.2], positives=[CAT] * 2, negatives=[FOX] * 2
    )
    assert cat > 0.5 > fox
    assert bus == pytest.approx(0.2)


def test_examples_override_unknown_class_name():
    cat, fox, bus = adjust_probabilities("Minka", [0, 0, 0.8], positives=[CAT] * 5)
    assert cat > 0.9 and fox < 0.01 and bus < 0.5


def test_known_class_name_keeps_its_matches():
    assert adjust_probabilities("cat", [0, 0, 0.8], positives=[CAT] * 5)[BUS] >= 0.8
