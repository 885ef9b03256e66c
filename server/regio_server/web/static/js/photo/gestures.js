// Pointer gestures on a photo: tap, horizontal swipe, pinch, and pan while zoomed. Vertical drags
// are left to the browser for scrolling.

/** @import { Point } from "../ui/boxes.js" */
/** @import { Zoom } from "./zoom.js" */

const TAP_TOLERANCE_PX = 10; // a shorter movement is a tap
const MIN_SWIPE_PX = 50;
const WHEEL_ZOOM_RATE = 0.01; // log zoom factor per pixel of wheel delta

/** @type {(event: MouseEvent) => Point} */
const getClientPoint = ({ clientX, clientY }) => ({ x: clientX, y: clientY });

/** @type {(a: Point, b: Point) => number} */
const computeDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/**
 * @param {HTMLElement} frame
 * @param {Zoom} zoom
 * @param {object} callbacks
 * @param {(target: EventTarget | null) => void} callbacks.onTap
 * @param {(direction: -1 | 1) => void} callbacks.onSwipe
 */
export function attachGestures(frame, zoom, { onTap, onSwipe }) {
  /** @type {Map<number, Point>} */
  const pointers = new Map();
  /** @type {PointerEvent | undefined} Set while exactly one pointer is down. */
  let singleDownEvent;
  let hasMoved = false;

  frame.onpointerdown = (downEvent) => {
    if (downEvent.button !== 0) return;
    if (downEvent.isPrimary) pointers.clear();
    pointers.set(downEvent.pointerId, getClientPoint(downEvent));
    [singleDownEvent, hasMoved] = [pointers.size === 1 ? downEvent : undefined, false];
    frame.setPointerCapture(downEvent.pointerId);
  };
  frame.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), getClientPoint(event)];
    if (!from) return;
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, to);
    hasMoved ||=
      !singleDownEvent || computeDistance(getClientPoint(singleDownEvent), to) > TAP_TOLERANCE_PX;
    if (other)
      zoom.scaleBy(computeDistance(to, other) / (computeDistance(from, other) || 1), other);
    else zoom.panBy(to.x - from.x, to.y - from.y);
  };
  frame.onpointerup = (event) => {
    if (!pointers.delete(event.pointerId) || !singleDownEvent) return;
    const [dx, dy] = [
      event.clientX - singleDownEvent.clientX,
      event.clientY - singleDownEvent.clientY,
    ];
    const isSwipe =
      event.pointerType !== "mouse" && Math.abs(dx) > Math.max(MIN_SWIPE_PX, 2 * Math.abs(dy));
    if (!hasMoved) onTap(singleDownEvent.target);
    else if (isSwipe && zoom.scale === 1) onSwipe(dx < 0 ? 1 : -1);
  };
  frame.onpointercancel = (event) => pointers.delete(event.pointerId);

  // A trackpad pinch is reported as a wheel event with ctrlKey.
  frame.onwheel = (event) => {
    if (!event.ctrlKey && zoom.scale === 1) return;
    event.preventDefault();
    if (event.ctrlKey)
      zoom.scaleBy(
        Math.exp(-WHEEL_ZOOM_RATE * Math.max(-40, Math.min(event.deltaY, 40))),
        getClientPoint(event),
      );
    else zoom.panBy(-event.deltaX, -event.deltaY);
  };
}
