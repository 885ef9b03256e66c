"""The page preserves scroll position, feedback marks and selection across navigation."""

import re

import pytest
from playwright.sync_api import expect

from tests.synthetic_photos import generate_photo
from tests.web.page_driver import sort_newest_first, to_page_coordinates

ROW_COUNT = 10_000
# Rows that can be listed, with no analysis or preview: indexing them would take minutes.
CLONE_ROWS_SQL = """
INSERT INTO regio_store.images ({columns})
SELECT {values} FROM regio_store.images, generate_series(2, %(count)s) n WHERE id = %(id)s"""
SELECT_COLUMNS_SQL = """
SELECT column_name FROM information_schema.columns
WHERE (table_schema, table_name, is_generated) = ('regio_store', 'images', 'NEVER')
    AND column_name <> 'id'"""
SCROLL_TO_END = """async () => {
    while (!document.querySelector(".foot > p")) {
        scrollTo(0, document.body.scrollHeight);
        await new Promise(requestAnimationFrame);
    }
    scrollTo(0, document.body.scrollHeight);
}"""
SET_EIGHT_PER_DAY_SQL = """
UPDATE regio_store.images
SET taken = timestamp '2020-01-01' + ('0' || substr(key, 4))::integer * interval '3 hours'
WHERE collection_id = (SELECT collection_id FROM regio_store.images WHERE id = %(id)s)"""
# Returns the ids of the photos scrolled past. Throws on a layout shift of a visible photo.
SCROLL_UP_TO = """async (month) => {
    const seen = new Set();
    const top = (tile) => tile.getBoundingClientRect().top;
    while (!document.querySelector(".grid").textContent.includes(month)) {
        const tiles = [...document.querySelectorAll(".tile")];
        for (const tile of tiles) seen.add(Number(tile.dataset.id));
        const watched = tiles.find((tile) => top(tile) > 0);
        scrollBy(0, -600);
        const before = top(watched);
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        if (Math.abs(top(watched) - before) > 1) throw new Error("the photos in view moved");
    }
    return [...seen].sort((a, b) => a - b);
}"""
SCROLL_DOWN_TO = """async (id) => {
    while (!document.querySelector(`[data-id="${id}"]`)) {
        scrollTo(0, document.body.scrollHeight);
        await new Promise(requestAnimationFrame);
    }
}"""
FIRST_IN_VIEW = """() => [...document.querySelectorAll(".tile")]
    .map((tile) => [Number(tile.dataset.id), Math.round(tile.getBoundingClientRect().top)])
    .find(([, top]) => top > 150 && top < innerHeight)"""


@pytest.fixture
def large_collection(client, photos, sql):
    photos.upload({"one": generate_photo("street", 1)})
    columns = [name for (name,) in sql.execute(SELECT_COLUMNS_SQL)]
    values = ("key || n" if name == "key" else name for name in columns)
    query = CLONE_ROWS_SQL.format(columns=", ".join(columns), values=", ".join(values))
    sql.execute(query, {"id": photos.image("one").id, "count": ROW_COUNT})
    yield photos
    client.delete_collection(photos.name)


def test_large_grid_is_virtualised_and_restores_scroll_position(large_collection, driver):
    preview = large_collection.preview(large_collection.image("one").id)
    # Searches fail on the cloned rows, which have no analysis.
    driver.allow_errors("status of 500", "status of 404")
    driver.page.route("**/preview?*", lambda route: route.fulfill(body=preview))
    page = driver.open_view(large_collection)
    expect(driver.tiles.first).to_be_visible()
    page.evaluate(SCROLL_TO_END)
    expect(page.get_by_role("status").get_by_text("10,000 photos")).to_be_visible()
    expect(driver.tiles.last).to_have_attribute("data-id", str(large_collection.image("one").id))
    assert driver.tiles.count() < 100

    page.evaluate("scrollTo(0, 9000)")
    anchor = page.wait_for_function(FIRST_IN_VIEW).json_value()
    page.mouse.click(100, anchor[1] + 100)
    expect(driver.viewer).to_be_visible()
    page.reload()
    expect(driver.find_button("Next photo")).to_be_enabled()
    driver.find_button("Next photo").click()
    expect(page).to_have_url(re.compile(f"photo={anchor[0] - 1}"))
    driver.find_link("Find similar").click()
    expect(page.get_by_text("Like this photo")).to_be_visible()
    page.go_back()
    driver.find_button("Close").click()
    assert page.wait_for_function(FIRST_IN_VIEW).json_value() == anchor

    # In Firefox, a locator's click would first scroll the bar towards the window's middle.
    page.mouse.click(*to_page_coordinates(driver.find_link("Collection"), 0.5, 0.5))
    expect(page.get_by_role("heading", name="Indexing")).to_be_visible()
    page.go_back()
    assert page.wait_for_function(FIRST_IN_VIEW).json_value() == anchor
    driver.find_link("Regio").click()
    expect(page.get_by_role("heading", name="All photos")).to_be_in_viewport()


