"""Learned rules are kept only where they help on held-out photos."""

import numpy as np

from regio_indexer.label.cooccurrence import learn_rules
from regio_indexer.label.cross_validation import FOLD_COUNT, HeldOutPrediction, select_rule_pairs

SEA, BOAT, ROAD, CAR = range(4)


def make_prediction(background_class, object_class, scores):
    """Return a large, certain background and a small object with `scores` (boat, car)."""
    probabilities = np.array([np.eye(4)[background_class], [0, scores[0], 0, scores[1]]])
    return HeldOutPrediction(
        probabilities, np.eye(4)[[background_class, object_class]], np.array([0.8, 0.2])
    )


def test_only_rules_that_fix_errors_are_selected():
    fold = [make_prediction(SEA, BOAT, (0.45, 0.55)), make_prediction(ROAD, CAR, (0, 1))] * 3
    assert select_rule_pairs([fold] * FOLD_COUNT) >= {(SEA, CAR)}
    assert not select_rule_pairs([fold] * FOLD_COUNT) & {(SEA, ROAD), (BOAT, ROAD)}


def test_no_rules_are_selected_without_errors():
    fold = [make_prediction(SEA, BOAT, (0.9, 0.1)), make_prediction(ROAD, CAR, (0.1, 0.9))] * 3
    assert select_rule_pairs([fold] * FOLD_COUNT) == set()


def test_rules_that_remove_true_labels_are_not_kept():
    fold = [make_prediction(SEA, BOAT, (1, 0)), make_prediction(ROAD, CAR, (0, 1))] * 10
    ferry = make_prediction(SEA, CAR, (0.45, 0.55))
    assert select_rule_pairs([[*fold, ferry]] * FOLD_COUNT) == set()


def test_only_the_chosen_pairs_get_a_consistency():
    photos = [{SEA, BOAT}] * 2 + [{ROAD, CAR}] * 2
    assert learn_rules(photos, {(SEA, CAR), (SEA, BOAT)}) == {(SEA, CAR): (0 + 1) / (1 + 1)}
