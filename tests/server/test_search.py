"""Searches through the client, gRPC and PostgreSQL."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import regio
from regio_server.context.request_context import RequestContext
from regio_server.search.paging import decode_page_token, encode_page_token
from regio_server.search.recall import sources
from tests.synthetic_photos import (
    PHOTOS_PER_SCENE,
    encode_image,
    generate_photo,
    list_scene_names,
    render_scene,
)


@pytest.mark.parametrize("method", ["combined", "acpv", "regions", "global"])
def test_each_method_finds_same_scene(trained_collection, method):
    hits = trained_collection.search(image=generate_photo("street", 999), method=method, limit=4)
    assert list_scene_names(hits) == ["street"] * 4
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(0 < hit.score <= 1 and hit.regions for hit in hits)


def test_a_class_name_finds_the_region(trained_collection):
    hits = trained_collection.search("BUS", limit=PHOTOS_PER_SCENE)
    assert list_scene_names(hits) == ["street"] * PHOTOS_PER_SCENE
    rows, columns = np.nonzero(render_scene("street", int(hits[0].key[-5]))[1] == 4)
    truth = columns.min() / 128, rows.min() / 96, columns.max() / 128, rows.max() / 96
    assert hits[0].regions[0].labels == ["bus"]
    assert hits[0].regions[0].box == pytest.approx(truth, abs=0.06)


def test_box_or_region_query_ignores_background(trained_collection):
    image = trained_collection.image("album/safari/0.png")
    elephant = next(
        r for r in trained_collection.annotate(image.id).regions if r.labels == ["elephant"]
    )
    for selector in ({"region": elephant.id}, {"box": elephant.box}):
        hits = trained_collection.search(like=image.id, limit=2 * PHOTOS_PER_SCENE, **selector)
        assert set(list_scene_names(hits)) == {"safari", "odd"}


def test_text_with_example_and_exclusions(trained_collection):
    like = trained_collection.image("album/safari/0.png").id
    assert list_scene_names(trained_collection.search("snow", like=like, limit=3)) == ["odd"] * 3
    assert set(list_scene_names(trained_collection.search("sky", avoid=["elephant"]))) == {"street"}


def test_parent_class_matches_descendants(trained_collection):
    trained_collection.classes.add("elephant", synonyms=["jumbo"], parent="animal")
    for word in ("animal", "jumbo"):
        assert set(
            list_scene_names(trained_collection.search(word, limit=2 * PHOTOS_PER_SCENE))
        ) == {"safari", "odd"}


@pytest.mark.parametrize("few", [sources.MAX_FILTER_FIRST_COUNT, 1])
def test_filters_fill_the_page_whether_applied_first_or_during_the_scan(
    trained_collection, album_directory, monkeypatch, few
):
    monkeypatch.setattr(sources, "MAX_FILTER_FIRST_COUNT", few)
    like = trained_collection.image("album/street/0.png").id
    for filters in (
        {"labels": ["snow", "elephant"]},
        {"folder": album_directory / "odd"},
        {"folder": "album/odd"},
    ):
        assert (
            list_scene_names(trained_collection.search(like=like, **filters))
            == ["odd"] * PHOTOS_PER_SCENE
        )
    assert (
        len(trained_collection.search(like=like, folder=album_directory.parent))
        == 3 * PHOTOS_PER_SCENE
    )
    assert trained_collection.search(like=like, folder="album/od") == []


def test_filters_by_date_and_metadata(photos):
    def encode_with_date(timestamp):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = timestamp
        return encode_image(render_scene("street", 1)[0], "JPEG", exif=exif)

    files = {
        "a": encode_with_date("2023:12:31 23:59:59"),
        "b": encode_with_date("2024:02:29 23:00:00"),
    }
    photos.upload(files | {"c": generate_photo("odd", 1)}, {"b": {"album": "Rome", "stars": 5}})

    def search_keys(**filters):
        return sorted(hit.key for hit in photos.search(image=files["a"], **filters))

    assert search_keys(taken_to="2023") == ["a"]
    assert search_keys(taken_from="2024-02", taken_to=date(2024, 2, 29)) == ["b"]
    assert search_keys(metadata={"album": "Rome"}) == ["b"]
    assert search_keys(metadata={"album": "Rome'; --"}) == []


def test_min_score_truncates_results(trained_collection):
    like = trained_collection.image("album/street/0.png").id
    hits = trained_collection.search(like=like)
    assert trained_collection.search(like=like, min_score=hits[4].score) == hits[:5]


def test_short_page_reports_indexing_in_progress(app, photos):
    photos.classes.add("bus")
    assert not photos.search("bus").notes
    with RequestContext(app, "test").open_write_transaction(photos.name) as (session, _):
        session.run("start_job", description="a folder", expected=10)
    assert "still being indexed" in photos.search("bus").notes[0]


def test_untrained_collection_falls_back_to_global_descriptor(photos, album_directory):
    assert photos.search(image=generate_photo("odd", 1)) == []
    photos.index(album_directory)
    hits = photos.search(image=generate_photo("street", 999), limit=3)
    assert list_scene_names(hits) == ["street"] * 3
    assert "global descriptor" in hits.notes[0]
    assert hits[0].regions[0].labels == []


@pytest.fixture(scope="module")
def large_collection(client, training_directory):
    """A collection larger than one candidate fetch, in which most photos have the same ACPV."""
    photos = client.collection("crowd", create=True, profile="classic")
    photos.train(training_directory)
    pixels = [
        render_scene("street" if seed % 5 else "odd", seed)[0][::3, ::3] for seed in range(520)
    ]
    photos.upload({str(seed): encode_image(image) for seed, image in enumerate(pixels)})
    return photos


@pytest.mark.parametrize("method", ["combined", "acpv", "regions", "global"])
def test_a_limit_of_500_returns_500(large_collection, method):
    hits = large_collection.search(like=large_collection.image("1").id, method=method, limit=500)
    assert len({hit.id for hit in hits}) == 500


def test_pages_have_no_repeats_or_gaps_and_scores_do_not_depend_on_the_limit(large_collection):
    like, page, paged_hits = large_collection.image("1").id, None, []
    while hits := large_collection.search(like=like, limit=150, page=page):
        paged_hits += hits
        if not (page := hits.next_page):
            break
    assert sorted(hit.key for hit in paged_hits) == sorted(map(str, range(520)))
    unpaged_scores = {hit.id: hit.score for hit in large_collection.search(like=like, limit=2000)}
    assert {hit.id: hit.score for hit in paged_hits} == pytest.approx(unpaged_scores, abs=1e-5)


@given(st.frozensets(st.integers(1, 2**62)))
def test_a_page_token_round_trips(seen):
    assert decode_page_token(encode_page_token(seen)) == seen


@pytest.mark.parametrize(
    ("query", "error", "message"),
    [
        ({}, regio.InvalidError, "nothing to search for"),
        ({"text": "unicorn"}, regio.InvalidError, "class names only"),
        ({"text": "x" * 1001}, regio.InvalidError, "up to 1000 characters"),
        ({"image": b"not a photo"}, regio.InvalidError, "not an image"),
        ({"image": "no-such-file.jpg"}, regio.InvalidError, "cannot read"),
        ({"like": 10**12}, regio.NotFoundError, "no photo with the id"),
        ({"like": 1, "box": (0.5, 0, 0.4, 1)}, regio.InvalidError, "x0 < x1"),
        ({"like": 1, "box": (0, 0, float("nan"), 1)}, regio.InvalidError, "fractions"),
        ({"box": (0, 0, 1, 1)}, regio.InvalidError, "needs a photo"),
        ({"text": "sky", "limit": 0}, regio.InvalidError, "limit"),
        ({"text": "sky", "method": "best"}, regio.InvalidError, "no method 'best'"),
        ({"text": "sky", "labels": ["buss"]}, regio.NotFoundError, "did you mean 'bus'"),
        ({"text": "sky", "taken_from": "01/02/2024"}, regio.InvalidError, "no date"),
        ({"text": "sky", "folder": "a\0b"}, regio.InvalidError, "NUL"),
        ({"text": "sky", "page": "nonsense"}, regio.InvalidError, "page token"),
        ({"where": "sky above"}, regio.InvalidError, "expected"),
    ],
)
def test_invalid_query_raises_specific_error(large_collection, query, error, message):
    with pytest.raises(error, match=f"(?i){message}"):
        large_collection.search(**query)


def test_a_photo_of_another_collection_is_not_found(large_collection, trained_collection):
    with pytest.raises(regio.NotFoundError):
        trained_collection.search(like=large_collection.image("1").id)
