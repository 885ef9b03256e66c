"""The page's request timeouts. The interval between probes is shortened to 100 ms."""

import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from regio_server import web
from regio_server.edit import corrections
from regio_server.transport.network_config import NetworkConfig

ACCELERATE_TIMERS = """() => {
    const original = (window.originalSetTimeout = setTimeout);
    window.setTimeout = (callback, delay) => original(callback, delay === 5000 ? 100 : delay);
}"""


@pytest.fixture
def page(driver, trained_collection):
    """A page with the correction dialog open, ready to save."""
    image = trained_collection.image("album/street/0.png")
    page = driver.open_view(
        trained_collection, photo=image.id, part=trained_collection.annotate(image.id).regions[0].id
    )
    driver.find_button("Correct").click()
    page.get_by_label("It is nothing").check()
    page.evaluate(ACCELERATE_TIMERS)
    driver.allow_errors("404", "net::ERR")
    yield page
    page.evaluate("() => { window.setTimeout = window.originalSetTimeout; }")


def test_a_request_that_never_reaches_the_server_times_out(driver, page, trained_collection):
    page.route("**/CorrectLabel", lambda route: None)
    driver.find_button("Save").click()
    expect(driver.dialog).to_contain_text("timed out")
    expect(driver.find_button("Cancel")).to_be_enabled()
    assert trained_collection.corrections() == []


def test_active_slow_request_does_not_time_out(driver, page, trained_collection, monkeypatch):
    release, correct = threading.Event(), corrections.add_correction
    monkeypatch.setattr(
        corrections, "add_correction", lambda *args: release.wait(60) and correct(*args)
    )
    driver.find_button("Save").click()
    for _ in range(6):
        page.wait_for_event("response", lambda response: "healthz" in response.url)
    release.set()
    expect(driver.dialog).to_have_count(0)
    assert len(trained_collection.corrections()) == 1


@pytest.mark.parametrize(("behind_proxy", "expected_status"), [(False, 404), (True, 200)])
def test_an_unknown_request_may_be_on_another_server(app, behind_proxy, expected_status):
    with (
        web.serve_http(app, NetworkConfig("127.0.0.1", 0, 0, behind_proxy=behind_proxy)) as port,
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        connection.request("GET", "/healthz?request=unknown")
        assert connection.getresponse().status == expected_status
