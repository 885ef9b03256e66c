// The sketch view: search by a drawn layout.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Box, SketchBox } from "../api/types.js" */
/** @import { View } from "../shell/router.js" */
import { createResults } from "../grid/results.js";
import {
  buildRevisedSearchUrl,
  formatSketchBox,
  isQuery,
  parseSketchBox,
} from "../search/query.js";
import { buildUrl, navigateTo, unsetParams } from "../state/url-state.js";
import { h, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { createPalette } from "../ui/palette.js";
import { renderEmptyState } from "../ui/placeholders.js";
import { createBoxEditor } from "./editor.js";
import { ARROW_DELTAS, createSketchPad, resizeBox, translateBox } from "./pad.js";

const MAX_BOXES = 12;
const EXAMPLE_SKETCH = ["0,0,1,0.4::blue", "0,0.6,1,1::green"];

/**
 * @param {CollectionClient} client
 * @returns {View}
 */
export function createSketchView(client) {
  /** @type {SketchBox[]} */
  let boxes = [];
  /** @type {SketchBox | undefined} */
  let selected;
  let serializedBoxes = ""; // the boxes last written to the URL; `boxes` may be newer
  let isDrawMode = false;
  const palette = createPalette();
  const pad = createSketchPad({ isDrawMode: () => isDrawMode, addBox, selectBox, commitSketch });
  const editor = createBoxEditor(client, { commitSketch, removeBox, onWordEntered: pad.focus });
  const resultsContainer = h("div");
  const helpText = h("p", { class: "hint" });
  const onclick = () => resultsContainer.scrollIntoView();
  const scrollButton = h("button", { class: "primary to-photos", onclick }, "See the photos");
  const addButton = h("button", {}, renderIcon("add"), "Add a box");
  const clearButton = h(
    "button",
    { class: "quiet", "aria-label": "Clear the sketch", onclick: () => setBoxes([]) },
    "Clear",
  );

  addButton.onclick = ({ detail: clicks }) => {
    if (!clicks) return addBox(); // activated by keyboard, which cannot drag
    isDrawMode = !isDrawMode;
    drawBoxes();
  };

  function drawBoxes() {
    editor.showBox(selected);
    pad.drawBoxes(boxes, selected, palette);
    addButton.disabled = boxes.length >= MAX_BOXES;
    addButton.ariaPressed = String(isDrawMode);
    clearButton.hidden = !boxes.length;
    helpText.textContent = isDrawMode
      ? "Drag it out anywhere, also over other boxes."
      : "Drag a box to move it, or its corner to resize it.";
    helpText.hidden = !isDrawMode && !boxes.length;
  }
  function commitSketch(extraChanges = {}) {
    drawBoxes();
    serializedBoxes = String(boxes.map(formatSketchBox));
    navigateTo(buildRevisedSearchUrl({ sketch: boxes.map(formatSketchBox), ...extraChanges }));
  }
  /** @param {SketchBox} [sketchBox] */
  function selectBox(sketchBox) {
    selected = sketchBox;
    drawBoxes();
  }
  /** @param {Box} [box] */
  function addBox(box) {
    if (boxes.length >= MAX_BOXES) return;
    const edge = 0.1 + 0.05 * (boxes.length % 9);
    selected = {
      box: box ?? { x0: edge, y0: edge, x1: edge + 0.4, y1: edge + 0.4 },
      word: "",
      colour: "",
    };
    [boxes, isDrawMode] = [[...boxes, selected], false];
    commitSketch();
    editor.focus();
  }
  /** @param {SketchBox} sketchBox */
  function removeBox(sketchBox) {
    setBoxes(boxes.filter((other) => other !== sketchBox));
  }
  /** @param {SketchBox[]} newBoxes */
  function setBoxes(newBoxes) {
    [boxes, selected] = [newBoxes, newBoxes.at(-1)];
    commitSketch(unsetParams("good", "bad", "mark"));
    if (selected) pad.focus(selected);
    else addButton.focus();
  }

  /**
   * Keys act on the selected box while it, or its empty word input, has the focus.
   * @param {KeyboardEvent} event
   */
  function handleKeydown(event) {
    const { key, target, altKey, shiftKey } = event;
    const isOnBox = target instanceof Node && pad.element.contains(target);
    if (key === "Escape" && (isDrawMode || isOnBox || editor.isEmpty(target))) {
      isDrawMode = false;
      selectBox();
    }
    if (!selected || altKey || !(isOnBox || editor.isEmpty(target))) return;
    const delta = ARROW_DELTAS[key];
    if (delta) selected.box = (shiftKey ? resizeBox : translateBox)(selected.box, ...delta);
    else if (key === "Delete" || (key === "Backspace" && isOnBox)) removeBox(selected);
    else if (key === "Enter" && isOnBox) editor.focus();
    else return;
    event.preventDefault();
    event.stopPropagation();
    drawBoxes();
  }

  /** @type {View["show"]} */
  function show(navigation) {
    const sketchParams = navigation.params.getAll("sketch");
    if (String(sketchParams) !== serializedBoxes) {
      serializedBoxes = String(sketchParams);
      boxes = sketchParams.map(parseSketchBox);
      selected = boxes.at(-1);
    }
    drawBoxes();
    scrollButton.hidden = !isQuery(navigation.params);
    if (!isQuery(navigation.params)) return void setChildren(resultsContainer, renderEmptySketch());
    const results = createResults(client, navigation, palette);
    const toolbar = h(
      "div",
      { class: "toolbar" },
      results.countLabel,
      h("span", { class: "tools" }, results.tools),
    );
    setChildren(resultsContainer, toolbar, results.element);
    return results;
  }

  const tools = h(
    "div",
    { class: "card stack" },
    h(
      "div",
      { class: "row spread" },
      h("h2", {}, "Sketch"),
      h("span", { class: "row" }, clearButton, addButton),
    ),
    pad.element,
    editor.element,
    helpText,
    scrollButton,
  );
  tools.addEventListener("keydown", handleKeydown, { capture: true });
  tools.onkeyup = ({ key }) => ARROW_DELTAS[key] && commitSketch();
  return { element: h("div", { class: "sketch" }, tools, resultsContainer), show };
}

function renderEmptySketch() {
  return renderEmptyState(
    "sketch",
    "Find photos by their layout",
    h("p", {}, "Draw a few boxes, and give each a word, a colour or both."),
    h("a", { class: "button", href: buildUrl({ sketch: EXAMPLE_SKETCH }) }, "Try blue above green"),
  );
}
