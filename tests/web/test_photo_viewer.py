import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.synthetic_photos import encode_image, generate_photo
from tests.web.page_driver import sort_newest_first

MIDDLE_PIXEL = """(canvas) => [
    ...canvas.getContext("2d").getImageData(canvas.width / 2, canvas.height / 2, 1, 1).data,
].slice(0, 3)"""


def find_region_rows(page):
    return page.get_by_role("list", name="Regions").locator("> li")


def find_region_by_label(photos, image, label):
    return next(r for r in photos.annotate(image.id).regions if r.labels == [label])


def test_regions_levels_shares_and_the_graph_are_drawn(driver, shared_collection):
    page = driver.open_view(shared_collection)
    first, second, *_ = sort_newest_first(shared_collection.images())
    regions = shared_collection.annotate(first.id).regions
    driver.tiles.first.get_by_role("link").click()
    shapes = page.locator(".surface .shape")
    expect(shapes).to_have_count(len(regions))
    expect(find_region_rows(page)).to_have_count(len(regions))
    expect(find_region_rows(page).filter(has_text=re.compile(r"^sky \d+%"))).not_to_have_count(0)
    bars = page.get_by_role("list", name="Class shares").locator(".name")
    expect(bars).to_have_text(list(shared_collection.annotate(first.id).acpv))

    page.get_by_label("Adjacency").check()
    assert page.locator(".edge").count() >= len(regions) - 1
    level = page.get_by_label("Pyramid level")
    pyramid = shared_collection.annotate(first.id, all_levels=True).regions
    level.press("Home")
    leaves = {region.id for region in pyramid} - {region.parent for region in pyramid}
    expect(shapes).to_have_count(len(leaves))
    expect(find_region_rows(page)).to_have_count(len(leaves))
    level.press("End")
    expect(shapes).to_have_count(sum(region.parent is None for region in pyramid))
    coarsest = level.input_value()

    driver.find_button("Close").press("ArrowRight")
    expect(driver.viewer).to_contain_text(second.path)
    expect(level).to_have_value(min(coarsest, level.get_attribute("max")))
    page.keyboard.press("Escape")
    expect(driver.tiles.nth(1).get_by_role("link")).to_be_focused()
    assert "photo" not in driver.url_parameters
    page.go_forward()  # closing navigated back and pushed no second history entry for the grid
    expect(driver.viewer).to_contain_text(second.path)


def test_click_or_drag_selects_region_for_search(driver, shared_collection):
    image = shared_collection.image("album/safari/0.png")
    region = find_region_by_label(shared_collection, image, "elephant")
    page = driver.open_view(shared_collection, photo=image.id)
    page.locator(f'.shape[data-part="{region.id}"]').click()
    expect(page.locator(".shape.picked")).to_have_attribute("data-part", str(region.id))
    driver.find_region_row(region.id).get_by_role("link", name="Find more").click()
    expect(page.get_by_text("Like this part")).to_be_visible()
    driver.assert_results_shown(shared_collection.search(like=image.id, region=region.id, limit=40))

    page.go_back()
    expect(driver.find_region_row(region.id).get_by_role("link", name="Find more")).to_be_visible()
    driver.drag_mouse(page.locator(".surface"), (0.9, 0.25, 0.1, 0.05))
    driver.find_link("Find more").click()
    expect(page.get_by_text("Like this box")).to_be_visible()
    box = [float(edge) for edge in driver.url_parameters["box"][0].split(",")]
    assert box == pytest.approx([0.1, 0.05, 0.9, 0.25], abs=0.01)
    driver.assert_results_shown(shared_collection.search(like=image.id, box=box, limit=40))


def test_correction_prefills_label_and_updates_results(driver, shared_collection):
    image = shared_collection.image("album/street/0.png")
    region, before = (
        find_region_by_label(shared_collection, image, "bus"),
        shared_collection.search("elephant", limit=40),
    )
    page = driver.open_view(shared_collection, q="elephant", photo=image.id, part=region.id)
    label = driver.dialog.get_by_label("Label", exact=True)
    driver.find_button("Correct").click()
    expect(label).to_have_value("bus")
    label.fill("")
    driver.find_button("Save").click()
    assert shared_collection.corrections() == []

    label.fill("ele")
    page.get_by_role("option", name="elephant").click()
    driver.find_button("Save").click()
    expect(driver.find_region_row(region.id)).to_contain_text(
        re.compile("elephant 100%.*corrected")
    )
    assert [
        (correction.image_id, correction.label) for correction in shared_collection.corrections()
    ] == [(image.id, "elephant")]
    after = shared_collection.search("elephant", limit=40)
    assert [hit.id for hit in after] != [hit.id for hit in before]
    driver.assert_results_shown(after)

    driver.open_view(shared_collection, "collection", tab="corrections")
    row = page.get_by_role("row").last
    expect(row).to_contain_text("0.pngelephant")
    (x0, y0, x1, y1), crop = region.box, row.locator("canvas")
    assert crop.evaluate("c => [c.width, c.height]") == pytest.approx(
        [(x1 - x0) * image.width, (y1 - y0) * image.height], abs=2
    )
    red, green, blue = crop.evaluate(MIDDLE_PIXEL)
    assert red > 2 * max(green, blue)  # the bus
    driver.find_button("Take back").click()
    expect(page.get_by_role("heading", name="No corrections yet")).to_be_visible()
    assert shared_collection.corrections() == []


