/** Display values of the colour names that the server accepts. */
export const NAMED_COLOURS = new Map([
  ["black", "#1c1c1f"],
  ["grey", "#8b8d98"],
  ["white", "#ffffff"],
  ["red", "#e0282e"],
  ["orange", "#f9820e"],
  ["yellow", "#f7d716"],
  ["green", "#35a346"],
  ["blue", "#2f7ae5"],
  ["purple", "#8445bc"],
  ["pink", "#f8a1c8"],
  ["brown", "#84532b"],
]);

/** @param {string} colour A name or #rrggbb. */
export const resolveCssColour = (colour) =>
  NAMED_COLOURS.get(colour) ?? (/^#[0-9a-f]{6}$/i.test(colour) ? colour : "transparent");

/**
 * The term that identifies a sketch box in the server's hits.
 * @param {import("../api/types.js").SketchBox} sketchBox
 */
export const formatSketchTerm = ({ word, colour }) =>
  `${colour} ${word}`.trim().replace(/\s+/g, " ").toLowerCase();
