"""The listings that the page browses: photos newest first, months and directories."""

import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.synthetic_photos import encode_image, render_scene
from tests.web.test_http import send_request

DATES = {
    "trips/rome/a.jpg": "2024:07:02 10:00:00",
    "trips/rome/b.jpg": "2024:07:02 10:00:00",
    "trips/oslo/c.jpg": "2023:12:31 23:59:59",
    "trips/d.jpg": None,
    "trips 2/e.jpg": "2024:08:01 00:00:00",
    "f.jpg": None,
}
NEWEST_FIRST = [list(DATES)[index] for index in (4, 1, 0, 2, 5, 3)]


def generate_dated_photo(date, seed):
    exif = Image.Exif()
    if date:
        exif.get_ifd(0x8769)[0x9003] = date
    return encode_image(render_scene("street", seed)[0], "JPEG", exif=exif)


@pytest.fixture(scope="session")
def dated_collection(client):
    photos = client.collection("dated", create=True, profile="classic")
    photos.upload(
        {key: generate_dated_photo(date, seed) for seed, (key, date) in enumerate(DATES.items())}
    )
    return photos


def call_method(site, method, **request):
    path, body = f"/api/regio_api.v1.ImageService/{method}", {"collection": "dated", **request}
    response = send_request(site, path, json.dumps(body), content_type="application/json")
    return json.loads(response.data) if response.status == 200 else response.status


@pytest.mark.parametrize("size", [1, 2, 4, 6])
def test_pages_of_any_size_list_each_photo_once_newest_first(site, dated_collection, size):
    keys, page = [], {"nextPageToken": ""}
    while not keys or page["nextPageToken"]:
        page = call_method(
            site, "ListImages", newestFirst=True, pageSize=size, pageToken=page["nextPageToken"]
        )
        keys += [image["key"] for image in page["images"]]
    assert keys == NEWEST_FIRST
    assert call_method(site, "ListImages", newestFirst=True, pageToken="7") == 400


@pytest.mark.parametrize(
    ("month", "first"),
    [("9999-12", 0), ("2024-08", 0), ("2024-07", 1), ("2024-02", 3), ("2023-12", 3), ("", 4)],
)
def test_listing_starts_at_month_and_ends_with_undated_photos(site, dated_collection, month, first):
    page = call_method(site, "ListImages", newestFirst=True, startMonth=month)
    assert [image["key"] for image in page["images"]] == NEWEST_FIRST[first:]
    assert call_method(site, "ListImages", newestFirst=True, startMonth="July") == 400


def test_month_and_directory_counts_respect_filter(site, dated_collection):
    def fetch_counts(method, **request):
        (entries,) = call_method(site, method, **request).values()
        return [(entry.get("key", entry.get("month")), entry["images"]) for entry in entries]

    assert fetch_counts("ListMonths") == [("2024-08", 1), ("2024-07", 2), ("2023-12", 1), ("", 2)]
    assert fetch_counts("ListMonths", filter={"folder": "trips/rome"}) == [("2024-07", 2)]
    assert fetch_counts("ListFolders") == [("trips", 4), ("trips 2", 1)]
    assert fetch_counts("ListFolders", parent="trips") == [("trips/oslo", 1), ("trips/rome", 2)]
    assert fetch_counts("ListFolders", parent="trips", filter={"takenTo": "2023"}) == [
        ("trips/oslo", 1)
    ]


def test_page_browses_by_month_and_directory(driver, dated_collection):
    page, photos = (
        driver.open_view(dated_collection),
        [dated_collection.image(key) for key in NEWEST_FIRST],
    )
    driver.assert_results_shown(photos)
    months = ["August 2024", "July 2024", "December 2023", "No date"]
    expect(page.get_by_role("heading", level=3)).to_have_text(months)
    directory_links = page.get_by_role("navigation", name="Folders").get_by_role("link")
    expect(directory_links).to_have_text(["trips 4", "trips 2 1"])
    directory_links.first.click()
    expect(directory_links).to_have_text(["All folders", "oslo 1", "rome 2"])
    driver.assert_results_shown(photos[1:4] + photos[5:])
    choices = ["Jump to…", "July 2024 (2)", "December 2023 (1)", "No date (1)"]
    expect(page.get_by_label("Jump to a month").locator("option")).to_have_text(choices)
    page.get_by_label("Jump to a month").select_option(label="No date (1)")
    expect(page).to_have_url(re.compile("at=undated"))
    driver.assert_results_shown(photos[1:4] + photos[5:])
