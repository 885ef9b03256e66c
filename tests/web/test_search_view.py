import re

import pytest
from playwright.sync_api import expect

from tests.synthetic_photos import PHOTOS_PER_SCENE, generate_photo
from tests.web.page_driver import sort_newest_first

DISPATCH_FILE_EVENT = """([type, bytes]) => {
    const files = new DataTransfer();
    files.items.add(new File([new Uint8Array(bytes)], `${type}.png`));
    const properties = { dataTransfer: files, clipboardData: files };
    document.body.dispatchEvent(Object.assign(new Event(type, { bubbles: true }), properties));
}"""


def test_initial_view_lists_photos_and_suggests_matching_queries(driver, shared_collection):
    page = driver.open_view(shared_collection)
    driver.assert_results_shown(sort_newest_first(shared_collection.images()))
    expect(driver.tiles.first.get_by_role("img")).to_have_js_property("naturalWidth", 128)
    suggestions = page.get_by_role("list", name="Queries to try").get_by_role("link")
    expect(suggestions.last).to_have_text(re.compile(" (above|near) "))
    query = suggestions.last.inner_text()
    suggestions.last.click()
    expect(driver.search_input).to_have_value(query)
    driver.assert_results_shown(shared_collection.search(where=query, limit=40))


def test_text_and_spatial_queries_are_completed_parsed_and_outlined(driver, shared_collection):
    page = driver.open_view(shared_collection)
    query_heading = page.get_by_role("heading", level=2)
    driver.assert_results_shown(sort_newest_first(shared_collection.images()))
    page.keyboard.press("/")
    page.keyboard.type("ele")
    page.get_by_role("option", name="elephant").click()
    expect(query_heading).to_have_text("Words elephant")
    driver.assert_results_shown(shared_collection.search("elephant", limit=40))

    driver.search_input.fill("bus bel")
    for key in ("ArrowDown", "Enter", "s", "k", "ArrowDown", "Enter"):
        driver.search_input.press(key)
    expect(query_heading).to_have_text("Read as bus below sky")
    hits = shared_collection.search(where="bus below sky", limit=40)
    driver.assert_results_shown(hits)
    expect(driver.tiles.first.locator(".tag")).to_have_text(["bus", "sky"])
    drawn_box = driver.tiles.first.locator(".shape").first.evaluate(
        "path => { const b = path.getBBox(); return [b.x, b.y, b.x + b.width, b.y + b.height]; }"
    )
    edges = zip(drawn_box, hits[0].regions[0].box, strict=True)
    assert all(abs(edge / 1000 - expected) < 0.03 for edge, expected in edges)

    page.go_back()
    expect(driver.search_input).to_have_value("elephant")
    page.reload()
    driver.assert_results_shown(shared_collection.search("elephant", limit=40))


def test_matches_are_counted_and_non_matches_listed_separately(driver, shared_collection):
    page, hits = (
        driver.open_view(shared_collection, q="red"),
        shared_collection.search(typed="red", limit=40),
    )
    driver.assert_results_shown(hits)
    expect(page.locator(".tally")).to_contain_text(f"{PHOTOS_PER_SCENE} photos match")
    expect(page.locator(".tile:has(.tag)")).to_have_count(PHOTOS_PER_SCENE)
    expect(page.locator(".heading")).to_have_text("Nearest others")
    expect(page.locator(".heading ~ .tile")).to_have_count(len(hits) - PHOTOS_PER_SCENE)
    expect(page.locator(".heading ~ .tile :is(.tag, .shape)")).to_have_count(0)
    driver.submit_search("bus and elephant")
    expect(page.locator(".tally")).to_have_text(re.compile("^No (photo matches|match was found)"))
    expect(page.locator(".tag")).to_have_count(0)
    driver.submit_search("a bus with no sand")
    expect(page.get_by_role("heading", level=2)).to_have_text("Read as bus without sand")
    driver.submit_search("bus above sky")
    expect(page.locator(".heading")).to_have_text("Nearest photos")


def test_filters_apply_and_are_removed_individually(driver, shared_collection, album_directory):
    page = driver.open_view(shared_collection)
    driver.find_button("Filters").click()
    page.get_by_label("Has class").fill("elephant")
    page.get_by_label("Folder", exact=True).fill(str(album_directory / "odd"))
    driver.find_button("Apply").click()
    expect(driver.tiles).to_have_count(PHOTOS_PER_SCENE)
    driver.assert_results_shown(
        shared_collection.search(labels=["elephant"], folder=album_directory / "odd")
    )
    driver.submit_search("sky")
    driver.assert_results_shown(
        shared_collection.search("sky", labels=["elephant"], folder=album_directory / "odd")
    )
    page.get_by_role("link", name="Remove Folder").click()
    driver.assert_results_shown(shared_collection.search("sky", labels=["elephant"]))
    driver.open_view(shared_collection, q="sky", **{"from": "2024"})
    expect(page.get_by_role("heading", name="No photos match")).to_be_visible()


