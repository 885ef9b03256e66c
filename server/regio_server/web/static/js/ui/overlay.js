// Boxes, outlines and name tags drawn over a photo.

import { clamp, computeBoxArea } from "./boxes.js";
/** @import { Box, Mask } from "../api/types.js" */
/** @import { Child } from "./dom.js" */
import { createSvgElement, h } from "./dom.js";
import { buildOutlinePath, findInteriorPoint, VIEWBOX_SIZE } from "./masks.js";

/** @typedef {{ box: Box, mask?: Mask }} Figure Objects have no mask. */

const SMALL_BOX_AREA = 0.06; // fraction of the photo's area

/** @param {(Child | Child[])[]} shapes */
export function renderShapeLayer(...shapes) {
  const viewBoxAttributes = {
    viewBox: `0 0 ${VIEWBOX_SIZE} ${VIEWBOX_SIZE}`,
    preserveAspectRatio: "none",
  };
  return createSvgElement(
    "svg",
    { class: "drawing", "aria-hidden": "true", ...viewBoxAttributes },
    ...shapes,
  );
}

/**
 * @param {Figure} figure
 * @param {string} colour
 */
export function renderShape({ mask, box }, colour) {
  const [x0, y0, x1, y1] = [box.x0, box.y0, box.x1, box.y1].map((edge) => VIEWBOX_SIZE * edge);
  const d = mask ? buildOutlinePath(mask) : `M${x0} ${y0}H${x1}V${y1}H${x0}Z`;
  return createSvgElement("path", {
    class: `shape ${mask ? "region" : "object"}`,
    d,
    style: { "--colour": colour },
  });
}

/**
 * @param {string} name
 * @param {string} colour
 * @param {Figure} figure
 */
export function renderTag(name, colour, figure) {
  return h(
    "span",
    { class: "tag", style: { "--colour": colour, ...computeTagAnchor(figure) } },
    name,
  );
}

/**
 * Compute the normalized anchor points on the photo (--x, --y) and on the tag (--tag-x, --tag-y). A
 * box is tagged at a corner, a region inside, and a small region just outside.
 * @param {Figure} figure
 */
function computeTagAnchor({ mask, box }) {
  const { x0, y0, x1, y1 } = box;
  const isSmall = computeBoxArea(box) < SMALL_BOX_AREA && y1 - y0 < 0.5;
  const outsideAnchor =
    y0 > 0.15 ? { "--y": y0, "--tag-y": 1 } : { "--y": isSmall ? y1 : y0, "--tag-y": 0 };
  if (!mask)
    return {
      ...outsideAnchor,
      ...(x0 < 0.6 ? { "--x": x0, "--tag-x": 0 } : { "--x": x1, "--tag-x": 1 }),
    };
  const { x, y } = findInteriorPoint(mask);
  return { "--x": x, "--tag-x": x, ...(isSmall ? outsideAnchor : { "--y": y, "--tag-y": y }) };
}

/**
 * Render `tags`, which are in priority order. A tag that overlaps an earlier one is shifted
 * vertically or hidden. Tags are clamped horizontally to the layer.
 * @param {HTMLElement[]} tags
 */
export function renderTagLayer(tags) {
  const layer = h("span", { class: "tags", "aria-hidden": "true" }, tags);
  const resizeObserver = new ResizeObserver(() => {
    if (!layer.isConnected) return resizeObserver.disconnect();
    for (const tag of tags) tag.style.transform = "";
    const bounds = layer.getBoundingClientRect();
    const preferredRects = tags.map((tag) => tag.getBoundingClientRect());
    /** @type {DOMRect[]} */
    const occupiedRects = [];
    preferredRects.forEach(({ x, y, width, height }, index) => {
      const left = clamp(x, bounds.left, bounds.right - width);
      const freeRect = [0, 1, -1, 2]
        .map((lineOffset) => new DOMRect(left, y + lineOffset * (height + 2), width, height))
        .filter(({ top, bottom }) => top > bounds.top - 1 && bottom < bounds.bottom + 1)
        .find((candidate) => !occupiedRects.some((other) => intersectsRect(candidate, other)));
      tags[index].classList.toggle("crowded", !freeRect);
      if (!freeRect) return;
      tags[index].style.transform = `translate(${left - x}px, ${freeRect.y - y}px)`;
      occupiedRects.push(freeRect);
    });
  });
  resizeObserver.observe(layer);
  return layer;
}

/** @type {(a: DOMRect, b: DOMRect) => boolean} */
const intersectsRect = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
