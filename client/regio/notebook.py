"""HTML for notebooks: previews with labelled boxes."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from html import escape

MAX_RENDERED_HITS = 24  # each preview is embedded in the notebook file
HIT_HEIGHT, ANNOTATION_HEIGHT = 180, 420  # in pixels


def render_gallery(figures: Iterable[str], omitted_count: int) -> str:
    """Lay out the HTML `figures` in rows, followed by `omitted_count` unless it is 0."""
    footer = f"<p>and {omitted_count:,} more</p>" if omitted_count else ""
    return f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(figures)}</div>{footer}'


def render_figure(
    jpeg: bytes,
    aspect_ratio: float,
    labelled_boxes: Iterable[tuple[Sequence[float], str]],
    caption: str,
    height: int,
) -> str:
    """Render `jpeg` at most `height` pixels high. Box edges are fractions of the image."""
    width = round(height * min(aspect_ratio, 3))
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return (
        f'<figure style="margin:0;width:{width}px;font:11px sans-serif;overflow-wrap:anywhere">'
        '<div style="position:relative;overflow:hidden">'
        f'<img src="{source}" alt="" style="display:block;width:100%;margin:0">'
        f"{''.join(_render_box(box, text) for box, text in labelled_boxes)}</div>"
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def _render_box(box: Sequence[float], text: str) -> str:
    x0, y0, x1, y1 = box
    colour = f"hsl({zlib.crc32(text.rstrip('0123456789. ').encode()) % 360},80%,35%)"
    return (
        f'<div style="position:absolute;left:{x0:.1%};top:{y0:.1%};width:{x1 - x0:.1%};'
        f"height:{y1 - y0:.1%};box-sizing:border-box;border:2px solid {colour};"
        'outline:1px solid white;text-align:left;white-space:nowrap">'
        f'<span style="position:relative;z-index:1;background:{colour};color:white">'
        f"{escape(text)}</span></div>"
    )