def test_month_jump_paginates_in_both_directions(large_collection, driver, sql):
    original = large_collection.image("one")
    sql.execute(SET_EIGHT_PER_DAY_SQL, {"id": original.id})
    preview = large_collection.preview(original.id)
    driver.allow_errors("status of 500", "status of 404")
    driver.page.route("**/preview?*", lambda route: route.fulfill(body=preview))
    page = driver.open_view(large_collection)
    picker = page.get_by_label("Jump to a month")
    march = page.get_by_role("heading", name="March 2021")
    picker.select_option("2021-03")
    expect(march).to_be_in_viewport()
    assert march.bounding_box()["y"] < 120

    seen_ids = page.evaluate(SCROLL_UP_TO, "June 2021")
    order = [image.id for image in large_collection.images()]
    assert seen_ids == order[order.index(seen_ids[0]) : order.index(seen_ids[-1]) + 1]
    assert len(seen_ids) > 8 * (30 + 31 + 30)
    page.evaluate("scrollBy(0, 3000)")
    anchor = page.wait_for_function(FIRST_IN_VIEW).json_value()
    page.reload()
    assert page.wait_for_function(FIRST_IN_VIEW).json_value() == anchor

    expect(picker).to_be_in_viewport(ratio=1)
    picker.select_option("2021-03")
    expect(march).to_be_in_viewport()
    picker.select_option("2020-02")
    expect(page.get_by_role("heading", name="February 2020")).to_be_in_viewport()
    page.evaluate(SCROLL_DOWN_TO, original.id)


def test_filters_keep_marks_and_query_and_new_query_clears_min_score(driver, shared_collection):
    hits = shared_collection.search("sky", limit=40)
    page = driver.open_view(shared_collection, q="sky", good=hits[0].id)
    marks = page.get_by_role("group", name="Marks")
    driver.tiles.nth(3).get_by_role("button", name="Mark bad").click()
    driver.find_button("Filters").click()
    page.get_by_label("Least score").fill("0.01")
    driver.find_button("Apply").click()
    expect(page.get_by_role("link", name="Remove Least score")).to_be_visible()
    driver.search_input.press("Enter")
    page.reload()
    expect(marks).to_contain_text("1 good, 1 bad")

    driver.submit_search("bus")
    expect(marks).to_be_hidden()
    assert driver.url_parameters.keys() == {"in", "q"}
    driver.search_input.fill("elephant")
    driver.find_button("Filters").click()
    page.get_by_label("Has class").fill("snwo")
    driver.allow_errors("status of 404")
    driver.find_button("Apply").click()
    expect(page.get_by_role("alert")).to_contain_text("snwo")
    driver.find_button("Filters").click()
    expect(page.get_by_label("Has class", exact=True)).to_have_value("snwo")
    page.get_by_label("Has class", exact=True).fill("snow")
    driver.find_button("Apply").click()
    driver.assert_results_shown(shared_collection.search("elephant", labels=["snow"]))


def test_selection_persists_across_searches_and_copies_paths(driver, shared_collection):
    page, photos = (
        driver.open_view(shared_collection),
        sort_newest_first(shared_collection.images()),
    )
    driver.find_button("Select").click()
    driver.tiles.nth(1).click()
    driver.tiles.nth(3).click(modifiers=["Shift"])
    page.get_by_role("navigation", name="Folders").get_by_role("link", name="street").click()
    street = sort_newest_first(shared_collection.images(folder="album/street"))
    driver.assert_results_shown(street)
    driver.find_button("Select all").click()
    expected_paths = list(dict.fromkeys(image.path for image in photos[1:4] + street))
    expect(page.get_by_role("group", name="Selection")).to_contain_text(
        f"{len(expected_paths)} selected"
    )
    driver.find_button("Copy paths").click()
    assert driver.read_clipboard().split("\n") == expected_paths
    driver.find_button("Download").click()
    expect(page.locator(".toast")).to_contain_text("not given these files to serve")
