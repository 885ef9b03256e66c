/** @import { Image } from "../api/types.js" */
/** @import { Child } from "../ui/dom.js" */
import { buildViewUrl } from "../state/url-state.js";
import { h } from "../ui/dom.js";
import { decodePath, formatDateTime } from "../ui/format.js";
import { renderIconButton } from "../ui/icons.js";
import { copyToClipboard } from "../ui/toast.js";

/** @param {Image} image */
export function renderPath(image) {
  const [path, fieldName] = [decodePath(image), image.path ? "path" : "key"];
  const button = renderIconButton("copy", `Copy the ${fieldName}`, () =>
    copyToClipboard(path, `Copied the ${fieldName}.`),
  );
  return h("span", { class: "row spread" }, h("span", { class: "path" }, path), button);
}

/** @param {string} keyword */
const renderKeywordLink = (keyword) =>
  h("a", { class: "chip", href: buildViewUrl("search", { keyword }) }, h("span", {}, keyword));

/**
 * Render the file metadata and the user-supplied metadata of `image`.
 * @param {Image} image
 */
export function renderMetadataPanel(image) {
  const { id, key, path, width, height, taken, camera, rating, metadataJson } = image;
  const metadata = Object.entries(JSON.parse(metadataJson || "{}")).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
  /** @type {Child[][]} */
  const standardFields = [
    [path ? "Path" : "Key", key && renderPath(image)],
    ["Title", image.title],
    ["Caption", image.caption],
    [
      "Keywords",
      image.keywords.length > 0 &&
        h("span", { class: "row wrap" }, image.keywords.map(renderKeywordLink)),
    ],
    ["Rating", rating < 0 ? "Rejected" : "★".repeat(rating)],
    ["Size", `${width} × ${height}`],
    [
      "Taken",
      taken &&
        `${formatDateTime(taken)}${image.takenSource === "name" ? ", by the file's name" : ""}`,
    ],
    ["Camera", camera],
    ["Id", id ? String(id) : ""],
  ];
  const rows = [...standardFields.filter(([, value]) => value), ...metadata].flatMap(
    ([name, value]) => [h("dt", {}, name), h("dd", {}, value)],
  );
  return h("dl", { class: "facts" }, rows);
}
