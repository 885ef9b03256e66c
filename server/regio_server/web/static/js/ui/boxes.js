// Boxes in normalized coordinates (0 to 1): geometry, serialization and pointer dragging.

/** @import { Box } from "../api/types.js" */
/** @typedef {{ x: number, y: number }} Point */
import { setAttributes } from "./dom.js";

const DRAG_THRESHOLD_PX = 6; // a shorter movement is a click

/** @type {(value: number, min?: number, max?: number) => number} */
export const clamp = (value, min = 0, max = 1) => Math.min(Math.max(value, min), max);

/** @type {(a: Point, b: Point) => Box} */
const buildBoxFromCorners = (a, b) => ({
  x0: Math.min(a.x, b.x),
  y0: Math.min(a.y, b.y),
  x1: Math.max(a.x, b.x),
  y1: Math.max(a.y, b.y),
});

/** @type {(box: Box, minSize: number) => boolean} */
const hasMinSize = ({ x0, y0, x1, y1 }, minSize) => x1 - x0 >= minSize && y1 - y0 >= minSize;

/** @param {Box} box */
export const computeBoxArea = ({ x0, y0, x1, y1 }) => (x1 - x0) * (y1 - y0);

/** @type {(box: Box, other: Box) => number} The fraction of `box` inside `other`. */
export function computeContainment(box, other) {
  const width = Math.min(box.x1, other.x1) - Math.max(box.x0, other.x0);
  const height = Math.min(box.y1, other.y1) - Math.max(box.y0, other.y0);
  return (Math.max(width, 0) * Math.max(height, 0)) / computeBoxArea(box);
}

/** @param {Box} box */
export const buildBoxStyle = ({ x0, y0, x1, y1 }) => ({
  left: `${100 * x0}%`,
  top: `${100 * y0}%`,
  width: `${100 * (x1 - x0)}%`,
  height: `${100 * (y1 - y0)}%`,
});

/** @param {Box} box */
export const formatBox = ({ x0, y0, x1, y1 }) =>
  [x0, y0, x1, y1].map((edge) => Number(edge.toFixed(3))).join(",");

/** @param {string} text Invalid text gives a box that the server rejects with a clear error. */
export function parseBox(text) {
  const [x0 = 0, y0 = 0, x1 = 0, y1 = 0] = text.split(",").map((edge) => Number(edge) || 0);
  return { x0, y0, x1, y1 };
}

/**
 * Track the pointer from `downEvent` until it is released or cancelled.
 * @param {PointerEvent} downEvent
 * @param {HTMLElement} surface
 * @param {object} callbacks
 * @param {(from: Point, to: Point) => void} callbacks.move
 * @param {(outcome: "click" | "drag" | "cancel") => void} callbacks.end
 */
export function trackPointer(downEvent, surface, { move, end }) {
  if (downEvent.button !== 0 || !downEvent.isPrimary) return;
  const bounds = surface.getBoundingClientRect();
  const normalizePoint = (/** @type {PointerEvent} */ { clientX, clientY }) => ({
    x: clamp((clientX - bounds.left) / bounds.width),
    y: clamp((clientY - bounds.top) / bounds.height),
  });
  const controller = new AbortController();
  const options = { signal: controller.signal };
  let isDragging = false;

  /** @param {PointerEvent} event */
  function handleMove(event) {
    isDragging ||=
      Math.hypot(event.clientX - downEvent.clientX, event.clientY - downEvent.clientY) >
      DRAG_THRESHOLD_PX;
    if (isDragging) move(normalizePoint(downEvent), normalizePoint(event));
  }
  /** @param {"click" | "drag" | "cancel"} outcome */
  function endTracking(outcome) {
    controller.abort();
    end(outcome);
  }
  surface.setPointerCapture(downEvent.pointerId);
  surface.addEventListener("pointermove", handleMove, options);
  surface.addEventListener("pointerup", () => endTracking(isDragging ? "drag" : "click"), options);
  surface.addEventListener("pointercancel", () => endTracking("cancel"), options);
}

/**
 * Track a drag that draws a box on `surface`, previewed by the `outline` element.
 * @param {PointerEvent} downEvent
 * @param {HTMLElement} surface
 * @param {HTMLElement} outline
 * @param {number} minSize Boxes with a shorter side are discarded.
 * @param {(box: Box) => void} onDrawn
 * @param {() => void} [onClick]
 */
export function trackBoxDrag(downEvent, surface, outline, minSize, onDrawn, onClick) {
  /** @type {Box | undefined} */
  let box;
  trackPointer(downEvent, surface, {
    move(from, to) {
      box = buildBoxFromCorners(from, to);
      setAttributes(outline, { hidden: false, style: buildBoxStyle(box) });
    },
    end(outcome) {
      outline.hidden = true;
      if (outcome === "click") onClick?.();
      if (outcome === "drag" && box && hasMinSize(box, minSize)) onDrawn(box);
    },
  });
}
