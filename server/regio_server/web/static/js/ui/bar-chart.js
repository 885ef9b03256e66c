import { h } from "./dom.js";

/** @typedef {{ label: string, value: number, text: string, colour?: string, href?: string }} Bar */

/**
 * Render `bars` as a chart that screen readers read as a list.
 * @param {string} name
 * @param {Bar[]} bars
 * @param {number} [maxValue] The value of a full-length bar. Defaults to the largest value.
 */
export function renderBarChart(name, bars, maxValue = Math.max(...bars.map(({ value }) => value))) {
  const rows = bars.map(({ label, value, text, colour, href }) => {
    const style = { width: `${(100 * value) / maxValue}%`, "--colour": colour ?? "var(--accent)" };
    return h(
      "li",
      {},
      h(href ? "a" : "span", { class: "name", href, title: label }, label),
      h("span", { class: "track" }, h("span", { style })),
      h("span", { class: "value" }, text),
    );
  });
  return h("ul", { class: "bars", "aria-label": name }, rows);
}
