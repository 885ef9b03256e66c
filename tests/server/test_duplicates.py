from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from regio.errors import InvalidError
from regio_api.v1.duplicates_pb2 import ListDuplicatesRequest
from regio_server.duplicates import listing
from tests.documents import draw_invoice, simulate_scan
from tests.indexer.test_duplicate_verification import (
    ALTERATIONS,
    CAT,
    COFFEE,
    PERSON,
    captioned,
    jpeg,
)
from tests.synthetic_photos import encode_image, generate_photo


def list_group_keys(groups):
    return [[image.key for image in group] for group in groups]


def test_groups_list_best_copy_first_and_track_changes(photos):
    assert photos.duplicates() == []
    photos.upload(
        {
            "small cat": jpeg(ALTERATIONS["resized"](CAT)),
            "cat": jpeg(CAT, 95),
            "proof of cat": jpeg(captioned(CAT)),
            "proof of person": jpeg(captioned(PERSON)),
            "coffee": jpeg(COFFEE),
            "plain": generate_photo("street", 1),
            "plain again": generate_photo("street", 1),
        }
    )
    cats, plain = ["cat", "proof of cat", "small cat"], ["plain", "plain again"]
    assert list_group_keys(photos.duplicates()) == [cats, plain]
    photos.remove("plain")
    photos.upload(
        {"crop": jpeg(ALTERATIONS["cropped"](COFFEE)), "small cat": generate_photo("odd", 2)}
    )
    assert list_group_keys(photos.duplicates()) == [cats[:2], ["coffee", "crop"]]
    assert photos.status().images == 7


def test_capture_times_distinguish_shots_from_time_zone_shift(photos):
    def encode_capture(time, quality):
        exif = Image.Exif()
        exif.update({Base.Model: "One", IFD.Exif: {Base.DateTimeOriginal: f"2020:05:01 {time}"}})
        return jpeg(CAT, quality, exif=exif.tobytes())

    times = {"first": ("12:00:01", 90), "next": ("12:00:02", 80), "abroad": ("17:30:01", 70)}
    photos.upload({key: encode_capture(*arguments) for key, arguments in times.items()})
    assert list_group_keys(photos.duplicates()) == [["first", "abroad"]]


def encode_frame(subsecond, quality):
    exif = Image.Exif()
    times = {Base.DateTimeOriginal: "2020:05:01 12:00:01", Base.SubsecTimeOriginal: subsecond}
    exif.update({Base.Model: "One", IFD.Exif: times})
    return encode_image(np.asarray(CAT), "JPEG", quality=quality, exif=exif.tobytes())


def test_frames_of_a_burst_are_not_grouped_even_through_a_copy_without_exif(photos):
    photos.upload(
        {
            "first": encode_frame("1", 95),
            "first, recompressed": encode_frame("100", 70),
            "second": encode_frame("35", 40),
            "third": encode_frame("6", 40),
            "no exif": jpeg(CAT, 95),
        }
    )
    assert list_group_keys(photos.duplicates()) == [["first", "first, recompressed", "no exif"]]


def test_invoices_are_grouped_only_with_their_own_copies(photos, tmp_path):
    totals = ["135.20", "742.91", "58.07"]
    for index, total in enumerate(totals):
        simulate_scan(draw_invoice(total), index / 4).save(tmp_path / f"{total}.jpg")
    draw_invoice(totals[1]).reduce(3).save(tmp_path / "small.jpg")
    photos.index(tmp_path)
    ((original, copy),) = photos.duplicates()
    assert (Path(original.path).stem, Path(copy.path).stem) == (totals[1], "small")
    hits = photos.search(like=original.id)
    assert {Path(hit.path).stem for hit in hits} >= {totals[0], totals[2], "small"}
    assert not any(hit.copies for hit in hits)


def test_an_original_precedes_its_screenshots(photos):
    screen = Image.new("RGB", (900, 1400))
    screen.paste(COFFEE.resize((900, 600)), (0, 400))
    photos.upload(
        {
            "with margins.jpg": jpeg(screen, 95),
            "coffee.jpg": jpeg(COFFEE),
            "enlarged.png": encode_image(np.asarray(CAT.resize((902, 600)))),
            "cat.jpg": encode_frame("1", 90),
        }
    )
    expected = [["coffee.jpg", "with margins.jpg"], ["cat.jpg", "enlarged.png"]]
    assert list_group_keys(photos.duplicates()) == expected


def test_copies_outside_the_hnsw_index_are_found_before_and_after_removals(photos, sql):
    identical = {f"identical/{index}": jpeg(CAT, 95) for index in range(8)}
    photos.upload(identical | {"first": jpeg(CAT, 94), "second": jpeg(CAT, 93)})
    ids = [image.id for image in photos.images()]
    sql.execute(
        "UPDATE regio_store.photo_codes SET cell = 0, in_graph = false WHERE image_id = ANY(%s)",
        [ids],
    )
    assert list_group_keys(photos.duplicates()) == [[*identical, "first", "second"]]
    photos.remove(*identical)
    assert list_group_keys(photos.duplicates()) == [["first", "second"]]


def test_comparison_and_groups_are_paginated(photos, monkeypatch):
    monkeypatch.setattr(listing, "TIME_BUDGET_SECONDS", 0)
    monkeypatch.setattr(listing, "IMAGES_PER_WORKER", 1)
    photos.upload(
        {f"{seed}/{copy}": generate_photo("safari", seed) for seed in range(5) for copy in "ab"}
    )
    steps = []
    groups = list_group_keys(photos.duplicates(progress=lambda *step: steps.append(step)))
    assert groups == [[f"{seed}/a", f"{seed}/b"] for seed in range(5)]
    assert steps == sorted(set(steps)) and steps[-1] == ("Comparing photos", 5, 5)

    def fetch_page(token):
        request = ListDuplicatesRequest(collection=photos.name, page_size=3, page_token=token)
        return photos._connection.call_unary(photos._connection.duplicates.ListDuplicates, request)

    first = fetch_page("")
    last = fetch_page(first.next_page_token)
    assert list_group_keys(group.images for group in [*first.groups, *last.groups]) == groups
    assert (len(first.groups), last.next_page_token) == (3, "")
    with pytest.raises(InvalidError, match="page token"):
        fetch_page("elsewhere")
