"""Touch input, and small screens in portrait and landscape orientation."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.page_driver import sort_newest_first


@pytest.fixture
def driver(create_driver, site):
    return create_driver(site, "phone")


def test_touch_gestures_select_scroll_navigate_and_zoom(driver, shared_collection):
    first, second, *_ = sort_newest_first(shared_collection.images())
    page = driver.open_view(shared_collection, photo=first.id)
    frame, surface, body = (page.locator(name) for name in (".frame", ".surface", ".body"))
    expect(driver.viewer).to_contain_text(first.path)
    expect(driver.find_link("Find similar").get_by_text("Similar", exact=True)).to_be_visible()
    driver.perform_gesture(frame, (0.8, 0.5, 0.2, 0.5))
    expect(driver.viewer).to_contain_text(second.path)

    driver.perform_gesture(frame, (0.5, 0.1, 0.5, 0.1), hold_ms=700)
    picked = page.locator("li:has([open])")
    expect(picked).to_contain_text("sky")
    expect(page.locator(".shape.picked")).to_have_attribute(
        "data-part", driver.url_parameters["part"][0]
    )
    expect(driver.find_link("Find more")).to_be_in_viewport(ratio=1)

    width = surface.bounding_box()["width"]
    driver.perform_gesture(frame, (0.4, 0.5, 0.2, 0.5), (0.6, 0.5, 0.8, 0.5))
    zoomed = surface.bounding_box()
    assert zoomed["width"] == pytest.approx(3 * width, rel=0.05)
    driver.perform_gesture(frame, (0.7, 0.5, 0.3, 0.5))
    assert surface.bounding_box()["x"] == pytest.approx(zoomed["x"] - 0.4 * width, abs=3)
    driver.perform_gesture(frame, (0.1, 0.5, 0.45, 0.5), (0.9, 0.5, 0.55, 0.5))
    assert surface.bounding_box()["width"] == width

    driver.find_button("Draw a box").tap()
    driver.perform_gesture(surface, (0.2, 0.2, 0.7, 0.8))
    expect(picked).to_contain_text("your box")

    driver.perform_gesture(frame, (0.5, 0.9, 0.5, 0.1))
    expect(body).not_to_have_js_property("scrollTop", 0)
    expect(surface).to_be_in_viewport(ratio=0.99)
    assert driver.url_parameters.keys() == {"in", "photo", "part"}
    assert driver.url_parameters["photo"] == [str(second.id)]


@pytest.mark.parametrize(("width", "height"), [(390, 844), (844, 390), (667, 375)])
def test_dialogs_tables_and_the_sketch_fit_the_screen(driver, photos, width, height):
    for name in ("car", "carpet", "carrot", "a" * 60):
        photos.classes.add(name, synonyms=[f"{name}-{'long' * 8}"], parent="everyday object")
    driver.page.set_viewport_size({"width": width, "height": height})
    page = driver.open_view(photos, "collection", tab="classes")
    driver.find_button("Edit carrot").tap()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    expect(driver.dialog.get_by_label("Parent")).to_be_in_viewport(ratio=1)
    driver.dialog.get_by_label("Parent").fill("car")
    expect(driver.dialog.get_by_role("option").first).to_have_text("car")
    for name in ("Show the effect", "Save"):
        expect(driver.find_button(name)).to_be_in_viewport(ratio=1)
        driver.find_button(name).tap()  # fails if another element covers the button
    expect(page.locator(".toast")).to_have_text("Saved “carrot”.")

    driver.find_link("Sketch").tap()
    pad = page.get_by_role("group", name="Sketch")
    expect(pad).to_be_in_viewport(ratio=1)
    driver.perform_gesture(pad, (0.1, 0.1, 0.6, 0.6))
    expect(page).to_have_url(re.compile(r"sketch=0\.1,0\.1,0\.6,0\.6"))


def test_sketch_results_are_reachable_in_landscape(driver, shared_collection):
    driver.page.set_viewport_size({"width": 844, "height": 390})
    driver.open_view(shared_collection, "sketch", sketch="0,0,1,0.4:sky:")
    expect(driver.find_button("See the photos")).to_be_in_viewport(ratio=1)
    driver.find_button("See the photos").tap()
    expect(driver.tiles.first).to_be_in_viewport(ratio=1)
