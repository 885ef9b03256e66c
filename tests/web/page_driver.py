"""Page object for the browser tests: user actions and assertions."""

import secrets
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode

from playwright.sync_api import expect

CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    "--no-first-run",
]
DEVICES = {
    "desk": {"viewport": {"width": 1280, "height": 720}},
    "phone": {
        "viewport": {"width": 360, "height": 740},
        "has_touch": True,
        "is_mobile": True,
        "color_scheme": "dark",
    },
}
TOUCH_STEPS = 6
# Leaving a collection disposes of its views and requests, and is much faster than a reload.
RESET_PAGE_SCRIPT = """token => {
    localStorage["regio.token"] = token;
    sessionStorage.clear();
    history.pushState(null, "", "#/search?in=none");
    dispatchEvent(new Event("hashchange"));
}"""


@dataclass(frozen=True)
class WebEndpoint:
    address: str
    token: str


def create_trained_collection(client, training_directory, album_directory):
    photos = client.collection(f"page-{secrets.token_hex(4)}", create=True, profile="classic")
    photos.train(training_directory)
    photos.rules.edit(remove=[(rule.class_a, rule.class_b) for rule in photos.rules])
    photos.index(album_directory)
    return photos


def sort_newest_first(images):
    """Return `images` in the order in which the page lists undated photos."""
    return list(images)[::-1]


def to_page_coordinates(element, x, y):
    bounds = element.bounding_box()
    return bounds["x"] + x * bounds["width"], bounds["y"] + y * bounds["height"]


class PageDriver:
    def __init__(self, page, site):
        self.page, self.site, self._errors, self._allowed_errors = page, site, [], []
        self.tiles = page.locator('[aria-label="Photos"] > .tile')
        self.viewer = page.locator(".viewer")
        self.dialog = page.locator(".edit")
        self.search_input = page.locator('input[aria-label="Search"]')
        page.on("console", self._handle_console_message)
        page.on("pageerror", self._handle_page_error)
        self.is_firefox = page.context.browser.browser_type.name == "firefox"
        self._is_loaded, self._viewport_size = False, page.viewport_size

    def close(self):
        """Abort pending requests, so no response reaches the next test. Return the errors."""
        if self.page.url.startswith(self.site.address):
            self.page.evaluate(RESET_PAGE_SCRIPT, self.site.token)
        self.page.remove_listener("console", self._handle_console_message)
        self.page.remove_listener("pageerror", self._handle_page_error)
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.set_viewport_size(self._viewport_size)
        return self._errors

    def _handle_page_error(self, error):
        self._record_error(str(error))

    def _handle_console_message(self, message):
        if message.type == "error":
            self._record_error(message.text)

    def _record_error(self, error):
        if not any(text in error for text in self._allowed_errors):
            self._errors.append(error)

    def allow_errors(self, *texts):
        """Ignore errors containing any of `texts`: Chromium logs even handled request failures."""
        self._allowed_errors += texts

    def load_page(self):
        """Load the page, with no token."""
        self.page.goto(self.site.address)
        self._is_loaded = True
        return self.page

    def open_view(self, collection, view="search", **parameters):
        if not self._is_loaded:
            if not self.page.url.startswith(self.site.address):
                self.load_page()
            self.page.evaluate(RESET_PAGE_SCRIPT, self.site.token)
            self._is_loaded = True
        query = urlencode({"in": collection.name, **parameters}, doseq=True)
        self.page.goto(f"{self.site.address}#/{view}?{query}")
        return self.page

    @property
    def url_parameters(self):
        """The query parameters in the URL fragment."""
        return parse_qs(self.page.evaluate("location.hash").partition("?")[2])

    def find_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def find_link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def submit_search(self, text):
        self.search_input.fill(text)
        self.search_input.press("Enter")

    def assert_results_shown(self, expected_images):
        """Wait until the grid shows exactly `expected_images` (images or hits), in order."""
        ids = [image.id for image in expected_images]
        assert ids
        selector = " ~ ".join(f'[data-id="{image_id}"]' for image_id in ids)
        expect(self.page.locator(selector)).to_be_attached()
        expect(self.tiles).to_have_count(len(ids))

    def drag_mouse(self, element, box):
        """Drag from (x0, y0) to (x1, y1) of `box`, in fractions of `element`'s size."""
        mouse = self.page.mouse
        mouse.move(*to_page_coordinates(element, *box[:2]))
        mouse.down()
        mouse.move(*to_page_coordinates(element, *box[2:]), steps=3)
        mouse.up()

    def perform_gesture(self, element, *finger_paths, hold_ms=150):
        """Dispatch touch events. Each of `finger_paths` is (x0, y0, x1, y1) in fractions of
        `element`. Fingers stop for `hold_ms`: after a fling, the browser ignores the next tap."""
        segments = [
            (to_page_coordinates(element, *box[:2]), to_page_coordinates(element, *box[2:]))
            for box in finger_paths
        ]
        cdp_session = self.page.context.new_cdp_session(self.page)
        for step in range(TOUCH_STEPS + 1):
            fraction = step / TOUCH_STEPS
            points = [
                {"id": finger, "x": x0 + fraction * (x1 - x0), "y": y0 + fraction * (y1 - y0)}
                for finger, ((x0, y0), (x1, y1)) in enumerate(segments)
            ]
            event_type = "touchMove" if step else "touchStart"
            cdp_session.send(
                "Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points}
            )
        self.page.wait_for_timeout(hold_ms)
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        cdp_session.detach()

    def find_region_row(self, region_id):
        """Return the locator of the region's row in the photo viewer's list."""
        return self.page.locator(f'li[data-part="{region_id}"]')

    def save_edit(self):
        """Preview the open dialog's edit, then save it."""
        self.find_button("Show the effect").click()
        self.find_button("Save").click()
        expect(self.dialog).to_have_count(0)

    def pause_request(self, pattern):
        """Pause the next request that matches `pattern`. Return a function that resumes it."""
        paused_routes = []
        self.page.route(pattern, lambda route: paused_routes.append(route), times=1)

        def resume_request():
            while not paused_routes:
                self.page.wait_for_timeout(10)
            paused_routes[0].continue_()

        return resume_request

    def read_clipboard(self):
        expect(self.page.locator(".toast")).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")
