// The sketch pad, where boxes are drawn, moved and resized by pointer or keyboard.

/** @import { Box, SketchBox } from "../api/types.js" */
/** @import { Palette } from "../ui/palette.js" */
import { buildBoxStyle, clamp, computeBoxArea, trackBoxDrag, trackPointer } from "../ui/boxes.js";
import { h, setAttributes, setChildren } from "../ui/dom.js";
import { formatSketchTerm, resolveCssColour } from "./colours.js";

const MIN_BOX_SIZE = 0.05;
const KEYBOARD_STEP = 0.05;
/** @type {Record<string, [number, number] | undefined>} */
export const ARROW_DELTAS = {
  ArrowLeft: [-KEYBOARD_STEP, 0],
  ArrowRight: [KEYBOARD_STEP, 0],
  ArrowUp: [0, -KEYBOARD_STEP],
  ArrowDown: [0, KEYBOARD_STEP],
};

/** @type {(box: Box, dx: number, dy: number) => Box} */
export function translateBox({ x0, y0, x1, y1 }, dx, dy) {
  const [x, y] = [clamp(dx, -x0, 1 - x1), clamp(dy, -y0, 1 - y1)];
  return { x0: x0 + x, y0: y0 + y, x1: x1 + x, y1: y1 + y };
}

/** @type {(box: Box, dx: number, dy: number) => Box} */
export function resizeBox({ x0, y0, x1, y1 }, dx, dy) {
  return { x0, y0, x1: clamp(x1 + dx, x0 + MIN_BOX_SIZE), y1: clamp(y1 + dy, y0 + MIN_BOX_SIZE) };
}

/**
 * Dragging a box moves it; dragging elsewhere, in draw mode or with Shift draws a new box.
 * @param {object} callbacks
 * @param {() => boolean} callbacks.isDrawMode
 * @param {(box?: Box) => void} callbacks.addBox `box` is absent for a click.
 * @param {(sketchBox?: SketchBox) => void} callbacks.selectBox
 * @param {() => void} callbacks.commitSketch Called after a box is moved or resized.
 */
export function createSketchPad({ isDrawMode, addBox, selectBox, commitSketch }) {
  const layer = h("div");
  const draft = h("span", { class: "draft", hidden: true });
  const hint = h("p", { class: "muted" }, "Drag to draw a box");
  const pad = h("div", { class: "pad", role: "group", "aria-label": "Sketch" }, hint, layer, draft);
  /** @type {Map<SketchBox, HTMLElement>} */
  let elements = new Map();

  pad.onpointerdown = (downEvent) => {
    trackBoxDrag(downEvent, pad, draft, MIN_BOX_SIZE, addBox, () =>
      isDrawMode() ? addBox() : selectBox(),
    );
  };
  pad.onmousedown = (event) => event.preventDefault(); // the gesture handlers set the focus

  /** @param {SketchBox} sketchBox */
  function renderBox(sketchBox) {
    const resizeHandle = h("span", { class: "grip" });
    const element = h(
      "button",
      { type: "button", class: "box" },
      h("span", { class: "term" }),
      resizeHandle,
    );
    /** @param {Box} box */
    function setBox(box) {
      sketchBox.box = box;
      setAttributes(element, { style: buildBoxStyle(box) });
    }
    element.onfocus = () => element.matches(":focus-visible") && selectBox(sketchBox);
    element.onpointerdown = (downEvent) => {
      if (isDrawMode() || downEvent.shiftKey) return;
      downEvent.stopPropagation();
      const wasSelected = element.ariaPressed === "true";
      const [initialBox, transformBox] = [
        sketchBox.box,
        downEvent.target === resizeHandle ? resizeBox : translateBox,
      ];
      selectBox(sketchBox);
      element.focus();
      trackPointer(downEvent, pad, {
        move: (from, to) => setBox(transformBox(initialBox, to.x - from.x, to.y - from.y)),
        end(outcome) {
          if (outcome === "cancel") setBox(initialBox);
          if (outcome === "drag") commitSketch();
          if (outcome === "click" && wasSelected) selectBox();
        },
      });
    };
    return element;
  }

  return {
    element: pad,

    /** @param {SketchBox} sketchBox */
    focus: (sketchBox) => elements.get(sketchBox)?.focus(),

    /** @type {(boxes: SketchBox[], selected: SketchBox | undefined, palette: Palette) => void} */
    drawBoxes(boxes, selected, palette) {
      // Reuse the elements while the boxes are unchanged, to preserve the focus.
      if (boxes.length !== elements.size || !boxes.every((sketchBox) => elements.has(sketchBox))) {
        elements = new Map(boxes.map((sketchBox) => [sketchBox, renderBox(sketchBox)]));
        setChildren(layer, [...elements.values()]);
      }
      for (const [sketchBox, element] of elements) {
        const term = formatSketchTerm(sketchBox);
        const colourStyle = {
          "--colour": palette(term),
          "--paint": resolveCssColour(sketchBox.colour),
        };
        const stackStyle = { "z-index": Math.round(100 - 99 * computeBoxArea(sketchBox.box)) }; // small on top
        setAttributes(element, {
          "aria-pressed": String(sketchBox === selected),
          style: { ...buildBoxStyle(sketchBox.box), ...colourStyle, ...stackStyle },
        });
        element.children[0].textContent = term || "unnamed";
      }
      hint.hidden = boxes.length > 0;
      pad.classList.toggle("armed", isDrawMode());
    },
  };
}
