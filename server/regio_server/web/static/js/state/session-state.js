// Per-tab state in sessionStorage that survives reload and Back but is not part of links: scroll
// positions, the selection and display settings.

/** @import { Image } from "../api/types.js" */
import { getViewUrl, parseUrl } from "./url-state.js";

/**
 * @typedef {object} ScrollPosition The scroll position of a view.
 * @property {number} top Pixels from the top of the window to the anchor.
 * @property {number} [id] In a grid, the id of the anchor photo.
 * @property {number} [index] The index of the anchor among the grid's entries.
 * @property {string} [start] The grid's first month, which `index` is relative to.
 */

/**
 * @typedef {object} SessionState
 * @property {Record<string, string>} addresses The last URL of each view.
 * @property {[string, ScrollPosition][]} places Keyed by URL, most recent last.
 * @property {Pick<Image, "id" | "key" | "path">[] | null} selection Null when not selecting.
 * @property {number | null} level Pyramid level; null means each photo's partition level.
 * @property {{ objects: boolean, regions: boolean, graph: boolean }} layers Viewer layers.
 * @property {boolean} outlines Whether tiles outline the matched regions.
 */

/** @type {SessionState} */
const DEFAULT_STATE = {
  addresses: {},
  places: [],
  selection: null,
  level: null,
  layers: { objects: true, regions: true, graph: false },
  outlines: true,
};
const MAX_SCROLL_POSITIONS = 50;

/** @param {string} name */
const buildStorageKey = (name) => `regio.${name}.${parseUrl().params.get("in") ?? ""}`;

/** @type {<Name extends keyof SessionState>(name: Name) => SessionState[Name]} */
export const readSessionState = (name) =>
  JSON.parse(sessionStorage.getItem(buildStorageKey(name)) ?? "null") ?? DEFAULT_STATE[name];

/** @type {<Name extends keyof SessionState>(name: Name, value: SessionState[Name]) => void} */
export const writeSessionState = (name, value) =>
  sessionStorage.setItem(buildStorageKey(name), JSON.stringify(value));

/**
 * Return the current view's saved scroll position, and a function that saves a new one.
 * @param {boolean} isRestoring If false, the saved position is reset to the top.
 */
export function openScrollState(isRestoring) {
  const url = getViewUrl();
  /** @param {ScrollPosition} position */
  function savePosition(position) {
    if (getViewUrl() !== url) return; // the scroll event belongs to the next view
    const otherPositions = readSessionState("places").filter(([otherUrl]) => otherUrl !== url);
    writeSessionState("places", [...otherPositions.slice(-MAX_SCROLL_POSITIONS), [url, position]]);
  }
  if (!isRestoring) savePosition({ top: 0 });
  return { savedPosition: new Map(readSessionState("places")).get(url), savePosition };
}
