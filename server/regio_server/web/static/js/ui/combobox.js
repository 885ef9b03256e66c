// A text field with a list of completions: the combobox pattern of WAI-ARIA.

import { h, setAttributes, setChildren } from "./dom.js";

/** @typedef {{ value: string, label: string, hint?: string }} Suggestion */

const MAX_SUGGESTIONS = 7;
let nextId = 0;

/**
 * @param {HTMLInputElement} input
 * @param {(text: string) => Suggestion[]} getSuggestions
 * @param {() => void} [onSelect]
 */
export function renderCombobox(input, getSuggestions, onSelect) {
  const id = `suggestions-${nextId++}`;
  const list = h("ul", { id, class: "suggestions", role: "listbox", "aria-label": "Suggestions" });
  /** @type {Suggestion[]} */
  let visibleSuggestions = [];
  let activeIndex = -1;

  /** @param {Suggestion[]} suggestions */
  function showSuggestions(suggestions, selectedIndex = -1) {
    visibleSuggestions = suggestions.slice(0, MAX_SUGGESTIONS);
    activeIndex = selectedIndex;
    setChildren(list, visibleSuggestions.map(renderOption)).hidden = !visibleSuggestions.length;
    list.children[activeIndex]?.scrollIntoView({ block: "nearest" });
    setAttributes(input, {
      "aria-expanded": String(visibleSuggestions.length > 0),
      "aria-activedescendant": activeIndex >= 0 && `${id}-${activeIndex}`,
    });
  }

  /** @type {(suggestion: Suggestion, index: number) => HTMLElement} */
  const renderOption = ({ value, label, hint }, index) =>
    h(
      "li",
      {
        id: `${id}-${index}`,
        role: "option",
        "aria-selected": String(index === activeIndex),
        onclick: (/** @type {Event} */ event) => {
          event.preventDefault(); // or a surrounding label would click the field
          selectSuggestion(value);
        },
      },
      h("span", {}, label),
      hint && h("small", {}, hint),
    );

  /** @param {string} value */
  function selectSuggestion(value) {
    input.value = value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    if (!value.endsWith(" ")) showSuggestions([]);
    onSelect?.();
  }

  list.onmousedown = (event) => event.preventDefault(); // keep the focus in the input
  input.addEventListener("input", () => showSuggestions(getSuggestions(input.value)));
  input.addEventListener("blur", () => showSuggestions([]));
  input.addEventListener("change", () => showSuggestions([]));
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const options = visibleSuggestions.length
        ? visibleSuggestions
        : getSuggestions(input.value).slice(0, MAX_SUGGESTIONS);
      const nextIndex = event.key === "ArrowDown" ? activeIndex + 1 : Math.max(activeIndex, 0) - 1;
      showSuggestions(options, options.length ? (nextIndex + options.length) % options.length : -1);
    } else if (event.key === "Enter" && activeIndex >= 0)
      selectSuggestion(visibleSuggestions[activeIndex].value);
    else if (event.key === "Escape" && visibleSuggestions.length) showSuggestions([]);
    else return event.key === "Enter" ? showSuggestions([]) : undefined;
    event.preventDefault();
  });
  setAttributes(input, { role: "combobox", "aria-controls": id, "aria-autocomplete": "list" });
  setAttributes(input, { autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  showSuggestions([]);
  return h("span", { class: "combobox" }, input, list);
}

/**
 * The `names` with a word that starts with `text`, ordered by match offset and then length.
 * @param {string[]} names
 * @param {string} text
 */
export function matchNames(names, text) {
  const prefix = text.toLowerCase();
  const findPrefixOffset = (/** @type {string} */ name) =>
    ` ${name.toLowerCase()}`.indexOf(` ${prefix}`);
  const matches = names.filter((name) => findPrefixOffset(name) >= 0);
  return matches.sort((a, b) => findPrefixOffset(a) - findPrefixOffset(b) || a.length - b.length);
}

/**
 * Render a combobox for one name.
 * @param {HTMLInputElement} input
 * @param {() => string[]} getNames
 * @param {() => void} [onSelect]
 */
export function renderNameCombobox(input, getNames, onSelect) {
  const getSuggestions = (/** @type {string} */ text) =>
    matchNames(getNames(), text.trim()).map((name) => ({ value: name, label: name }));
  return renderCombobox(input, getSuggestions, onSelect);
}

/**
 * Render a combobox for a comma-separated list of names.
 * @param {HTMLInputElement} input
 * @param {() => string[]} getNames
 */
export function renderNameListCombobox(input, getNames) {
  return renderCombobox(input, (text) => {
    const lastItem = text.slice(text.lastIndexOf(",") + 1).trimStart();
    const head = text.slice(0, text.length - lastItem.length);
    return matchNames(getNames(), lastItem.trim()).map((name) => ({
      value: head + name,
      label: name,
    }));
  });
}
