"""Objects on the page. The tiny models recognise nothing, so a correction labels one."""

import pytest
from playwright.sync_api import expect

import regio
from regio_api.discovery import ServerSettings
from regio_server.lifecycle.serve import serve_network
from regio_server.transport.network_config import NetworkConfig
from tests.synthetic_photos import generate_photo
from tests.web.page_driver import WebEndpoint

GET_BOUNDING_BOX = (
    "path => { const b = path.getBBox(); return [b.x, b.y, b.x + b.width, b.y + b.height]; }"
)


@pytest.fixture
def network_server(tmp_path, create_database, siglip_checkpoint, detector_checkpoint):
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with serve_network(
        ServerSettings(str(tmp_path), create_database(), **models), NetworkConfig("127.0.0.1", 0, 0)
    ) as server:
        yield server


@pytest.fixture
def photos(network_server):
    with regio.connect(network_server.grpc_address, token=network_server.token) as client:
        yield client.collection(create=True, classes=["bus", "tram"])


def test_object_is_drawn_selected_searched_and_corrected(photos, network_server, create_driver):
    photos.upload({f"{seed}.png": generate_photo("street", seed) for seed in range(3)})
    photos.look_closer()
    image = photos.image("0.png")
    object_id = len(photos.annotate(image.id, all_levels=True).regions)
    photos.correct(image.id, object_id, "bus")
    (bus,) = (
        detection for detection in photos.annotate(image.id).objects if detection.id == object_id
    )

    driver = create_driver(WebEndpoint(network_server.page_url, network_server.token))
    page = driver.open_view(photos, label="bus")
    box = page.locator(f'[data-id="{image.id}"] .shape.object').first
    assert [edge / 1000 for edge in box.evaluate(GET_BOUNDING_BOX)] == pytest.approx(
        bus.box, abs=0.001
    )
    page.locator(f'[data-id="{image.id}"]').click()
    driver.find_region_row(object_id).locator("summary").click()
    expect(page.locator(".shape.object.picked")).to_have_count(1)
    driver.find_link("Find more").click()
    driver.assert_results_shown(photos.search(like=image.id, region=object_id))

    page.go_back()
    driver.find_button("Correct").click()
    expect(driver.dialog.get_by_label("Label", exact=True)).to_have_value("bus")
    page.get_by_label("It is nothing").check()
    driver.find_button("Save").click()
    expect(driver.find_region_row(object_id)).to_have_count(0)
    assert object_id not in [detection.id for detection in photos.annotate(image.id).objects]

    driver.open_view(photos, "collection", tab="classes")
    driver.find_button("Edit tram").click()
    expect(page.get_by_label("Looks for")).to_have_value("tram")
    page.get_by_label("Looks for").fill("streetcar, trolley")
    driver.save_edit()
    expect(page.get_by_role("row").last).to_contain_text("looks for streetcar, trolley")

    for percentage, expected in ("0.05", 0.0005), ("", None):
        driver.find_button("Edit tram").click()
        page.get_by_label("Prior (%)").fill(percentage)
        driver.save_edit()
        prior = next(entry.prior for entry in photos.classes if entry.name == "tram")
        assert prior == expected if expected else prior != 0.0005
        expect(page.get_by_role("row").last).to_contain_text(f"{prior * 100:g}%")