def test_teaching_is_previewed_and_marks_affected_regions(
    driver, photos, training_directory, album_directory
):
    photos.train(training_directory)
    photos.index(album_directory / "odd")
    pixels = np.array(Image.open(album_directory / "odd/0.png"))
    pixels[0, 0] ^= 1
    photos.upload({"alike": encode_image(pixels, "PNG")})
    image, other = photos.image("odd/0.png"), photos.image("alike")
    page = driver.open_view(
        photos, photo=image.id, part=find_region_by_label(photos, image, "snow").id
    )
    driver.find_button("Correct").click()
    driver.dialog.get_by_label("Label", exact=True).fill("sand")
    page.get_by_label("Teach it").check()
    driver.find_button("Show the effect").click()
    expect(driver.dialog.get_by_role("status")).to_contain_text("would change")
    assert photos.corrections() == []
    driver.find_button("Save").click()
    expect(page.get_by_role("list", name="Corrections")).to_contain_text("sandteaches")

    photos.wait()
    regions = photos.annotate(other.id).regions
    taught_ids = [region.id for region in regions if region.labels[:1] == ["sand"]]
    assert taught_ids
    driver.open_view(photos, photo=other.id)
    marked = page.locator("li[data-part]").filter(has=page.get_by_text("taught", exact=True))
    expect(marked).to_have_count(len(taught_ids))
    for region_id in taught_ids:
        expect(driver.find_region_row(region_id)).to_contain_text(re.compile("sand.*taught"))
    driver.open_view(photos, "collection", tab="classes")
    expect(page.get_by_role("row").filter(has_text="taught")).to_contain_text(["sand"])


def test_new_label_creates_class_and_path_is_copied_exactly(driver, photos, tmp_path):
    file = tmp_path / "50%25  off .png"
    file.write_bytes(generate_photo("street", 1))
    photos.index(tmp_path)
    (image,) = photos.images()
    page = driver.open_view(photos, photo=image.id, part=photos.annotate(image.id).regions[0].id)
    driver.find_button("Copy the path").click()
    assert driver.read_clipboard() == str(file)

    driver.find_button("Correct").click()
    page.keyboard.type("unicorn\n")
    expect(driver.dialog).to_contain_text("There is no class “unicorn” yet")
    assert list(photos.classes) == []
    driver.find_button("Save").click()
    expect(page.locator(".surface .tag")).to_have_text(["unicorn"])
    driver.find_button("Correct").click()
    page.get_by_label("It is nothing").check()
    driver.find_button("Save").click()
    expect(page.get_by_role("list", name="Corrections")).to_contain_text("nothing")
    expect(page.locator(".surface .tag")).to_have_count(0)


def test_previous_photo_is_cleared_while_next_loads(driver, shared_collection):
    first, second, *_ = sort_newest_first(shared_collection.images())
    page = driver.open_view(shared_collection, photo=first.id)
    expect(driver.viewer).to_contain_text(first.path)
    previous_src = page.locator(".surface img").get_attribute("src")
    resume_request = driver.pause_request("**/Annotate")
    driver.find_button("Next photo").click()
    expect(driver.viewer.get_by_role("heading", level=2)).to_have_text(second.key.split("/")[-1])
    expect(driver.viewer).not_to_contain_text(first.path)
    expect(page.locator(f'img[src="{previous_src}"], .surface .shape')).to_have_count(0)
    resume_request()
    expect(driver.viewer).to_contain_text(second.path)


def test_contents_class_is_selected_and_corrected(driver, trained_collection):
    image = trained_collection.image("album/street/0.png")
    (sky,) = (
        match for match in trained_collection.annotate(image.id).contents if match.label == "sky"
    )
    page = driver.open_view(trained_collection, photo=image.id)
    page.get_by_label("Pyramid level").press("End")
    sky_button = page.locator("button.chip", has_text="sky")
    sky_button.click()
    parts = page.get_by_role("list", name="Where it shows sky").locator("> li")
    expect(parts).to_have_count(len(sky.region_ids))
    expect(page.locator(".shape.picked")).to_have_attribute("data-part", str(sky.region_ids[0]))

    for region_id in sky.region_ids:
        if driver.url_parameters["part"] != [str(region_id)]:
            driver.find_region_row(region_id).locator("summary").click()
        driver.find_button("Correct").click()
        page.get_by_label("It is nothing").check()
        driver.find_button("Save").click()
        expect(driver.dialog).to_have_count(0)
    expect(sky_button).to_have_count(0)
    assert image.id not in [other.id for other in trained_collection.images(labels="sky")]
