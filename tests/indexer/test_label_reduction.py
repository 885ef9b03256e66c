"""Label reduction (3.2.3), the ACPV (3.14 to 3.16) and learned rules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_indexer.label.acpv import (
    compute_acpv,
    compute_bhattacharyya,
    compute_square_roots,
    to_hellinger_distance,
)
from regio_indexer.label.cooccurrence import learn_rules
from regio_indexer.label.corrections import MaskCorrection
from regio_indexer.label.reduction import PROBABILITY_SCALE, reduce_labels
from regio_indexer.segment.pyramid import from_levels
from regio_server.search.match.feedback_weights import compute_feedback_weights
from tests.stub_labeller import build_labeller
from tests.synthetic_regions import build_batch_with_objects

SHADOW, BUS, MOUNTAIN, SKY = 1, 2, 3, 4


def run_reduction(rows, rules=None, areas=None):
    rows = np.array(rows, float)
    consistency = np.ones((rows.shape[1] + 1,) * 2)
    for (a, b), value in (rules or {}).items():
        consistency[a, b] = consistency[b, a] = value
    return reduce_labels(rows, np.array(areas or [1] * len(rows), float), consistency)


def get_kept_class_ids(labels):
    return [row["class_id"][: row["kept"]].tolist() for row in labels]


def test_a_second_label_must_be_within_epsilon():
    assert get_kept_class_ids(run_reduction([[0.502, 0.498, 0], [0.51, 0.49, 0]])) == [[1, 2], [1]]


def test_at_most_two_labels():
    assert get_kept_class_ids(run_reduction([[0.333, 0.335, 0.332]])) == [[2, 1]]


def test_thesis_example_drops_mountain():
    rows = [[0.330, 0.335, 0.333, 0.002]]
    assert get_kept_class_ids(run_reduction(rows)) == [[BUS, MOUNTAIN]]
    labels = run_reduction(rows, {(BUS, MOUNTAIN): 0})
    assert get_kept_class_ids(labels) == [[BUS, SHADOW]]
    assert labels["dropped"].tolist() == [[False, False, True]]
    assert labels["against"].tolist() == [[0, 0, BUS]]


def test_only_the_best_three_are_candidates():
    rows = [[0.4, 0.3, 0.2, 0.1, 0], [0, 0, 0, 0, 1]]
    assert get_kept_class_ids(
        run_reduction(rows, {(class_id, 5): 0 for class_id in (1, 2, 3)})
    ) == [[], [5]]


def test_rule_penalises_smaller_class_by_area_margin():
    rows, rules = [[0, 1, 0, 0], [0, 0, 0.6, 0.4]], {(BUS, MOUNTAIN): 0.5}
    labels = run_reduction(rows, rules, areas=[6, 1])
    assert get_kept_class_ids(labels) == [[BUS], [SKY]]
    assert labels["probability"][1, 1] / PROBABILITY_SCALE == pytest.approx(
        0.6 * 0.5**0.9, abs=1e-4
    )
    assert labels["against"][1, 1] == BUS
    assert get_kept_class_ids(run_reduction(rows, rules, areas=[7, 10])) == [[BUS], [MOUNTAIN]]


def test_zero_consistency_keeps_more_probable_class_regardless_of_area():
    rows = [[0, 0.9, 0.1, 0], [0, 0, 0.6, 0.4]]
    assert get_kept_class_ids(run_reduction(rows, {(BUS, MOUNTAIN): 0}, areas=[0, 1])) == [
        [BUS],
        [SKY],
    ]


def test_conflicting_classes_are_never_both_dropped():
    assert get_kept_class_ids(run_reduction([[0.9, 0], [0, 0.8], [0.6, 0]], {(1, 2): 0})) == [
        [1],
        [],
        [1],
    ]
    assert get_kept_class_ids(run_reduction([[1, 0], [0, 1]], {(1, 2): 0})) == [[1], []]


def test_low_probability_region_is_unlabelled():
    assert get_kept_class_ids(run_reduction([[0.2, 0.1]])) == [[]]
    assert get_kept_class_ids(run_reduction(np.zeros((2, 0)))) == [[], []]


def make_random_case(seed):
    rng = np.random.default_rng(seed)
    rows = rng.dirichlet(np.full(6, 0.3), rng.integers(1, 12)).round(2)[:, :5]
    pairs = [tuple(rng.choice(5, 2, replace=False) + 1) for _ in range(4)]
    return rng, rows, {pair: rng.choice([0, 0.3, 0.9]) for pair in pairs}


@given(st.integers(0, 10**6))
def test_the_order_of_regions_does_not_matter(seed):
    rng, rows, rules = make_random_case(seed)
    order = rng.permutation(len(rows))
    assert (
        run_reduction(rows, rules)[order].tobytes() == run_reduction(rows[order], rules).tobytes()
    )


@given(st.integers(0, 10**6))
def test_no_photo_has_both_classes_of_a_rule_of_zero(seed):
    rng, rows, rules = make_random_case(seed)
    labels = run_reduction(rows, {**rules, (2, 1): 0}, rng.integers(0, 3, len(rows)).tolist())
    assert not {1, 2} <= set(labels["class_id"][labels["probability"] > 0].tolist())


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_the_batched_coefficient_is_the_inner_product_of_roots(first_seed, second_seed):
    photos = [run_reduction(*make_random_case(seed)[1:]) for seed in (first_seed, second_seed)]
    acpvs = [compute_acpv(labels, np.ones(len(labels), bool)) for labels in photos]
    assert [sum(acpv.values()) for acpv in acpvs] == pytest.approx([1, 1])
    expected = sum(
        root * compute_square_roots(acpvs[1]).get(class_id, 0)
        for class_id, root in compute_square_roots(acpvs[0]).items()
    )
    photo_indices = np.repeat([0, 1], [len(labels) for labels in photos])
    actual = compute_bhattacharyya(
        acpvs[0], np.concatenate(photos), photo_indices >= 0, photo_indices
    )
    assert actual == pytest.approx([1, expected])


def test_acpv_gives_each_of_two_labels_half_a_region():
    labels = run_reduction([[1, 0], [0.5, 0.5], [0, 0], [0, 1], [0, 1]])
    assert compute_acpv(labels, np.array([1, 1, 1, 1, 0], bool)) == {0: 2 / 8, 1: 3 / 8, 2: 3 / 8}


def test_hellinger_distance():
    labels = run_reduction([[1, 0], [0, 1], [1, 0], [0, 1]])
    coefficient = compute_bhattacharyya({1: 1.0}, labels, np.ones(4, bool), np.array([0, 0, 1, 2]))
    assert to_hellinger_distance(coefficient) == pytest.approx([(1 - 0.5**0.5) ** 0.5, 0, 1])


def test_feedback_weights_follow_equation_2_13():
    weights = compute_feedback_weights(np.array([[0.1, 0.4], [0.2, 0.4]]))
    assert weights[0] / weights[1] == pytest.approx(4000 / 1300)
    assert np.isfinite(compute_feedback_weights(np.array([[0, 0.5], [0, 0.5]]))).all()


def test_learned_rules_need_evidence_and_are_nonzero():
    assert learn_rules([{1}, {2}]) == {}
    rules = learn_rules([{1, 3}] * 40 + [{2, 3}] * 40)
    assert list(rules) == [(1, 2)]
    assert rules[1, 2] == 0.333


def test_correction_propagates_to_nested_regions_but_not_neighbours():
    cells = np.array([[0, 1, 1, 2]])
    pyramid = from_levels(cells, np.array([[0, 1, 2], [0, 0, 2]]), partition_level=0)
    wolf, dog, grass = 1, 2, 3
    probabilities = np.array([[0.9, 0.1, 0], [0, 0, 1], [1, 0, 0], [0.7, 0, 0.3]])
    labeller = build_labeller(["wolf", "dog", "grass"], probabilities, rules={(dog, grass): 0.5})
    correction = MaskCorrection(np.array([[True, False, False, False]]), dog)
    labels = labeller.label_photo(build_batch_with_objects(pyramid), pyramid, [correction]).labels
    assert get_kept_class_ids(labels) == [[dog], [grass], [wolf], [grass]]
    assert labels["corrected"].tolist() == [True, False, False, False]
