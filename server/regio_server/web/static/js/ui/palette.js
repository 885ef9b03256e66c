/** Light colours that contrast with dark text and with photos. */
const COLOURS = {
  yellow: "#ffd23f",
  cyan: "#4fdcf7",
  pink: "#ff8fb8",
  green: "#8ee86b",
  purple: "#c3a6ff",
  orange: "#ffa45c",
  mint: "#5df0c4",
  blue: "#8fb6ff",
  magenta: "#f59cf5",
  lime: "#d9ef6a",
  red: "#ff9488",
  brown: "#e6cfa8",
};
const COLOURS_BY_NAME = new Map(
  Object.entries({ ...COLOURS, black: "#a5a8b5", grey: "#c4c7d0", white: "#ffffff" }),
);
const UNLABELLED_COLOUR = "#d9dce3";
const GOLDEN_ANGLE = 137.5; // hue step in degrees that avoids repeats

/** @typedef {(name: string) => string} Palette */

/**
 * Create a function that assigns each name a stable, distinct colour. A name that starts with a
 * colour word, such as “blue sky”, gets that colour if it is unused.
 * @returns {Palette}
 */
export function createPalette() {
  const assignedColours = new Map([["", UNLABELLED_COLOUR]]);
  return (text) => {
    const name = text.toLowerCase();
    const usedColours = [...assignedColours.values()];
    const colour =
      assignedColours.get(name) ??
      [COLOURS_BY_NAME.get(name.split(" ")[0]), ...Object.values(COLOURS)].find(
        (candidate) => candidate && !usedColours.includes(candidate),
      ) ??
      `oklch(0.8 0.12 ${assignedColours.size * GOLDEN_ANGLE})`;
    assignedColours.set(name, colour);
    return colour;
  };
}
