// The query as parsed by the server, with each term in the colour of its outlines.

/** @import { Page } from "../grid/listing.js" */
/** @import { Palette } from "../ui/palette.js" */
import { h } from "../ui/dom.js";

/**
 * @param {Page} page
 * @param {string} query
 * @param {Palette} palette
 */
export function renderParsedQuery({ readingParts = [], terms = [] }, query, palette) {
  /** @type {(text: string, term: string) => HTMLElement} */
  const renderTerm = (text, term) =>
    h("b", { class: "term", style: { "--colour": palette(term) } }, text);
  const name = terms[0] ?? query;
  if (!readingParts.length)
    return [h("span", { class: "muted" }, "Words "), renderTerm(name, name)];
  const parts = readingParts.map(({ text, term }) => (term ? renderTerm(text, term) : text));
  return [h("span", { class: "muted" }, "Read as "), ...parts];
}
