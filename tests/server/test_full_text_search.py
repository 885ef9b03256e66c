"""Finding photos by their keywords, captions and names."""

import subprocess

import pytest

import regio
from regio_server.context.request_context import RequestContext
from regio_server.images.filters import ImageFilter, build_filter_parameters
from regio_server.search.full_text_search import find_text_matches
from tests.processes import REGIO_COMMAND
from tests.synthetic_photos import (
    build_xmp,
    build_xmp_bag,
    encode_image,
    generate_photo,
    render_scene,
)

XMP_BY_NAME = {
    "DSC_4103.jpg": build_xmp_bag("dc:subject", "Zanzibar", "The Who"),
    "hot-dog.jpg": build_xmp_bag("dc:title", "Lunch in Genève"),
    "b.jpg": build_xmp_bag("dc:description", "Grandma's dogs, on Zanzibar's beaches"),
    "c.jpg": build_xmp_bag("dc:subject", "dog") + build_xmp_bag("dc:description", "東京の夜"),
}


@pytest.fixture(scope="module")
def captioned(client):
    photos = client.collection("written", create=True, profile="classic")
    photos.upload(
        {
            name: encode_image(render_scene("odd", seed)[0], "JPEG", xmp=build_xmp(properties))
            for seed, (name, properties) in enumerate(XMP_BY_NAME.items())
        }
    )
    return photos


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("zanzibar", [("DSC_4103.jpg", True, ["keyword"]), ("b.jpg", False, ["caption"])]),
        ("the who", [("DSC_4103.jpg", True, ["keyword"])]),
        ("DSC_4103", [("DSC_4103.jpg", True, ["name"])]),
        ("dsc4103.JPG", [("DSC_4103.jpg", True, ["name"])]),
        ("4103", [("DSC_4103.jpg", False, ["name"])]),
        ("a dog on the beach", [("b.jpg", False, ["caption"])]),
        ("geneve dog", [("hot-dog.jpg", False, ["title", "name"])]),
        ("東京", [("c.jpg", False, ["caption"])]),
        ("zanzibar lunch", []),
        ("the & | ! ' :*", []),
    ],
)
def test_text_matches_report_their_fields(app, captioned, text, expected):
    with RequestContext(app, "test").open_read_transaction(captioned.name) as (session, collection):
        parameters = build_filter_parameters(session, collection.vocabulary, ImageFilter())
        matches = find_text_matches(session, text, parameters, set(), 10)
    assert [(captioned.image(m.image_id).key, m.is_whole, m.fields) for m in matches] == expected


def list_keys(hits):
    return [hit.key for hit in hits]


def test_non_class_term_matches_metadata_and_reports_field(captioned, shared_data_directory):
    hits = captioned.search("Zanzibar")
    assert [(hit.key, hit.mentioned_in, hit.score) for hit in hits] == [
        ("DSC_4103.jpg", ["keyword"], 0),
        ("b.jpg", ["caption"], 0),
    ]
    assert list_keys(captioned.search("Zanzibar", keywords="the who")) == ["DSC_4103.jpg"]
    assert captioned.search("Zanzibar", min_score=0.5) == []
    with pytest.raises(regio.InvalidError, match="class names only"):
        captioned.search("Timbuktu")
    command = [
        *REGIO_COMMAND,
        "search",
        "DSC_4103.jpg",
        "--data",
        shared_data_directory,
        "--collection",
        captioned.name,
    ]
    assert "DSC_4103.jpg  in its name" in subprocess.check_output(command, text=True)


def test_text_match_is_ranked_without_affecting_class_matches(trained_collection):
    def encode_tagged(seed, properties):
        return encode_image(
            render_scene("safari", seed)[0], "JPEG", quality=100, xmp=build_xmp(properties)
        )

    before = trained_collection.search("bus", limit=50)
    trained_collection.upload(
        {
            "tagged": encode_tagged(1, build_xmp_bag("dc:subject", "Bus")),
            "bus-stop.jpg": encode_tagged(2, ""),
            "captioned": encode_tagged(3, build_xmp_bag("dc:description", "An elephant by a bus")),
        }
    )
    matches = [hit.key for hit in before if hit.score >= 0.5]
    expected = ["tagged", *matches, "bus-stop.jpg", "captioned"]
    hits = trained_collection.search("bus", limit=len(expected))
    assert (list_keys(hits), hits.matches) == (expected, before.matches)
    assert max(hit.score for hit in hits if hit.mentioned_in) < 0.5
    paged, token = [], None
    while len(paged) < len(expected):
        page = trained_collection.search("bus", limit=1, page=token)
        paged, token = paged + list_keys(page), page.next_page
    assert paged == expected
    assert sorted(list_keys(trained_collection.images(labels="bus"))) == sorted(matches)
    assert {"tagged", "bus-stop.jpg"} <= {
        *list_keys(trained_collection.search("elephant", avoid="bus", limit=50))
    }
    assert not any(hit.mentioned_in for hit in trained_collection.search("bus", avoid="elephant"))
    assert "captioned" not in list_keys(trained_collection.search(typed="bus with no elephant"))


def test_filter_only_search_lists_newest_first_and_reports_undated(photos):
    names = ["trip/20190714.png", "trip/undated.png", "trip/20210101.png", "home/20220101.png"]
    photos.upload({name: generate_photo("odd", seed) for seed, name in enumerate(names)})
    first = photos.search(folder_name="trip", limit=2)
    rest = photos.search(folder_name="trip", limit=2, page=first.next_page)
    assert list_keys(first + rest) == [names[2], names[0], names[1]]
    assert (first.notes, rest.next_page) == ((), None)
    for query in ({}, {"like": first[0].id}):
        hits = photos.search(taken_from="2020", folder="trip", **query)
        assert list_keys(hits) == [names[2]]
        assert "1 photo has no date, so the date filter leaves it out." in hits.notes
