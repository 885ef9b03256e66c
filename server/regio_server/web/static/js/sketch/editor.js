// Editor for the word and colour of the selected sketch box.

import { renderNameCombobox } from "../ui/combobox.js";
/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { SketchBox } from "../api/types.js" */
import { h } from "../ui/dom.js";
import { renderField, renderForm } from "../ui/fields.js";
import { renderIconButton } from "../ui/icons.js";
import { NAMED_COLOURS } from "./colours.js";

/**
 * @param {CollectionClient} client
 * @param {object} callbacks
 * @param {() => void} callbacks.commitSketch Called after the word or colour changes.
 * @param {(sketchBox: SketchBox) => void} callbacks.removeBox
 * @param {(sketchBox: SketchBox) => void} callbacks.onWordEntered Called on Enter.
 */
export function createBoxEditor(client, { commitSketch, removeBox, onWordEntered }) {
  /** @type {SketchBox | undefined} */
  let sketchBox;
  const wordInput = h("input", { placeholder: "What is there?", maxlength: 100 });
  const swatches = [["", ""], ...NAMED_COLOURS].map(([name, hexColour]) =>
    h("input", {
      type: "radio",
      name: "colour",
      value: name,
      title: name || "Any colour",
      "aria-label": name || "Any colour",
      style: { "--paint": hexColour },
    }),
  );

  function saveBox() {
    if (!sketchBox) return;
    sketchBox.word = wordInput.value.trim();
    sketchBox.colour = swatches.find(({ checked }) => checked)?.value ?? sketchBox.colour;
    commitSketch();
  }
  function submitWord() {
    saveBox();
    if (sketchBox) onWordEntered(sketchBox);
  }
  const element = renderForm(
    submitWord,
    { class: "stack", onchange: saveBox, hidden: true },
    h(
      "div",
      { class: "row" },
      renderField(
        "Word",
        renderNameCombobox(wordInput, () => client.classTerms, submitWord),
      ),
      renderIconButton("remove", "Remove this box", () => sketchBox && removeBox(sketchBox)),
    ),
    h("div", { class: "swatches", role: "radiogroup", "aria-label": "Colour" }, swatches),
  );

  return {
    element,
    focus: () => wordInput.focus(),

    /** @param {EventTarget | null} target */
    isEmpty: (target) => target === wordInput && !wordInput.value,

    /** @param {SketchBox | undefined} selected */
    showBox(selected) {
      if (selected === sketchBox) return;
      if (sketchBox) wordInput.blur(); // commit pending input to the previously selected box
      sketchBox = selected;
      element.hidden = !sketchBox;
      wordInput.value = sketchBox?.word ?? "";
      for (const swatch of swatches) swatch.checked = swatch.value === sketchBox?.colour;
    },
  };
}
