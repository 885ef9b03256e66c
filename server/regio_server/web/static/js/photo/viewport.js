// The photo with its part overlays. A tap selects a part, and a drag draws a box.

/** @import { Border, Box, Image } from "../api/types.js" */
/** @import { Point } from "../ui/boxes.js" */
/** @import { Palette } from "../ui/palette.js" */
/** @import { PhotoPart } from "./parts.js" */
import { loadJpeg } from "../api/previews.js";
import { computeBoxArea, trackBoxDrag } from "../ui/boxes.js";
import { createSvgElement, h, setAttributes, setChildren } from "../ui/dom.js";
import { renderIcon, renderIconButton } from "../ui/icons.js";
import { findInteriorPoint, VIEWBOX_SIZE } from "../ui/masks.js";
import { renderShape, renderShapeLayer, renderTag, renderTagLayer } from "../ui/overlay.js";
import { attachGestures } from "./gestures.js";
import { Zoom } from "./zoom.js";

const MIN_BOX_SIZE = 0.02;

/** @param {EventTarget | null} target */
const getPartId = (target) =>
  (target instanceof Element && target.getAttribute("data-part")) || null;

export class Viewport {
  /** Handlers for hovering over a part, selecting a part and drawing a box. */
  callbacks = {
    hoverPart: (/** @type {string | null} */ _id) => {},
    selectPart: (/** @type {string | null} */ _id) => {},
    selectBox: (/** @type {Box} */ _box) => {},
  };
  #imageElement = h("img", { alt: "The photo", draggable: "false" });
  #overlay = h("div");
  #marquee = h("span", { class: "marquee", hidden: true });
  #surface = h(
    "div",
    { class: "surface", hidden: true },
    this.#imageElement,
    this.#overlay,
    this.#marquee,
  );
  #frame = h("div", { class: "frame" }, this.#surface);
  #drawBoxButton = h(
    "button",
    { class: "quiet", onclick: () => this.#setDrawMode(!this.#isDrawMode) },
    renderIcon("box"),
    "Draw a box",
  );
  #isDrawMode = false;
  zoom = new Zoom(this.#frame, this.#surface);

  /** @param {(direction: -1 | 1) => void} onSwipe */
  constructor(onSwipe) {
    const surface = this.#surface;
    attachGestures(this.#frame, this.zoom, {
      onSwipe,
      onTap: (target) => this.callbacks.selectPart(getPartId(target)),
    });
    surface.onpointerover = (event) =>
      event.pointerType === "mouse" && this.callbacks.hoverPart(getPartId(event.target));
    surface.onpointerleave = () => this.callbacks.hoverPart(null);
    surface.onpointerdown = (downEvent) => {
      // Outside draw mode, a touch drag or a mouse drag on a zoomed photo is a pan or swipe.
      if (!this.#isDrawMode && (downEvent.pointerType !== "mouse" || this.zoom.scale > 1)) return;
      downEvent.stopPropagation();
      const handleBoxDrawn = (/** @type {Box} */ box) => {
        this.#setDrawMode(false);
        this.callbacks.selectBox(box);
      };
      trackBoxDrag(downEvent, surface, this.#marquee, MIN_BOX_SIZE, handleBoxDrawn, () =>
        this.callbacks.selectPart(getPartId(downEvent.target)),
      );
    };
    const zoomOutButton = renderIconButton("smaller", "Zoom out", () => this.zoom.scaleBy(0.5), {
      hidden: true,
    });
    this.zoom.addEventListener("change", () =>
      setAttributes(zoomOutButton, { hidden: this.zoom.scale === 1 }),
    );
    const tools = [
      zoomOutButton,
      renderIconButton("larger", "Zoom in", () => this.zoom.scaleBy(2)),
      this.#drawBoxButton,
    ];
    this.element = h(
      "div",
      { class: "stage" },
      this.#frame,
      h("div", { class: "stage-tools" }, tools),
    );
    this.#setDrawMode(false);
  }

  /** @param {boolean} isDrawMode Whether the next drag draws a box, for any pointer type. */
  #setDrawMode(isDrawMode) {
    this.#isDrawMode = isDrawMode;
    this.#drawBoxButton.ariaPressed = String(isDrawMode);
    this.#frame.classList.toggle("armed", isDrawMode);
  }

  /**
   * @param {Image} image
   * @param {Blob | string} jpeg
   */
  showPreview({ width, height }, jpeg) {
    if (!this.#surface.hidden) return;
    setAttributes(this.element, { style: { "--aspect": width / height } });
    loadJpeg(this.#imageElement, jpeg);
    this.#surface.hidden = false;
  }

  /** @param {Blob} jpeg The same image at a higher resolution. */
  showOriginal(jpeg) {
    loadJpeg(this.#imageElement, jpeg);
  }

  /** @type {(parts: PhotoPart[], borders: Border[], palette: Palette) => void} */
  drawParts(parts, borders, palette) {
    /** @type {<ElementType extends HTMLElement | SVGElement>(element: ElementType, part: PhotoPart) => ElementType} */
    const setPartAttributes = (element, { id, isWeak }) =>
      setAttributes(element, { "data-part": id, "data-weak": isWeak });
    // Stack boxes above outlines and small above large, so that every part can be clicked.
    const computeStackOrder = (/** @type {PhotoPart} */ { mask, box }) =>
      computeBoxArea(box) + (mask ? 1 : 0);
    const shapes = parts
      .toSorted((a, b) => computeStackOrder(b) - computeStackOrder(a))
      .map((part) =>
        setPartAttributes(renderShape(part, palette(part.isWeak ? "" : part.name)), part),
      );
    // Tag only the first of the regions that share a name.
    const isRepeat = (/** @type {PhotoPart} */ part) =>
      part.mask &&
      parts.find(({ name, mask, isWeak }) => mask && !isWeak && name === part.name) !== part;
    const tags = parts
      .filter(({ name, isWeak }) => name && !isWeak)
      .map((part) =>
        setAttributes(setPartAttributes(renderTag(part.name, palette(part.name), part), part), {
          "data-repeat": isRepeat(part),
        }),
      );
    setChildren(
      this.#overlay,
      renderShapeLayer(shapes, borders.length > 0 && renderAdjacencyGraph(parts, borders)),
      renderTagLayer(tags),
    );
  }

  /**
   * @param {"lit" | "picked"} className
   * @param {string | null} id
   */
  highlightPart(className, id) {
    for (const element of this.#overlay.querySelectorAll("[data-part]")) {
      element.classList.toggle(className, getPartId(element) === id);
    }
  }
}

/**
 * Render the region adjacency graph. Edge width increases with border length.
 * @param {PhotoPart[]} parts
 * @param {Border[]} borders
 */
function renderAdjacencyGraph(parts, borders) {
  const interiorPoints = new Map(
    parts.flatMap(({ id, mask }) => (mask ? [[Number(id), findInteriorPoint(mask)]] : [])),
  );
  /** @param {Point} hoverPart */
  const formatPoint = ({ x, y }) => `${VIEWBOX_SIZE * x} ${VIEWBOX_SIZE * y}`;
  const edges = borders.map(({ regionA, regionB, length }) => {
    const [a, b] = [interiorPoints.get(regionA), interiorPoints.get(regionB)];
    const style = { "stroke-width": 1 + 4 * Math.min(length, 1) };
    return (
      a &&
      b &&
      createSvgElement("path", { class: "edge", d: `M${formatPoint(a)}L${formatPoint(b)}`, style })
    );
  });
  const nodes = [...interiorPoints.values()].map((point) => `M${formatPoint(point)}h0.01`).join("");
  return createSvgElement(
    "g",
    { class: "graph" },
    edges,
    createSvgElement("path", { class: "nodes", d: nodes }),
  );
}
