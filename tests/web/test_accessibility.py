"""axe-core checks of every view: desktop in light mode, and phone in dark mode."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.web.page_driver import DEVICES

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
LIST_SERIOUS_VIOLATIONS = """async () => {
    const options = { preload: false, resultTypes: ["violations"] };
    // All tiles have the same markup, so three are enough.
    const { violations } = await axe.run({ exclude: ".tile:nth-child(n + 4)" }, options);
    return violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}"""
LIST_SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, input, select, summary")]
    .filter((element) => element.checkVisibility())
    .filter((element) => {
        const { width, height } = (element.closest(".tick") ?? element).getBoundingClientRect();
        return Math.min(width, height) < 39.5;
    })
    .map((element) => element.outerHTML)"""


@pytest.mark.skipif(not AXE.exists(), reason="`npm install` fetches axe-core")
@pytest.mark.parametrize("device", DEVICES)
def test_views_have_no_serious_violations_or_overflow(
    create_driver, site, shared_collection, device
):
    driver = create_driver(site, device)
    page, image = driver.load_page(), shared_collection.image("album/street/0.png")

    def assert_accessible(last_to_appear):
        expect(last_to_appear.first).to_be_visible()
        assert page.evaluate(LIST_SERIOUS_VIOLATIONS) == []
        assert page.evaluate("document.body.scrollWidth") <= page.viewport_size["width"]
        assert device != "phone" or page.evaluate(LIST_SMALL_TARGETS) == []

    page.goto(f"{site.address}#/search?in={shared_collection.name}")
    page.evaluate(AXE.read_text("utf-8"))
    assert_accessible(page.get_by_label("Token"))
    page.get_by_label("Token").fill(site.token)
    driver.find_button("Open").click()
    assert_accessible(page.get_by_role("list", name="Queries to try").get_by_role("link"))
    driver.search_input.fill("s")
    assert_accessible(page.get_by_role("listbox"))

    driver.open_view(
        shared_collection, q="bus below sky", like=image.id, label="sky", good=image.id
    )
    driver.find_button("Filters").click()
    assert_accessible(page.locator(".tag"))

    driver.open_view(shared_collection, photo=image.id)
    page.locator("summary").first.click()
    assert_accessible(driver.find_link("Find more"))
    driver.find_button("Correct").click()
    assert_accessible(driver.dialog)

    driver.open_view(shared_collection, "sketch", sketch=["0,0,1,0.4::blue", "0,0.6,1,1::green"])
    assert_accessible(page.locator(".tag"))

    driver.open_view(shared_collection, "collection")
    assert_accessible(page.get_by_role("table"))
    driver.find_link("Classes").click()
    assert_accessible(driver.find_button("Edit bus"))
    driver.find_link("Rules").click()
    driver.find_button("Add a rule").click()
    assert_accessible(driver.dialog)
