// Labelled form controls.

/** @import { Attributes } from "./dom.js" */
import { h } from "./dom.js";

/**
 * @param {string} label
 * @param {HTMLElement} control An input, or an element that contains one.
 */
export function renderField(label, control) {
  // Set the accessible name explicitly, or it would include the label's options and suggestions.
  (control.querySelector("input") ?? control).ariaLabel = label;
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {string} label
 * @param {HTMLInputElement} input
 */
export function renderCheckbox(label, input) {
  input.type = "checkbox";
  return h("label", { class: "tick" }, input, label);
}

/**
 * @param {Record<string, string>} labels Option labels, keyed by value.
 * @param {string} selectedValue
 * @param {Attributes} [attributes]
 */
export function renderSelect(labels, selectedValue, attributes) {
  const options = Object.entries(labels).map(([value, label]) =>
    h("option", { value, selected: value === selectedValue }, label),
  );
  return h("select", attributes, options);
}

/**
 * Render a slider from 0 to 1 that displays its value.
 * @param {string} name
 * @param {string | number} value
 */
export function renderSlider(name, value) {
  const input = h("input", { name, type: "range", min: 0, max: 1, step: 0.01, value });
  const valueLabel = h("span", { "aria-hidden": "true" });
  const updateLabel = () => {
    valueLabel.textContent = input.valueAsNumber.toFixed(2);
  };
  input.addEventListener("input", updateLabel);
  updateLabel();
  return h("span", { class: "slider" }, input, valueLabel);
}

/**
 * @param {(values: Record<string, string>) => void} onSubmit
 * @param {Attributes} attributes
 * @param {(import("./dom.js").Child | import("./dom.js").Child[])[]} children
 */
export function renderForm(onSubmit, attributes, ...children) {
  const element = h("form", attributes, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    onSubmit(readFormValues(element));
  });
  return element;
}

/** @type {(renderForm: HTMLFormElement) => Record<string, string>} */
export const readFormValues = (renderForm) =>
  Object.fromEntries(
    [...new FormData(renderForm)].map(([name, value]) => [name, `${value}`.trim()]),
  );

/** @param {string} text */
export const splitOnCommas = (text) =>
  text
    .split(",")
    .map((part) => part.trim())
    .filter(Boolean);
