/** @param {number} value */
export const formatNumber = (value) => value.toLocaleString("en");

/**
 * @param {number} amount
 * @param {string} noun
 */
export const formatCount = (amount, noun) =>
  `${formatNumber(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {number} fraction */
export const formatPercent = (fraction) =>
  fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(fraction * 100)}%`;

/**
 * The file's path on disk, or the key of an upload. See Image.path in the .proto files.
 * @param {{ key: string, path?: string }} image
 */
export const decodePath = ({ key, path }) => (path ? path.replaceAll("%25", "%") : key);

/** @param {{ key: string, path?: string }} image */
export const getFileName = (image) => decodePath(image).split("/").at(-1) || image.key;

/** @param {string} month Such as 2024-07. */
export const formatMonth = (month) =>
  new Date(`${month}-15T12:00`).toLocaleDateString(undefined, { month: "long", year: "numeric" });

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 60) return "under a minute";
  const minutes = Math.round(seconds / 60);
  return `about ${minutes < 120 ? formatCount(minutes, "minute") : formatCount(Math.round(minutes / 60), "hour")}`;
}

/** @param {string} iso */
export const formatDateTime = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} text */
export const formatSentence = (text) =>
  `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;

/** Matches a trailing CLI hint in a server error. The page has its own controls for these. */
const CLI_HINT_PATTERN = /; `regio (status|classes|rules)\b[^;]*$/;

/** @param {unknown} error An Error or a message string. */
export const formatError = (error) =>
  formatSentence(
    (error instanceof Error ? error.message : String(error)).replace(CLI_HINT_PATTERN, ""),
  );
