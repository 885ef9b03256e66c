import re

import pytest
from playwright.sync_api import expect


def parse_sketch(driver):
    parts = (text.split(":") for text in driver.url_parameters["sketch"])
    return [(tuple(map(float, box.split(","))), word, colour) for box, word, colour in parts]


def test_boxes_with_label_or_colour_match_layout(driver, shared_collection):
    page = driver.open_view(shared_collection, "sketch")
    pad = page.get_by_role("group", name="Sketch")
    driver.drag_mouse(pad, (0.05, 0.05, 0.95, 0.35))
    page.keyboard.type("sky\n")
    driver.drag_mouse(pad, (0.05, 0.6, 0.85, 0.95))
    page.get_by_role("radio", name="green").check()
    expect(page).to_have_url(re.compile("::green"))
    assert parse_sketch(driver) == [
        (pytest.approx((0.05, 0.05, 0.95, 0.35), abs=0.01), "sky", ""),
        (pytest.approx((0.05, 0.6, 0.85, 0.95), abs=0.01), "", "green"),
    ]
    hits = shared_collection.search(sketch=parse_sketch(driver), limit=40)
    assert "street" in hits[0].key
    driver.assert_results_shown(hits)
    expect(driver.tiles.first.locator(".tag")).to_have_text(["sky", "green"])

    driver.drag_mouse(pad, (0.5, 0.7, 0.6, 0.9))  # it stops at the frame
    assert parse_sketch(driver)[1][0] == pytest.approx((0.15, 0.65, 0.95, 1), abs=0.01)
    driver.find_button("Remove this box").click()
    expect(pad.get_by_role("button")).to_have_text(["sky"])
    page.go_back()
    page.reload()
    expect(pad.get_by_role("button")).to_have_text(["sky", "green"])


def test_sketch_is_editable_by_keyboard(driver, shared_collection):
    page = driver.open_view(shared_collection, "sketch")
    driver.find_button("Add a box").press("Enter")
    page.keyboard.type("bus\n")
    for key in ("ArrowRight", "ArrowDown", "ArrowDown", "Shift+ArrowLeft"):
        page.keyboard.press(key)
    assert parse_sketch(driver) == [((0.15, 0.2, 0.5, 0.6), "bus", "")]
    driver.assert_results_shown(shared_collection.search(sketch=parse_sketch(driver), limit=40))
    page.keyboard.press("Delete")
    expect(page.get_by_role("heading", name="Find photos by their layout")).to_be_visible()


def test_boxes_move_overlap_deselect_and_persist_across_navigation(driver, shared_collection):
    page = driver.open_view(
        shared_collection, "sketch", sketch=["0,0,0.5,0.5:sky:", "0.6,0.6,1,1:bus:"]
    )
    pad = page.get_by_role("group", name="Sketch")
    selected = pad.get_by_role("button", pressed=True)
    expect(selected).to_have_text("bus")
    driver.drag_mouse(pad, (0.25, 0.25, 0.35, 0.25))
    expect(selected).to_have_text("sky")

    driver.find_button("Add a box").click()
    driver.drag_mouse(pad, (0.2, 0.1, 0.4, 0.3))
    page.keyboard.press("ArrowDown")
    assert parse_sketch(driver) == [
        (pytest.approx((0.1, 0, 0.6, 0.5), abs=0.01), "sky", ""),
        ((0.6, 0.6, 1, 1), "bus", ""),
        (pytest.approx((0.2, 0.15, 0.4, 0.35), abs=0.01), "", ""),
    ]
    pad.click(position={"x": 10, "y": 250})
    expect(selected).to_have_count(0)

    driver.find_link("Collection").click()
    driver.find_link("Sketch").click()
    expect(pad.get_by_role("button")).to_have_text(["sky", "bus", "unnamed"])
