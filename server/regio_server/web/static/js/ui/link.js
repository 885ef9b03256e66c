/** @import { Attributes, Child } from "./dom.js" */
import { h } from "./dom.js";

/**
 * Render a link whose href depends on the current URL. `buildHref` runs again before each use, so
 * the link includes relevance marks made after it was rendered.
 * @param {() => string} buildHref
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function renderLink(buildHref, attributes, ...children) {
  const element = h("a", { ...attributes, href: buildHref() }, ...children);
  for (const type of ["pointerdown", "focus", "click"]) {
    element.addEventListener(type, () => element.setAttribute("href", buildHref()));
  }
  return element;
}
