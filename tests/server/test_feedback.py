"""Relevance feedback, for each kind of query."""

import numpy as np
import pytest

import regio
from regio_server.search.match.feedback_weights import compute_feedback_weights
from tests.synthetic_photos import PHOTOS_PER_SCENE, list_scene_names


def get_image_ids(collection, scene, count=2):
    return [collection.image(f"album/{scene}/{index}.png").id for index in range(count)]


def test_feedback_reranks_each_query_type(trained_collection):
    queries = (
        {"text": "elephant"},
        {"where": "elephant below sky"},
        {"like": get_image_ids(trained_collection, "street")[0]},
        {},
    )
    for query in queries:
        for expected_scene, excluded_scene in (("odd", "safari"), ("safari", "odd")):
            relevant, irrelevant = (
                get_image_ids(trained_collection, expected_scene, 3),
                get_image_ids(trained_collection, excluded_scene, 3),
            )
            hits = trained_collection.search(relevant=relevant, irrelevant=irrelevant, **query)
            assert not {hit.id for hit in hits} & set(irrelevant)
            assert [name for name in list_scene_names(hits) if name != "street"][
                :PHOTOS_PER_SCENE
            ] == [expected_scene] * PHOTOS_PER_SCENE, query


@pytest.mark.parametrize("words", [{"text": "bus"}, {"typed": "a red bus"}, {"typed": "no sand"}])
def test_feedback_and_examples_preserve_match_set(trained_collection, words):
    baseline = trained_collection.search(**words)
    expected = {hit.id for hit in baseline if hit.score >= 0.5}
    assert expected
    (safari,), (street,) = (
        get_image_ids(trained_collection, "safari", 1),
        get_image_ids(trained_collection, "street", 1),
    )
    for extra in {"like": safari}, {"relevant": [safari]}, {"irrelevant": [street]}:
        hits = trained_collection.search(**words, **extra)
        assert (hits.matches, hits.matches_exact) == (baseline.matches, baseline.matches_exact)
        matches = {hit.id for hit in hits if hit.score >= 0.5}
        assert matches == expected - set(extra.get("irrelevant", ()))
        assert not any(hit.regions for hit in hits if hit.id not in matches)


def test_region_feedback_selects_its_class(trained_collection):
    (marked,) = get_image_ids(trained_collection, "safari", 1)
    for label in ("sand", "elephant"):
        region = next(r for r in trained_collection.annotate(marked).regions if r.labels == [label])
        hits = trained_collection.search(relevant=[(marked, region.id)], limit=PHOTOS_PER_SCENE)
        assert [hit.regions[0].labels for hit in hits] == [[label]] * PHOTOS_PER_SCENE


def test_feedback_respects_exclusions(trained_collection):
    hits = trained_collection.search(
        "sky", avoid="elephant", relevant=get_image_ids(trained_collection, "odd")
    )
    assert set(list_scene_names(hits)) == {"street"}


def test_feedback_weights_handle_zero_distance(trained_collection):
    like = get_image_ids(trained_collection, "street")
    hits = trained_collection.search(like=like[0], method="global", relevant=like, limit=4)
    assert list_scene_names(hits) == ["street"] * 4
    assert compute_feedback_weights(np.zeros((1, 2))).tolist() == [0.5, 0.5]
    # 1 / (7000 * 0.1 + 3000 * 0.1) against 1 / (7000 * 0.3 + 3000 * 0.3)
    assert compute_feedback_weights(np.array([[0.1, 0.3], [0.1, 0.3]])) == pytest.approx(
        [0.75, 0.25]
    )


def test_invalid_feedback_is_reported(trained_collection):
    (image_id,) = get_image_ids(trained_collection, "odd", 1)
    with pytest.raises(regio.NotFoundError, match="no photo with the id"):
        trained_collection.search("sky", relevant=[10**12])
    with pytest.raises(regio.NotFoundError, match="no region or object 99"):
        trained_collection.search("sky", relevant=[(image_id, 99)])
    with pytest.raises(regio.InvalidError, match="both relevant and irrelevant"):
        trained_collection.search("sky", relevant=[image_id], irrelevant=[image_id])


def test_region_query_accepts_only_negative_feedback(trained_collection):
    example, excluded_scene, *_ = (image.id for image in trained_collection.images())
    hits = trained_collection.search(like=example, region=0, irrelevant=[excluded_scene])
    assert hits and excluded_scene not in [hit.id for hit in hits]
