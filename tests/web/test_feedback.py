from playwright.sync_api import expect

from tests.synthetic_photos import PHOTOS_PER_SCENE


def test_mouse_marks_refine_search_and_back_reverts(driver, shared_collection):
    hits = shared_collection.search("elephant", limit=40)
    page = driver.open_view(shared_collection, q="elephant")
    driver.assert_results_shown(hits)
    for index, mark in ((0, "good"), (0, "bad"), (2, "good"), (3, "good"), (3, "good")):
        driver.tiles.nth(index).get_by_role("button", name=f"Mark {mark}").click()
    expect(page.get_by_role("group", name="Marks")).to_contain_text("1 good, 1 bad")
    driver.find_button("Refine").dblclick(delay=100)  # the second click must not clear them
    marks = {"relevant": [hits[2].id], "irrelevant": [hits[0].id]}
    driver.assert_results_shown(shared_collection.search("elephant", **marks, limit=40))
    expect(page.locator('[data-mark="good"]')).to_have_attribute("data-id", str(hits[2].id))
    page.go_back()
    driver.assert_results_shown(hits)


def test_keyboard_marks_refine_search(driver, shared_collection):
    hits = shared_collection.search("sky", limit=40)
    page = driver.open_view(shared_collection, q="sky")
    driver.assert_results_shown(hits)
    driver.find_button("Filters").focus()
    for key in ("Tab", "b", "ArrowDown", "ArrowUp", "ArrowRight", "g", "r"):
        page.keyboard.press(key)
    driver.assert_results_shown(
        shared_collection.search("sky", relevant=[hits[1].id], irrelevant=[hits[0].id], limit=40)
    )
    driver.find_button("Clear").press("Enter")
    driver.assert_results_shown(hits)


def test_touch_mark_buttons_appear_on_request(create_driver, site, shared_collection):
    driver, hits = create_driver(site, "phone"), shared_collection.search("sky", limit=40)
    driver.open_view(shared_collection, q="sky")
    driver.assert_results_shown(hits)
    expect(driver.find_button("Mark bad")).to_have_count(0)
    driver.find_button("Mark").tap()
    driver.find_button("Mark bad").first.tap()
    driver.find_button("Refine").tap()
    driver.assert_results_shown(shared_collection.search("sky", irrelevant=[hits[0].id], limit=40))


def test_refine_keeps_match_count_and_select_all_selects_only_matches(driver, shared_collection):
    marked = shared_collection.search("elephant")[0].id
    page = driver.open_view(shared_collection, q="red", good=marked)
    driver.assert_results_shown(shared_collection.search(typed="red", relevant=[marked], limit=40))
    expect(page.locator(".tally")).to_contain_text(f"{PHOTOS_PER_SCENE} photos match")
    expect(page.locator(".tile:has(.tag)")).to_have_count(PHOTOS_PER_SCENE)
    expect(page.locator(".heading ~ .tile :is(.tag, .shape)")).to_have_count(0)
    driver.find_button("Select").click()
    driver.find_button("Select all").click()
    expect(page.get_by_role("group", name="Selection")).to_contain_text(
        f"{PHOTOS_PER_SCENE} selected"
    )
