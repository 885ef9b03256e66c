"""Browser tests of tokens, cross-origin access and names that contain markup."""

import re
import secrets
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.synthetic_photos import generate_photo
from tests.web.page_driver import WebEndpoint, sort_newest_first

MARKUP = "<img src=x id=planted onerror=alert(1)>&amp;'"


def test_token_is_removed_from_url_and_rejected_after_revocation(
    driver, site, client, shared_collection
):
    name = f"guest-{secrets.token_hex(4)}"
    page, secret = driver.load_page(), client.create_token(name)
    driver.allow_errors("status of 401")
    page.goto(f"{site.address}#token=wrong")
    expect(page.get_by_role("alert")).to_have_text("The server does not accept that token.")
    page.get_by_label("Address or token").fill(f" {site.address}#token={secret} ")
    driver.find_button("Open").click()
    expect(driver.search_input).to_be_visible()
    with page.expect_response(lambda response: response.status == 401):
        page.goto(f"{site.address}#token=outdated")
    expect(driver.search_input).to_be_visible()
    assert page.evaluate("localStorage['regio.token']") == secret
    page.goto(f"{site.address}#token={secret}")
    expect(page).not_to_have_url(re.compile("token"))
    assert secret not in page.url
    assert page.context.cookies() == []

    driver.open_view(shared_collection)
    driver.assert_results_shown(sort_newest_first(shared_collection.images()))
    client.revoke_token(name)
    page.reload()
    expect(page.get_by_role("heading", name="This page needs a token")).to_be_visible()


def test_a_read_only_token_is_offered_no_edits(create_driver, site, client, shared_collection):
    driver = create_driver(
        WebEndpoint(site.address, client.create_token(f"guest-{secrets.token_hex(4)}"))
    )
    page = driver.open_view(shared_collection, "collection", tab="classes")
    expect(driver.find_link("elephant")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    driver.open_view(shared_collection, photo=shared_collection.image("album/odd/0.png").id)
    page.locator("summary").first.click()
    expect(driver.find_link("Find more")).to_be_visible()
    expect(driver.find_button("Correct")).to_have_count(0)


def test_names_labels_and_metadata_are_escaped(driver, photos):
    label, key = f"label {MARKUP}", f"key {MARKUP}.png"
    files = {key: generate_photo("street", 1), f"broken {MARKUP}": b"no photo"}
    photos.upload(files, metadata={key: {f"name {MARKUP}": f"value {MARKUP}"}})
    photos.classes.add(label, synonyms=[f"synonym {MARKUP}"])
    image = photos.image(key)
    photos.correct(image.id, photos.annotate(image.id).regions[0].id, label)

    def assert_shown_as_text(*texts):
        for text in texts:
            expect(driver.page.locator("body")).to_contain_text(f"{text} {MARKUP}")
        expect(driver.page.locator("#planted")).to_have_count(0)

    driver.open_view(photos, like=image.id, label=label)
    assert_shown_as_text("key", "Has class: label")
    driver.search_input.fill("lab")
    expect(driver.page.get_by_role("listbox")).to_contain_text(label)
    driver.open_view(photos, photo=image.id)
    assert_shown_as_text("key", "label", "name", "value")
    driver.open_view(photos, "collection")
    assert_shown_as_text("broken", "label")
    driver.open_view(photos, "collection", tab="classes")
    assert_shown_as_text("label", "synonym")
    driver.allow_errors("status of 40")
    driver.open_view(photos, "sketch", sketch=f"0,0,1,1:word {MARKUP}:")
    assert_shown_as_text("word")
    driver.open_view(photos, label=f"absent {MARKUP}")
    assert_shown_as_text("absent")


def test_another_site_can_neither_call_nor_frame_the_page(
    driver, site, shared_collection, tmp_path
):
    driver.open_view(shared_collection)
    driver.assert_results_shown(sort_newest_first(shared_collection.images()))
    driver.allow_errors("CORS", "CORP", "ERR_", "frame-ancestors", "status of 40")
    (tmp_path / "index.html").write_text(f'<iframe src="{site.address}"></iframe>')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, args=(0.01,), daemon=True).start()
        driver.page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    assert driver.page.frames[1].url.startswith(("chrome-error:", "about:neterror"))
    outcomes = driver.page.evaluate(
        """([address, token]) => Promise.all(
            [{ headers: { authorization: `Bearer ${token}` } }, { mode: "no-cors" }].map((how) =>
                fetch(address, { method: "POST", ...how }).then(() => "answered", () => "refused"))
        )""",
        [f"{site.address}api/regio_api.v1.CollectionService/ListCollections", site.token],
    )
    assert outcomes == ["refused", "refused"]
