"""The page in headless Chromium: the grid's scrolling performance, and feature latencies."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Page, sync_playwright

from bench.harness import Measurement, measure_seconds

SCROLL_PIXELS_PER_SECOND = 2000  # a fast scroll
SCROLL_SECONDS = 5
TIMEOUT_MS = 600_000
SCROLL_SCRIPT = """async ([speed, seconds]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const [times, nodes] = [[await frame()], []];
    while (times.at(-1) - times[0] < 1000 * seconds) {
        times.push(await frame());
        scrollBy(0, (speed * (times.at(-1) - times.at(-2))) / 1000);
        nodes.push(document.getElementsByTagName("*").length);
    }
    return [times, Math.max(...nodes)];
}"""
SCROLL_TO_END_SCRIPT = """() => {
    scrollTo(0, document.body.scrollHeight);
    return document.querySelector(".foot > p, .foot > button")?.textContent;
}"""
VISIBLE_IMAGES_LOADED_SCRIPT = """() => {
    const inView = [...document.querySelectorAll(".tile")].filter((tile) => {
        const { top, bottom } = tile.getBoundingClientRect();
        return bottom > 0 && top < innerHeight;
    });
    return inView.length > 0 && inView.every((tile) => tile.querySelector(".loaded"));
}"""


class BrowserTab:
    def __init__(self, page: Page, address: str) -> None:
        self.page, self._address = page, address

    def open_view(self, collection: str, view: str = "search", **parameters: object) -> None:
        query = urlencode({"in": collection, **parameters})
        self._wait_for_grid_change(lambda: self.page.goto(f"{self._address}#/{view}?{query}"))

    def time_grid_load(self, name: str, action: Callable[[], object]) -> Measurement:
        """Time from `action`, which replaces the grid, until every visible thumbnail has loaded."""

        def load_grid() -> None:
            self._wait_for_grid_change(action)
            self.page.wait_for_function(VISIBLE_IMAGES_LOADED_SCRIPT)

        return Measurement(name, 1000 * measure_seconds(load_grid), "ms", max_value=1000)

    def time_until_selector(
        self, name: str, action: Callable[[], object], selector: str
    ) -> Measurement:
        """Time from `action` until an element matches `selector`."""

        def run_and_wait() -> None:
            action()
            self.page.wait_for_function("(css) => document.querySelector(css)", arg=selector)

        return Measurement(name, 1000 * measure_seconds(run_and_wait), "ms")

    def load_all_tiles(self) -> None:
        """Scroll until the grid has all its photos, and then back to its middle."""
        self.page.wait_for_function(SCROLL_TO_END_SCRIPT)
        self.page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
        self.page.wait_for_function(VISIBLE_IMAGES_LOADED_SCRIPT)

    def measure_scrolling(self, name: str) -> Iterator[Measurement]:
        """Measure frame times. At 16.7 ms per frame, one of over 34 ms has missed two refreshes."""
        cdp_session = self.page.context.new_cdp_session(self.page)
        cdp_session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def read_task_seconds() -> float:
            metrics = cdp_session.send("Performance.getMetrics")["metrics"]
            return float(
                next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
            )

        before = read_task_seconds()
        timestamps, node_count = self.page.evaluate(
            SCROLL_SCRIPT, [SCROLL_PIXELS_PER_SECOND, SCROLL_SECONDS]
        )
        busy_seconds, frame_ms = read_task_seconds() - before, np.diff(timestamps)
        cdp_session.detach()
        yield Measurement(f"{name}, median frame", float(np.median(frame_ms)), "ms", max_value=17)
        yield Measurement(
            f"{name}, 95% of frames", float(np.percentile(frame_ms, 95)), "ms", max_value=34
        )
        yield Measurement(f"{name}, longest frame", float(frame_ms.max()), "ms")
        yield Measurement(f"{name}, main thread's CPU", 100 * busy_seconds / SCROLL_SECONDS, "%")
        yield Measurement(f"{name}, DOM elements", node_count, max_value=2000)

    def _wait_for_grid_change(self, action: Callable[[], object]) -> None:
        """Run `action`, and wait until the current grid is detached from the DOM."""
        grid = self.page.evaluate_handle("document.querySelector('.grid')")
        action()
        self.page.wait_for_function("(grid) => !grid?.isConnected", arg=grid)


@contextmanager
def open_tab(address: str, token: str) -> Iterator[BrowserTab]:
    if not (chromium := shutil.which("chromium")):
        raise RuntimeError("this benchmark needs `chromium` on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(f"{address}#token={token}")
        page.wait_for_selector(".starters a")  # their searches must not overlap the measurements
        yield BrowserTab(page, address)
