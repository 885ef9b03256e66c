// Zooms a photo within its frame. It resizes the layout, so strokes and tags are not scaled.

import { clamp } from "../ui/boxes.js";
import { setAttributes } from "../ui/dom.js";

const MAX_SCALE = 8;

/** Dispatches "change" when `scale` changes. */
export class Zoom extends EventTarget {
  scale = 1;
  /** The offset of the photo's centre from the frame's centre, in pixels. */
  #offset = { x: 0, y: 0 };

  /**
   * @param {HTMLElement} frame
   * @param {HTMLElement} photo
   */
  constructor(frame, photo) {
    super();
    this.frame = frame;
    this.photo = photo;
  }

  /**
   * @param {number} factor
   * @param {import("../ui/boxes.js").Point} [pivot] The fixed point, in client coordinates.
   */
  scaleBy(factor, pivot) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    const x = pivot ? pivot.x - left - width / 2 : 0;
    const y = pivot ? pivot.y - top - height / 2 : 0;
    const scale = clamp(this.scale * factor, 1, MAX_SCALE);
    const growth = scale / this.scale - 1;
    this.scale = scale;
    setAttributes(this.photo, { style: { "--zoom": scale } });
    this.frame.classList.toggle("zoomed", scale > 1);
    this.panBy(growth * (this.#offset.x - x), growth * (this.#offset.y - y));
    this.dispatchEvent(new Event("change"));
  }

  /** @type {(dx: number, dy: number) => void} */
  panBy(dx, dy) {
    const maxOffsetX = Math.max(0, this.photo.offsetWidth - this.frame.clientWidth) / 2;
    const maxOffsetY = Math.max(0, this.photo.offsetHeight - this.frame.clientHeight) / 2;
    const x = clamp(this.#offset.x + dx, -maxOffsetX, maxOffsetX);
    const y = clamp(this.#offset.y + dy, -maxOffsetY, maxOffsetY);
    this.#offset = { x, y };
    setAttributes(this.photo, { style: { "--shift-x": `${x}px`, "--shift-y": `${y}px` } });
  }
}
