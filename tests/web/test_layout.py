"""The grid's row layout, computed in the browser for arbitrary aspect ratios."""

from itertools import groupby, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

COMPUTE_LAYOUT = """async (args) => (await import("./js/grid/layout.js")).computeLayout(...args)"""
TAG_EDGES = """async (box) => {
    const { renderTag, renderTagLayer } = await import("./js/ui/overlay.js");
    const photo = document.createElement("div");
    const name = renderTag("long ".repeat(9), "red", { box });
    Object.assign(photo.style, { position: "fixed", inset: 0, width: "200px", height: "200px" });
    photo.append(renderTagLayer([name]));
    document.body.append(photo);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const { left, right } = name.getBoundingClientRect();
    photo.remove();
    return [left, right];
}"""
GAP = 6
SHAPES = st.just({}) | st.fixed_dictionaries({"aspect": st.floats(0.4, 3.5)})


def test_rows_keep_aspect_ratios_without_overlap_or_overflow(driver):
    page = driver.load_page()

    @given(st.lists(SHAPES, max_size=40), st.integers(280, 3000), st.integers(112, 220))
    def assert_valid_layout(shapes, width, height):
        frames = page.evaluate(COMPUTE_LAYOUT, [shapes, width, height, GAP])
        for shape, frame in zip(shapes, frames, strict=True):
            assert frame["width"] == pytest.approx(
                shape["aspect"] * frame["height"] if shape else width
            )
            assert frame["x"] + frame["width"] <= width + 0.01
        rows = [list(row) for _, row in groupby(frames, lambda frame: frame["y"])]
        for above, below in pairwise(rows):
            assert below[0]["y"] == pytest.approx(above[0]["y"] + above[0]["height"] + GAP)
        for left, right in (pair for row in rows for pair in pairwise(row)):
            assert right["x"] == pytest.approx(left["x"] + left["width"] + GAP)

    assert_valid_layout()


def test_a_long_tag_stays_within_its_photo(driver):
    page = driver.load_page()
    for x0 in (0.3, 0.55, 0.65):
        left, right = page.evaluate(TAG_EDGES, {"x0": x0, "y0": 0.5, "x1": x0 + 0.02, "y1": 0.9})
        assert -0.5 <= left < right <= 200.5
