// DOM builders. No HTML is parsed, so strings from the server are always text nodes.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, unknown>} Attributes */

/**
 * Create an HTML element. `on…` attributes are event listeners, and `style` maps CSS properties.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return setChildren(setAttributes(document.createElement(tag), attributes), ...children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 */
export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return setChildren(setAttributes(element, attributes), ...children);
}

/**
 * @template {HTMLElement | SVGElement} ElementType
 * @param {ElementType} element
 * @param {Attributes} attributes
 */
export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (name === "style") {
      for (const [property, propertyValue] of Object.entries(value ?? {})) {
        element.style.setProperty(property, propertyValue);
      }
    } else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * Replace an element's children.
 * @template {Element} ElementType
 * @param {ElementType} element
 * @param {(Child | Child[])[]} children
 */
export function setChildren(element, ...children) {
  const nodes = /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));
  element.replaceChildren(...nodes);
  return element;
}

/**
 * Whether a key event is text input or a browser shortcut, which page shortcuts must ignore.
 * @param {KeyboardEvent} event
 */
export function isTyping({ target, ctrlKey, metaKey, altKey }) {
  const isInField = target instanceof Element && target.matches("input, select, textarea");
  return isInField || ctrlKey || metaKey || altKey;
}
