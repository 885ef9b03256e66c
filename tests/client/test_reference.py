"""The generated Python reference, docs/reference.md."""

from docs.generate_reference import OUTPUT_PATH, render_reference


def test_committed_reference_equals_generated_text() -> None:
    hint = "docs/reference.md is stale; run `python docs/generate_reference.py`"
    assert OUTPUT_PATH.read_text("utf-8") == render_reference(), hint
