// A virtualized grid: only the rows near the viewport have DOM elements.

/** @import { ScrollPosition } from "../state/session-state.js" */
/** @import { Frame, Shape } from "./layout.js" */
import { clamp } from "../ui/boxes.js";
import { h, setAttributes } from "../ui/dom.js";
import { computeLayout, findFirstFrameBelow, findNeighbourIndex } from "./layout.js";

/**
 * @typedef {object} EntryContent
 * @property {number} [id] The photo id; absent for headings.
 * @property {unknown} key Entries with the same key reuse the element.
 * @property {(signal: AbortSignal) => HTMLElement} render `signal` aborts on removal.
 * @typedef {Shape & EntryContent} Entry
 */

const OVERSCAN_PX = 900; // rendered above and below the viewport

export class Grid {
  element = h("ul", { class: "grid", "aria-label": "Photos" });
  /** @type {Entry[]} */
  #entries = [];
  /** @type {Frame[]} */
  #frames = [];
  /** @type {Map<unknown, { element: HTMLElement, controller: AbortController }>} By key. */
  #rendered = new Map();
  #width = 0;
  #pageOffset = Number.POSITIVE_INFINITY; // from the top of the page; infinite until measured

  /**
   * @param {() => void} onViewportChange Called when the visible range may have changed.
   * @param {AbortSignal} signal
   */
  constructor(onViewportChange, signal) {
    const handleScroll = () => {
      this.#renderVisible();
      onViewportChange();
    };
    const resizeObserver = new ResizeObserver(() => {
      this.#compensateLayoutShift();
      if (this.element.clientWidth === this.#width) return;
      // Defer to the next frame, because the height change would trigger this observer again.
      requestAnimationFrame(() => {
        if (signal.aborted) return;
        this.setEntries(this.#entries);
        onViewportChange();
      });
    });
    resizeObserver.observe(document.body);
    document.body.style.overflowAnchor = "none"; // the grid does its own scroll anchoring
    for (const type of ["scroll", "resize"]) addEventListener(type, handleScroll, { signal });
    this.element.onkeydown = (event) => this.#moveFocus(event);
    signal.addEventListener("abort", () => {
      resizeObserver.disconnect();
      document.body.style.overflowAnchor = "";
      for (const { controller } of this.#rendered.values()) controller.abort();
    });
  }

  /** The grid's top edge relative to the viewport, in pixels. */
  get #top() {
    return this.element.getBoundingClientRect().top;
  }

  get isNearStart() {
    return this.#top > -2 * OVERSCAN_PX;
  }

  get isNearEnd() {
    return this.element.getBoundingClientRect().bottom < innerHeight + 2 * OVERSCAN_PX;
  }

  /** @returns {ScrollPosition} The anchor, or the top of the page if not scrolled. */
  get scrollPosition() {
    return scrollY ? this.anchor : { top: 0 };
  }

  /** @returns {ScrollPosition} The first photo in view. */
  get anchor() {
    let index = findFirstFrameBelow(this.#frames, -this.#top);
    if (!this.#entries[index]?.id) index++; // skip a heading
    if (!this.#entries[index]) return { top: 0 };
    return { id: this.#entries[index].id, index, top: this.#top + this.#frames[index].y };
  }

  /**
   * Lay out `entries`, and scroll so that the anchor photo of `position` keeps its offset.
   * @param {Entry[]} entries
   * @param {ScrollPosition} [position]
   */
  setEntries(entries, position = this.scrollPosition) {
    const width = this.element.clientWidth;
    [this.#entries, this.#width] = [entries, width];
    this.#frames = width
      ? computeLayout(entries, width, clamp(width / 6, 112, 220), width < 600 ? 4 : 6)
      : [];
    const lastFrame = this.#frames.at(-1);
    this.element.style.height = `${lastFrame ? lastFrame.y + lastFrame.height : 0}px`;
    this.#pageOffset = this.#top + scrollY;
    const anchor = this.#frames[this.#indexOf(position.id) ?? position.index ?? -1];
    const shift = anchor ? this.#top + anchor.y - position.top : 0;
    if (Math.abs(shift) >= 1) scrollBy(0, shift); // even a zero scroll stops momentum scrolling
    this.#renderVisible(true);
  }

  /**
   * Scroll the photo `id` into view and return its link element.
   * @param {number} id
   */
  scrollToPhoto(id) {
    const index = this.#indexOf(id);
    if (index === undefined) return;
    this.#renderVisible(false, index);
    const element = this.#rendered.get(this.#entries[index].key)?.element;
    const { top = 0, bottom = 0 } = element?.getBoundingClientRect() ?? {};
    if (bottom < innerHeight / 5 || top > innerHeight) element?.scrollIntoView({ block: "center" });
    return element?.querySelector("a");
  }

  /** Keep the visible photos in position when off-screen content above the grid changes height. */
  #compensateLayoutShift() {
    const [previousOffset, offset] = [this.#pageOffset, this.#top + scrollY];
    if (previousOffset < scrollY && Math.abs(offset - previousOffset) >= 1)
      scrollBy(0, offset - previousOffset);
    this.#pageOffset = offset;
  }

  /** @param {number | undefined} id */
  #indexOf(id) {
    const index = id ? this.#entries.findIndex((entry) => entry.id === id) : -1;
    return index < 0 ? undefined : index;
  }

  #getFocusedIndex() {
    const tile = document.activeElement?.closest(".tile");
    return this.#indexOf(Number(tile?.getAttribute("data-id")));
  }

  /**
   * @param {boolean} [hasNewLayout] Whether the frames have changed.
   * @param {number} [pinnedIndex] An entry to render even if it is off screen.
   */
  #renderVisible(hasNewLayout = false, pinnedIndex = this.#getFocusedIndex()) {
    const [frames, top] = [this.#frames, this.#top];
    const start = findFirstFrameBelow(frames, -top - OVERSCAN_PX);
    const end = findFirstFrameBelow(frames, innerHeight - top + OVERSCAN_PX);
    const visibleIndexes = Array.from({ length: end - start }, (_, offset) => start + offset);
    if (pinnedIndex !== undefined && pinnedIndex < start) visibleIndexes.unshift(pinnedIndex);
    if (pinnedIndex !== undefined && pinnedIndex >= end && frames[pinnedIndex])
      visibleIndexes.push(pinnedIndex);

    const keys = new Set(visibleIndexes.map((index) => this.#entries[index].key));
    for (const [key, { element, controller }] of this.#rendered) {
      if (keys.has(key)) continue;
      controller.abort();
      element.remove();
      this.#rendered.delete(key);
    }
    let next = this.element.firstElementChild;
    for (const index of visibleIndexes) {
      const { key, render } = this.#entries[index];
      let element = this.#rendered.get(key)?.element;
      const isNew = !element;
      if (!element) {
        const controller = new AbortController();
        element = render(controller.signal);
        this.#rendered.set(key, { element, controller });
      }
      if (isNew || hasNewLayout) setAttributes(element, { style: buildFrameStyle(frames[index]) });
      if (element === next) next = element.nextElementSibling;
      else this.element.insertBefore(element, next);
    }
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    const focusedIndex = this.#getFocusedIndex();
    if (focusedIndex === undefined || !event.key.startsWith("Arrow")) return;
    if (event.altKey || event.metaKey) return;
    event.preventDefault();
    const id =
      this.#entries[findNeighbourIndex(this.#entries, this.#frames, focusedIndex, event.key) ?? -1]
        ?.id;
    if (id) this.scrollToPhoto(id)?.focus();
  }
}

/** @param {Frame} frame */
const buildFrameStyle = ({ x, y, width, height }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});
