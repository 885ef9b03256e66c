"""Page features that depend on indexed files: keywords, duplicates and originals."""

import io
import secrets
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from regio_server import web
from regio_server.transport.network_config import NetworkConfig
from tests.synthetic_photos import (
    build_xmp,
    build_xmp_bag,
    encode_image,
    generate_photo,
    render_scene,
)
from tests.web.page_driver import WebEndpoint, sort_newest_first


def test_originals_are_zoomed_into_and_downloaded(create_driver, app, client, photos, tmp_path):
    Image.fromarray(render_scene("odd", 1)[0]).resize((1200, 900)).save(tmp_path / "large.tif")
    (tmp_path / "small.png").write_bytes(generate_photo("street", 1))
    photos.index(tmp_path)
    token = client.create_token(secrets.token_hex(4), originals=True)
    with web.serve_http(
        replace(app, served_directories=[tmp_path]), NetworkConfig("127.0.0.1", 0, 0)
    ) as port:
        driver = create_driver(WebEndpoint(f"http://127.0.0.1:{port}/", token))
        if driver.is_firefox:
            pytest.skip("Firefox saves the files without telling Playwright")
        page = driver.open_view(photos, photo=photos.image(f"{tmp_path.name}/large.tif").id)

        def download_file():
            with page.expect_download() as download:
                driver.find_button("Download").click()
            return download.value.suggested_filename, Path(download.value.path()).read_bytes()

        assert download_file() == ("large.tif", (tmp_path / "large.tif").read_bytes())
        driver.find_button("Zoom in").click()
        expect(page.locator(".surface img")).to_have_js_property("naturalWidth", 1200)
        driver.find_button("Close").click()
        driver.assert_results_shown(sort_newest_first(photos.images()))
        for name in ("Select", "Select all"):
            driver.find_button(name).click()
        archive = zipfile.ZipFile(io.BytesIO(download_file()[1]))
        assert sorted(archive.namelist()) == ["large.tif", "small.png"]
        page.goto("about:blank")  # stop polling before the server shuts down


def test_duplicates_are_grouped_and_collapsed_in_results(driver, photos, tmp_path):
    for name, seed in (("a.png", 1), ("b.png", 1), ("c.png", 2)):
        (tmp_path / name).write_bytes(generate_photo("street" if seed == 1 else "odd", seed))
    photos.index(tmp_path)
    page = driver.open_view(photos, "collection", tab="duplicates")
    ((best, other),) = photos.duplicates()
    links = page.get_by_role("list", name="Duplicates").get_by_role("link")
    expect(links).to_contain_text([best.key, other.key])
    driver.find_button("Copy the other paths").click()
    assert driver.read_clipboard() == other.path
    links.last.click()
    expect(driver.viewer).to_contain_text(other.path)

    driver.open_view(photos, like=best.id)
    expect(driver.tiles).to_have_count(2)
    expect(page.locator(".foot")).to_have_text("3 photos, counting copies")
    driver.tiles.filter(has_text="2 copies").click()
    expect(page.get_by_role("list", name="Copies").get_by_role("listitem")).to_have_count(1)


def test_keywords_are_shown_and_link_to_their_photos(driver, photos):
    xmp = build_xmp(build_xmp_bag("dc:subject", "Smith, Anna", "Zanzibar"), 'xmp:Rating="4"')
    tagged = encode_image(render_scene("odd", 1)[0], "JPEG", xmp=xmp)
    photos.upload({"tagged": tagged, "plain": generate_photo("street", 1)})
    page = driver.open_view(photos, photo=photos.image("tagged").id)
    expect(driver.viewer).to_contain_text("Rating★★★★Size")
    driver.find_link("Smith, Anna").click()
    driver.find_button("Filters").click()
    page.get_by_label("Rating").select_option("4")
    driver.find_button("Apply").click()
    expect(page.get_by_role("link", name="Remove Rating")).to_be_visible()
    driver.assert_results_shown([photos.image("tagged")])

    driver.open_view(photos, q="zanzibar")
    expect(driver.tiles).to_contain_text(["in its keywords"])
    expect(page.locator(".heading, .tag")).to_have_count(0)
