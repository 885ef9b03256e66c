"""The system's Firefox, driven by Playwright over WebDriver BiDi, with workarounds for its gaps.

It needs Playwright 1.58: 1.66 opens each tab with a command that Firefox 157 does not have.
"""

import shutil

import pytest

PREFERENCES = {
    "dom.events.testing.asyncClipboard": True,
    "focusmanager.testmode": True,  # otherwise a headless window never has focus
    "ui.prefersReducedMotion": 1,
    # Report a mouse, which headless Firefox does not by default.
    "ui.primaryPointerCapabilities": 6,
    "ui.allPointerCapabilities": 6,
}
FRAGMENT_NAVIGATION_SCRIPT = """(address) => new Promise((resolve) => {
    const before = location.href;
    addEventListener("hashchange", () => setTimeout(resolve), { once: true });
    if (typeof address === "number") return history.go(address);
    location.assign(address);
    if (location.href === before) resolve();
})"""


def launch_browser(playwright):
    if not (firefox := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.fail("--firefox needs `firefox` or `firefox-esr` on the PATH")
    return playwright.firefox.launch(
        channel="moz-firefox", executable_path=firefox, firefox_user_prefs=PREFERENCES
    )


def create_page(browser, viewport, has_touch=False, **_):
    """Return a page with patched navigation: Playwright hangs if only the fragment changes."""
    if has_touch:
        pytest.skip("Playwright cannot send touches to Firefox")
    page = browser.new_page(viewport=viewport)
    page.bring_to_front()
    original_goto = page.goto

    def goto(address):
        if "#" in address and page.url.partition("#")[0] == address.partition("#")[0]:
            page.evaluate(FRAGMENT_NAVIGATION_SCRIPT, address)
        else:
            original_goto(address)

    page.goto = goto
    page.go_back = lambda: page.evaluate(FRAGMENT_NAVIGATION_SCRIPT, -1)
    page.go_forward = lambda: page.evaluate(FRAGMENT_NAVIGATION_SCRIPT, 1)
    return page
