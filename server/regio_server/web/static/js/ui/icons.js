import { createSvgElement, h } from "./dom.js";

/** SVG path data in a 24 × 24 view box. */
const ICON_PATHS = {
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  photo:
    "M6 4h12a2.5 2.5 0 0 1 2.5 2.5v11A2.5 2.5 0 0 1 18 20H6a2.5 2.5 0 0 1-2.5-2.5v-11A2.5 2.5 0 0 1 6 4M4 17l5-5 4 4 2.5-2.5L20 18M15 8.5h.5",
  sketch: "M4 4h11v8H4zM9 12v8h11V9h-5",
  chart: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  filter: "M4 7h16M7 12h10M10 17h4",
  good: "M3.5 11h4v9h-4zM7.5 11l4-7.5c1.8 0 2.6 1.2 2.3 3l-.5 3h5a2 2 0 0 1 2 2.4L19 18.4a2 2 0 0 1-2 1.6H7.5",
  bad: "M20.5 13h-4V4h4zM16.5 13l-4 7.5c-1.8 0-2.6-1.2-2.3-3l.5-3h-5a2 2 0 0 1-2-2.4L5 5.6A2 2 0 0 1 7 4h9.5",
  close: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  left: "M14.5 6l-6 6 6 6",
  right: "M9.5 6l6 6-6 6",
  add: "M12 5v14M5 12h14",
  larger: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20M8 10.5h5M10.5 8v5",
  smaller: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20M8 10.5h5",
  box: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  select: "M3.5 12a8.5 8.5 0 1 0 17 0a8.5 8.5 0 1 0-17 0M8.3 12.3l2.6 2.6 4.8-5.4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  folder: "M3.5 5.5h6l2 2.5h9v10.5h-17z",
  edit: "M5 19l1-4L16 5l3 3L9 18zM14 7l3 3",
  merge: "M6 5v3c0 3 6 3 6 7v5M18 5v3c0 3-6 3-6 7",
  remove: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
  warning: "M12 4l9 16H3zM12 10.5v4M12 17.3v.2",
  key: "M3.5 15.5a4 4 0 1 0 8 0a4 4 0 1 0-8 0M10.5 12.5L19 4M16 7l3 3",
};

/** @typedef {keyof typeof ICON_PATHS} IconName */

/** @param {IconName} name */
export function renderIcon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return createSvgElement("svg", attributes, createSvgElement("path", { d: ICON_PATHS[name] }));
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => void} onclick
 * @param {import("./dom.js").Attributes} [extraAttributes]
 */
export function renderIconButton(name, label, onclick, extraAttributes) {
  const attributes = { type: "button", class: "round", "aria-label": label, title: label };
  return h("button", { ...attributes, onclick, ...extraAttributes }, renderIcon(name));
}
