"""Per-class scores and instance counts of a photo, aggregated from its rows' scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regio_indexer.label.contents import iter_class_scores
from regio_indexer.label.corrections import MaskCorrection, rasterise_box, select_matching_rows
from regio_indexer.label.instances import MATCH_THRESHOLD
from tests.stub_labeller import build_labeller
from tests.synthetic_regions import build_batch_with_objects, parse_pyramid

NAMES = "animal", "dog < animal", "cat < animal", "snow"
LEFT, RIGHT = (0.05, 0.2, 0.45, 0.8), (0.55, 0.2, 0.95, 0.8)
LEFT_DUPLICATE, LEFT_HEAD = (0.07, 0.22, 0.45, 0.8), (0.1, 0.25, 0.25, 0.4)
BOXES = LEFT, RIGHT, LEFT_DUPLICATE, LEFT_HEAD
SINGLE_REGION = parse_pyramid("aaaaaaaaaa " * 10)


def compute_matches(detections, rules=None, corrections=()):
    """Return {class name: (probability, count)}. `detections` maps (name, box) to a probability."""
    photo, names = (
        build_batch_with_objects(SINGLE_REGION, *BOXES),
        [name.split()[0] for name in NAMES],
    )
    class_scores = np.zeros((len(names), len(photo.regions)))
    for (name, box), probability in detections.items():
        class_scores[names.index(name), BOXES.index(box) - len(BOXES)] = probability
    class_ids = {name: class_id for class_id, name in enumerate(names, 1)} | {None: 0}
    rules = {(class_ids[a], class_ids[b]): value for (a, b), value in (rules or {}).items()}
    mask_corrections = [
        MaskCorrection(rasterise_box(np.array(box)), class_ids[name], True)
        for name, box in corrections
    ]
    labelled = build_labeller(NAMES, class_scores=class_scores, rules=rules).label_photo(
        photo, SINGLE_REGION, mask_corrections
    )
    scores = iter_class_scores(labelled.contents, MATCH_THRESHOLD)
    return {names[class_id - 1]: (round(score, 2), count) for class_id, score, count in scores}


def test_parent_class_counts_child_instances():
    matches = compute_matches({("dog", LEFT): 0.9, ("cat", RIGHT): 0.7})
    assert matches == {"animal": (0.9, 2), "dog": (0.9, 1), "cat": (0.7, 1)}


@pytest.mark.parametrize(("box", "count"), [(RIGHT, 2), (LEFT_DUPLICATE, 1), (LEFT_HEAD, 1)])
def test_overlapping_boxes_count_as_one_instance(box, count):
    assert compute_matches({("dog", LEFT): 0.9, ("dog", box): 0.8})["dog"] == (0.9, count)


def test_sibling_classes_on_one_object_count_once_for_parent():
    assert compute_matches({("dog", LEFT): 0.9, ("cat", LEFT_DUPLICATE): 0.8})["animal"] == (0.9, 1)


@given(st.floats(0.5, 0.99), st.floats(0.5, 0.99), st.sampled_from(["dog", "animal"]))
def test_zero_consistency_keeps_exactly_one_class(dog, snow, rule_class):
    matches = compute_matches(
        {("dog", LEFT): dog, ("snow", RIGHT): snow}, {(rule_class, "snow"): 0}
    )
    assert matches.keys() in ({"dog", "animal"}, {"snow"})


def test_corrections_override_rules():
    corrections = ("dog", LEFT), ("snow", RIGHT)
    assert {"dog", "snow"} <= compute_matches({}, {("dog", "snow"): 0}, corrections).keys()


def test_correction_applies_to_all_duplicate_boxes():
    detections = {("dog", LEFT): 0.9, ("dog", LEFT_DUPLICATE): 0.8}
    assert compute_matches(detections, corrections=[("cat", LEFT)]) == {
        "animal": (1, 1),
        "cat": (1, 1),
    }
    assert compute_matches(detections, corrections=[(None, LEFT)]) == {}


def test_a_suppressed_object_does_not_replace_a_corrected_one():
    detections = {("dog", LEFT): 0.9, ("dog", LEFT_HEAD): 0.8}
    assert compute_matches(detections, corrections=[(None, LEFT)]) == {}
    assert compute_matches(detections, corrections=[(None, LEFT_HEAD)])["dog"] == (0.9, 1)


def test_correction_does_not_affect_other_objects():
    detections = {("dog", LEFT): 0.9, ("dog", RIGHT): 0.8}
    assert compute_matches(detections, corrections=[(None, LEFT)])["dog"] == (0.8, 1)


NESTED = parse_pyramid("aaaabbcdee " * 10, "ab cd e", "abcd e", "abcde")


def label_nested_regions(scores, corrected_rows=()):
    corrections = [MaskCorrection(NESTED.compute_mask(row), 0) for row in corrected_rows]
    labeller = build_labeller(["hay"], class_scores=[scores])
    return labeller.label_photo(build_batch_with_objects(NESTED), NESTED, corrections).contents


@given(st.lists(st.floats(0, 0.99), min_size=len(NESTED.members), max_size=len(NESTED.members)))
@settings(derandomize=True, deadline=None)
def test_correcting_the_rows_of_a_match_removes_it(scores):
    rows = select_matching_rows(label_nested_regions(scores), 1, NESTED)
    assert not list(iter_class_scores(label_nested_regions(scores, rows), MATCH_THRESHOLD))


def test_correction_keeps_disjoint_and_higher_scoring_regions():
    a, _, c, _, e, ab, _, abcd, _ = range(len(NESTED.members))
    scores = np.zeros(len(NESTED.members))
    scores[[a, ab, abcd, c, e]] = 0.9, 0.7, 0.8, 0.55, 0.6
    assert select_matching_rows(label_nested_regions(scores), 1, NESTED) == [a, e, c]
    assert select_matching_rows(label_nested_regions(scores, [a]), 1, NESTED) == [e, c]
    contents = label_nested_regions(scores, [c])
    assert contents["row"].tolist() == [a, abcd, ab, e]