def test_example_photo_is_chosen_dropped_or_pasted(driver, shared_collection):
    page = driver.open_view(shared_collection, "sketch")
    street = generate_photo("street", 900)
    with page.expect_file_chooser() as file_chooser:
        driver.find_button("Search with a photo").click()
    file_chooser.value.set_files({"name": "mine.png", "mimeType": "image/png", "buffer": street})
    driver.assert_results_shown(shared_collection.search(image=street, limit=40))
    for event_type, data in (
        ("drop", generate_photo("safari", 901)),
        ("paste", generate_photo("odd", 902)),
    ):
        page.evaluate(DISPATCH_FILE_EVENT, [event_type, list(data)])
        driver.assert_results_shown(shared_collection.search(image=data, limit=40))

    page.get_by_role("link", name="paste.png").click()
    expect(page.get_by_role("list", name="Class shares")).to_contain_text("snow")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("photo="))
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("choose it again")
    driver.allow_errors("status of 400")
    page.evaluate(DISPATCH_FILE_EVENT, ["drop", list(b"no photo")])
    expect(page.get_by_role("alert")).to_contain_text("Not an image")


def test_errors_are_shown_and_only_transient_ones_offer_retry(driver, shared_collection):
    driver.allow_errors("status of 40", "status of 500")
    page = driver.open_view(shared_collection, q="unicorn")
    expect(page.get_by_role("alert")).to_have_text(re.compile(r"no class 'unicorn'\.$"))
    expect(driver.find_button("Try again")).to_have_count(0)
    driver.open_view(shared_collection, metadata="album: Rome")
    expect(page.get_by_role("alert")).to_contain_text("Write the metadata filter as")
    driver.open_view(shared_collection, like="-1")
    expect(page.get_by_role("alert")).to_contain_text("“-1” for a number")
    driver.open_view(shared_collection, q="sky", photo=2**40)
    expect(page.get_by_role("alert")).to_contain_text(str(2**40))
    driver.find_button("Close").click()
    driver.assert_results_shown(shared_collection.search("sky", limit=40))

    page.route("**/Search", lambda route: route.fulfill(status=500), times=1)
    driver.submit_search("bus")
    driver.find_button("Try again").click()
    driver.assert_results_shown(shared_collection.search("bus", limit=40))


def test_results_and_previews_reload_after_connection_reset(driver, shared_collection):
    driver.allow_errors("ERR_CONNECTION_RESET")
    page = driver.open_view(shared_collection, q="sky")
    driver.assert_results_shown(shared_collection.search("sky", limit=40))
    page.route("**/Search", lambda route: route.abort("connectionreset"), times=1)
    page.route("**/preview?*", lambda route: route.abort("connectionreset"), times=5)
    driver.submit_search("bus")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    hits = shared_collection.search("bus", limit=40)
    driver.assert_results_shown(hits)
    expect(driver.tiles.locator("img.loaded")).to_have_count(len(hits))


def test_two_terms_never_share_a_colour(driver, shared_collection):
    page = driver.open_view(shared_collection, q="red bus below red sky and yellow sand and grass")
    terms = page.get_by_role("heading", level=2).locator(".term")
    expect(terms).to_have_count(4)
    assert (
        len(set(terms.evaluate_all("all => all.map((t) => getComputedStyle(t).background)"))) == 4
    )


def test_superseded_search_does_not_replace_newer_results(driver, shared_collection):
    if driver.is_firefox:
        pytest.skip("Firefox does not tell when a request that Playwright holds is dropped")
    page, paused_routes = driver.open_view(shared_collection, q="sky"), []
    driver.assert_results_shown(shared_collection.search("sky", limit=40))
    page.route("**/Search", lambda route: paused_routes.append(route), times=1)
    with page.expect_request("**/Search"):
        driver.submit_search("bus")
    expect(page.get_by_role("status", name="Searching")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/Search")):
        driver.submit_search("elephant")
    driver.assert_results_shown(shared_collection.search("elephant", limit=40))
    assert len(paused_routes) == 1
