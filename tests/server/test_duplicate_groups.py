"""Grouping and ordering files, given the results of comparing them."""

from datetime import datetime, timedelta
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_indexer.duplicates.verification import PairResult
from regio_server.duplicates.capture_times import Capture
from regio_server.duplicates.grouping import ImageFile, build_groups

TAKEN = datetime(2020, 5, 1, 12)


def build_file(index, key="a.jpg", size=100, pixel_count=1000, camera=None, taken=TAKEN):
    capture = Capture(bytes([index]), pixel_count, camera, taken, None, True)
    return ImageFile(index, key, size, capture)


def build_results(differences, conflicts=()):
    return {
        (bytes([a]), bytes([b])): PairResult((a, b) not in conflicts, difference, (False, False))
        for (a, b), difference in differences.items()
    }


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ({"key": "a.HEIC", "camera": "One"}, {"size": 300, "camera": "One"}),
        ({"key": "a.nef", "camera": "One"}, {"pixel_count": 1010, "camera": "One"}),
        ({"camera": "One"}, {"key": "a.tif", "size": 900, "camera": "One"}),
        ({"key": "Screenshot 1.png"}, {"size": 300}),
        ({"camera": "One"}, {"key": "Screenshot_1.jpg", "pixel_count": 4000}),
        ({}, {"camera": "One", "pixel_count": 100}),
        ({}, {"key": "a.heic", "pixel_count": 100}),
    ],
)
def test_the_original_is_first(original, copy):
    files = [build_file(0, **copy), build_file(1, **original)]
    assert build_groups(files, build_results({(0, 1): 0.1})) == [[1, 0]]


def test_a_thumbnail_of_two_images_joins_only_the_closer_one():
    files = [build_file(0), build_file(1), build_file(2, pixel_count=10)]
    assert build_groups(files, build_results({(0, 2): 0.15, (1, 2): 0.05})) == [[1, 2]]


def test_the_same_time_on_another_day_is_not_a_change_of_time_zone():
    files = [
        build_file(index, camera="One", taken=TAKEN + timedelta(days=2 * index))
        for index in range(2)
    ]
    assert build_groups(files, build_results({(0, 1): 0.1})) == []


@given(st.dictionaries(st.sampled_from(list(combinations(range(6), 2))), st.booleans()))
def test_no_group_contains_two_images_that_are_known_to_differ(is_copy):
    conflicts = {pair for pair in is_copy if not is_copy[pair]}
    results = build_results(dict.fromkeys(is_copy, 0.1), conflicts)
    groups = build_groups([build_file(index) for index in range(6)], results)
    assert not any(conflicts.intersection(combinations(group, 2)) for group in groups)
    assert bool(groups) == any(is_copy.values())
