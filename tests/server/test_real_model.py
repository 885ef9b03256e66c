"""The default profile from end to end, with the real model and scikit-image's sample photos."""

import numpy as np
import pytest
from skimage import data as samples

from regio_indexer.siglip.vision import resize_image
from tests.synthetic_photos import encode_image

CAT_BOX = 0.65, 0.6, 0.95, 0.9  # (x0, y0, x1, y1) of the cat in "pair"


@pytest.fixture(scope="module")
def sample_images():
    lawn = (resize_image(np.dstack([samples.grass()] * 3), 400, 400) * (0.5, 0.9, 0.4)).astype(
        np.uint8
    )
    cat, cup = resize_image(samples.chelsea(), 120, 120), resize_image(samples.coffee(), 120, 120)
    pair, swapped = lawn.copy(), lawn.copy()
    pair[240:360, 260:380], pair[240:360, 20:140] = cat, cup
    swapped[240:360, 260:380], swapped[240:360, 20:140] = cup, cat
    named = {name: getattr(samples, name)() for name in ("astronaut", "coffee", "rocket", "brick")}
    return named | {"cat": samples.chelsea(), "lawn": lawn, "pair": pair, "swapped": swapped}


@pytest.fixture(scope="module")
def collection(client, real_model, sample_images):
    photos = client.collection("real", create=True)
    assert not photos.upload(
        {key: encode_image(pixels) for key, pixels in sample_images.items()}
    ).failed
    return photos


def list_keys(hits):
    return [hit.key for hit in hits]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("rocket", "rocket"),
        ("a smiling woman in an orange space suit", "astronaut"),
        ("Ziegelmauer", "brick"),
    ],
)
def test_text_search_needs_no_training(collection, text, first):
    assert list_keys(collection.search(text))[0] == first


def test_small_object_is_found_and_located(collection):
    hits = {hit.key: hit for hit in collection.search("cat", limit=3)}
    assert hits.keys() == {"cat", "pair", "swapped"}
    x0, y0, x1, y1 = hits["pair"].regions[0].box
    assert CAT_BOX[0] < (x0 + x1) / 2 < CAT_BOX[2] and CAT_BOX[1] < (y0 + y1) / 2 < CAT_BOX[3]
    assert not {"cat", "pair", "swapped"} & set(list_keys(collection.search("grass", avoid="cat")))


def test_spatial_query_distinguishes_swapped_objects(collection):
    assert list_keys(collection.search(where="cup left of cat"))[0] == "pair"
    assert list_keys(collection.search(where="cat left of cup"))[0] == "swapped"


@pytest.mark.parametrize(
    "texts",
    [
        ("cup left of cat", "There is a cup sitting to the left of a cat.", "cups left of cats"),
        ("people smiling", "a person who is smiling"),
    ],
)
def test_wordings_with_one_parse_have_the_same_matches(collection, texts):
    first, *others = (
        set(list_keys(collection.search(typed=text, min_score=0.5))) for text in texts
    )
    assert first and others == [first] * len(others)


def test_a_misspelling_gets_a_suggestion_and_no_match(collection):
    hits = collection.search(typed="a rokcet above a hrose")
    assert (hits.suggestion, hits.matches) == ("a rocket above a horse", 0)
    assert "“hrose” looks like a misspelling of “horse”." in hits.notes
    assert collection.search("cta").matches == 0
    for text in ("trowel", "Hund", "Carla", '"hrose"'):
        assert collection.search(typed=text).suggestion == ""
    assert collection.search("Katze").matches


def test_box_query_finds_class_and_crop_finds_source(collection, sample_images):
    assert set(
        list_keys(collection.search(like=collection.image("pair").id, box=CAT_BOX, limit=3))
    ) == {
        "cat",
        "pair",
        "swapped",
    }
    assert (
        list_keys(
            collection.search(image=encode_image(sample_images["astronaut"][200:420, 60:280]))
        )[0]
        == "astronaut"
    )


def test_feedback_ranks_marked_object_higher(collection):
    pair, lawn = collection.image("pair").id, collection.image("lawn").id
    for marked, other in (("cat", "coffee"), ("coffee", "cat")):
        ranked_keys = list_keys(
            collection.search(like=pair, relevant=[collection.image(marked).id], irrelevant=[lawn])
        )
        assert ranked_keys.index(marked) < ranked_keys.index(other) and "lawn" not in ranked_keys


def test_default_classes_label_and_a_correction_overrides_the_model(collection):
    image = collection.image("cat")
    regions = collection.annotate(image.id).regions
    cats = [region for region in regions if region.labels == ["cat"]]
    assert sum(region.mask.mean() for region in cats) > 0.5
    correction_ids = [collection.correct(image.id, region.id, "fox") for region in cats]
    assert (
        "cat" not in list_keys(collection.images(labels=["cat"]))
        and list_keys(collection.search("fox"))[0] == "cat"
    )
    assert collection.search("cat").matches == 2
    for correction in correction_ids:
        collection.remove_correction(correction)
    assert "cat" in list_keys(collection.images(labels=["cat"]))


def test_detection_locates_object_and_rejects_absent_class(client, real_model, sample_images):
    photos = client.collection("real objects", create=True)
    photos.upload({key: encode_image(sample_images[key]) for key in ("pair", "lawn")})
    photos.look_closer()
    hits = photos.search("cat")
    assert (hits.matches, hits[0].key) == (1, "pair")
    (cat,) = hits[0].regions
    assert cat.box == pytest.approx(CAT_BOX, abs=0.05)
    assert photos.search("submarine").matches == photos.search(typed="blue cat").matches == 0


def test_a_phrase_is_also_recalled_by_the_nearest_class(collection):
    def collect_sources(text):
        return {stage.source for stage in collection.search(text, explain=True).stages}

    assert {"scores of cat", "region codes"} <= collect_sources("fluffy cat")
    assert "scores of cat" not in collect_sources("a fluffy cat that looks into the camera")
