import secrets
import shutil
from functools import cache, partial

import pytest
from playwright.sync_api import expect, sync_playwright

from regio_server import web
from regio_server.transport.network_config import NetworkConfig
from tests.web import firefox
from tests.web.page_driver import (
    CHROMIUM_ARGUMENTS,
    DEVICES,
    PageDriver,
    WebEndpoint,
    create_trained_collection,
)

TIMEOUT_MS = 30_000
CLIPBOARD_PERMISSIONS = ["clipboard-read", "clipboard-write"]
CLEAR_STORAGE_SCRIPT = "if (top === self && location.port && !location.hash) localStorage.clear()"


def pytest_addoption(parser):
    parser.addoption("--firefox", action="store_true", help="test the page in Firefox")


@pytest.fixture(scope="session")
def site(app, client):
    """The HTTP endpoint of the shared server, with a write token."""
    with web.serve_http(app, NetworkConfig("127.0.0.1", 0, 0)) as port:
        token = client.create_token(f"page-{secrets.token_hex(4)}", write=True)
        yield WebEndpoint(f"http://127.0.0.1:{port}/", token)


@pytest.fixture(scope="session")
def shared_collection(client, training_directory, album_directory):
    """Like `trained_collection`, but shared: a test that changes it must restore it."""
    return create_trained_collection(client, training_directory, album_directory)


@pytest.fixture(scope="session")
def get_tab(pytestconfig):
    """A function from device name to tab. Tabs are reused: opening one outlasts most tests."""
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        if pytestconfig.getoption("firefox", False):
            new_page = partial(firefox.create_page, firefox.launch_browser(playwright))
        elif chromium := shutil.which("chromium"):
            new_page = playwright.chromium.launch(
                executable_path=chromium, args=CHROMIUM_ARGUMENTS
            ).new_page
        else:
            pytest.skip("the page's tests need `chromium` on the PATH")

        @cache
        def open_tab(device):
            page = new_page(
                reduced_motion="reduce", permissions=CLIPBOARD_PERMISSIONS, **DEVICES[device]
            )
            page.set_default_timeout(TIMEOUT_MS)
            page.add_init_script(CLEAR_STORAGE_SCRIPT)
            return page

        yield open_tab


@pytest.fixture
def create_driver(get_tab):
    """A factory of `PageDriver`s. An error in a driver's browser console fails the test."""
    drivers = []

    def create_page_driver(site, device="desk"):
        drivers.append(PageDriver(get_tab(device), site))
        return drivers[-1]

    yield create_page_driver
    assert [error for driver in drivers for error in driver.close()] == []


@pytest.fixture
def driver(create_driver, site):
    return create_driver(site)
