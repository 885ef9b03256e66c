"""The page deletes no correction that it has not shown."""

import pytest
from playwright.sync_api import expect

from tests.synthetic_photos import generate_photo


@pytest.mark.parametrize(
    ("previewed_regions", "new_region", "expected_count"), [([], 0, 1), ([0], 1, 2), ([0], 0, 1)]
)
def test_removing_a_class_keeps_a_correction_made_after_the_preview(
    driver, photos, previewed_regions, new_region, expected_count
):
    photos.classes.add("bus")
    photos.upload({"a.png": generate_photo("street", 0)})
    for region in previewed_regions:
        photos.correct("a.png", region, "bus")
    driver.allow_errors("status of 409")
    driver.open_view(photos, "collection", tab="classes")
    driver.find_button("Remove bus").click()
    driver.find_button("Show the effect").click()
    expect(driver.dialog).to_contain_text(f"{len(previewed_regions)} correction")

    photos.correct("a.png", new_region, "bus")
    driver.find_button("Save").click()
    expect(driver.dialog.get_by_role("alert")).to_contain_text("made after the preview")
    assert [correction.label for correction in photos.corrections()] == ["bus"] * expected_count

    driver.find_button("Show the effect").click()
    expect(driver.dialog).to_contain_text(f"{expected_count} correction")
    driver.find_button("Save").click()
    expect(driver.page.locator(".toast")).to_have_text("Removed “bus”.")
    assert (list(photos.classes), photos.corrections()) == ([], [])


def test_the_correction_of_a_removed_photo_is_listed_until_deleted(driver, photos):
    photos.classes.add("bus")
    photos.upload({"a.png": generate_photo("street", 0)})
    photos.correct("a.png", 0, "bus")
    photos.remove("a.png")
    row = driver.open_view(photos, "collection", tab="corrections").get_by_role("row").last
    expect(row).to_contain_text("a.pngbusphoto was removed")
    expect(row.get_by_role("link")).to_have_count(0)
    driver.find_button("Take back").click()
    expect(driver.page.locator(".toast")).to_have_text("The correction is taken back.")
    assert photos.corrections() == []
