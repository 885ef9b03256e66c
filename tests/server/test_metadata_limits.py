"""The size limit of the caller's metadata, and filters that are not containment tests."""

import pytest

from regio.errors import InvalidError
from regio_server.validation.metadata import MAX_BYTES
from tests.synthetic_photos import generate_photo


@pytest.mark.parametrize("character", ["a", "é", "海", "😀"])
def test_the_limit_counts_the_bytes_of_compact_utf8(photos, character):
    count, padding = divmod(MAX_BYTES - len('{"k":""}'), len(character.encode()))
    largest = {"k": character * count + "a" * padding}
    photos.upload({"a": generate_photo("odd", 0)}, metadata={"a": largest})
    assert photos.image("a").metadata == largest
    assert [image.key for image in photos.images(metadata=largest)] == ["a"]
    with pytest.raises(InvalidError, match="64 KiB"):
        photos.set_metadata("a", {"k": largest["k"] + "a"})


def test_a_filter_that_is_not_a_containment_test_is_explained(photos):
    photos.upload({"a": generate_photo("odd", 0)}, metadata={"a": {"price": 50, "$schema": "shop"}})
    for condition in ({"price": {"$lt": 60}}, {"$or": [{"price": 50}]}):
        with pytest.raises(InvalidError, match=r"no operator \$(lt|or).*containment"):
            photos.search(metadata=condition)
    (note,) = photos.search(metadata={"price": "<60"}).notes
    assert "containment" in note
    hits = photos.search(metadata={"$schema": "shop"})
    assert ([hit.key for hit in hits], hits.notes) == (["a"], ())
    assert photos.search(metadata={"price": 50}, min_rating=5).notes == ()
