// A grid tile: the preview, its matched regions and the relevance feedback buttons.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { MatchedRegion, Region } from "../api/types.js" */
/** @import { Palette } from "../ui/palette.js" */
/** @import { Feedback, Relevance } from "./feedback.js" */
/** @import { Listing, ListingHit } from "./listing.js" */
/** @import { Selection } from "./selection.js" */
import { fetchPreview, loadJpeg, scheduleRequest } from "../api/previews.js";
import { buildUrl } from "../state/url-state.js";
import { h, isTyping, setAttributes } from "../ui/dom.js";
import { getFileName } from "../ui/format.js";
import { renderIcon, renderIconButton } from "../ui/icons.js";
import { renderLink } from "../ui/link.js";
import { renderShape, renderShapeLayer, renderTag, renderTagLayer } from "../ui/overlay.js";
import { MATCH_THRESHOLD } from "./listing.js";

/**
 * @typedef {object} TileContext
 * @property {CollectionClient} client
 * @property {Listing} listing
 * @property {Feedback} feedback
 * @property {Selection} selection
 * @property {Palette} palette
 */

const MAX_EXAMPLE_REGIONS = 3; // an example query matches about a dozen
/** @type {Record<string, Relevance | undefined>} */
const RELEVANCE_BY_KEY = { g: "good", b: "bad" };

/** @type {WeakMap<ListingHit, Region[]>} Region masks of hits that have been rendered. */
const regionCache = new WeakMap();

/** @param {MatchedRegion} region */
const getRegionName = ({ term, labels }) => term || labels[0] || "";

/**
 * @param {ListingHit} hit
 * @param {TileContext} context
 * @param {AbortSignal} signal
 */
export function renderTile(hit, context, signal) {
  const { client, listing, feedback, selection, palette } = context;
  const { image, score, regions = [] } = hit;
  const matched = listing.isBelowThreshold(hit) ? [] : selectRegionsToDraw(regions);
  for (const region of matched) palette(getRegionName(region)); // assign in rank order
  const names = [...new Set(matched.map(({ term }) => term))].filter(Boolean).join(", ");
  const imageElement = h("img", {
    alt: `${getFileName(image)}${names && `: ${names}`}`,
    draggable: "false",
  });
  const caption = h(
    "span",
    { class: "caption", "aria-hidden": "true" },
    h("span", {}, getFileName(image)),
    score?.toFixed(2),
  );
  const photoLink = renderLink(
    () => buildUrl({ photo: image.id }),
    { "aria-keyshortcuts": "G B" },
    imageElement,
    caption,
    h("span", { class: "remarks" }, renderBadges(hit)),
  );

  async function loadPreview() {
    loadJpeg(imageElement, await fetchPreview(client.name, image, signal));
    if (matched.length) caption.before(...(await loadOverlay(hit, matched, context, signal)));
  }
  loadPreview().catch(() => imageElement.src || photoLink.append(renderIcon("warning")));

  /** @type {(relevance: Relevance, key: string) => HTMLElement} */
  const renderMarkButton = (relevance, key) =>
    renderIconButton(
      relevance,
      `Mark ${relevance}`,
      () => feedback.toggleMark(image.id, relevance),
      {
        class: `round ${relevance}`,
        title: `Mark ${relevance} (${key})`,
        tabindex: -1, // G and B are the shortcuts; Tab moves to the next photo
      },
    );
  const [goodButton, badButton] = [renderMarkButton("good", "G"), renderMarkButton("bad", "B")];
  const marks = h("span", { class: "marks" }, goodButton, badButton);
  const element = h("li", { class: "tile", "data-id": image.id }, photoLink, marks);

  function updateTile() {
    const mark = feedback.getMark(image.id);
    setAttributes(element, { "data-mark": mark });
    goodButton.ariaPressed = String(mark === "good");
    badButton.ariaPressed = String(mark === "bad");
    const checked = selection.isEnabled && String(selection.has(image.id));
    setAttributes(photoLink, { role: selection.isEnabled && "checkbox", "aria-checked": checked });
  }
  photoLink.onclick = (event) => {
    if (!selection.isEnabled) return;
    event.preventDefault();
    selection.togglePhoto(image.id, event.shiftKey);
  };
  element.onkeydown = (event) => {
    const relevance = RELEVANCE_BY_KEY[event.key.toLowerCase()];
    if (relevance && !isTyping(event)) feedback.toggleMark(image.id, relevance);
    if (event.key !== " " || !selection.isEnabled) return;
    event.preventDefault();
    selection.togglePhoto(image.id, event.shiftKey);
  };
  for (const source of [feedback, selection])
    source.addEventListener("change", updateTile, { signal });
  updateTile();
  return element;
}

/**
 * Render badges for the field with a text match and for the number of copies.
 * @param {ListingHit} hit
 */
function renderBadges({ mentionedIn: [field] = [], copies = [] }) {
  return [
    field && h("span", {}, `in its ${field === "keyword" ? "keywords" : field}`),
    copies.length > 0 && h("span", {}, `${copies.length + 1} copies`),
  ];
}

/**
 * Select all regions that matched a term, and the first example regions with distinct labels.
 * @param {MatchedRegion[]} regions
 */
function selectRegionsToDraw(regions) {
  const exampleRegions = regions
    .filter(({ term }) => !term)
    .filter(
      (region, index, candidates) =>
        candidates.findIndex((other) => getRegionName(other) === getRegionName(region)) === index,
    );
  return [...regions.filter(({ term }) => term), ...exampleRegions.slice(0, MAX_EXAMPLE_REGIONS)];
}

/**
 * Build a box for each matched object and an outline for each matched region.
 * @param {ListingHit} hit
 * @param {MatchedRegion[]} matched
 * @param {TileContext} context
 * @param {AbortSignal} signal
 */
async function loadOverlay(hit, matched, { client, palette }, signal) {
  const regionIds = matched.filter(({ isObject }) => !isObject).map(({ regionId }) => regionId);
  if (regionIds.length && !regionCache.has(hit)) {
    const request = { image: { id: hit.image.id }, regionIds, withoutPreview: true };
    const { annotation } = await scheduleRequest(
      () => client.callRpc("Annotate", request, signal),
      signal,
    );
    regionCache.set(hit, annotation.regions);
  }
  const shapes = [];
  /** @type {Map<string, HTMLElement>} One tag per name; colour identifies the other shapes. */
  const tags = new Map();
  for (const match of matched) {
    const region = regionCache.get(hit)?.find(({ id }) => id === match.regionId);
    const figure = match.isObject ? match : region;
    if (!figure) continue; // the file has changed since the search
    const name = getRegionName(match);
    if ((region?.area ?? 0) < 0.999) shapes.push(renderShape(figure, palette(name)));
    const isConfident =
      match.term || match.isObject || (region?.labels[0]?.probability ?? 0) >= MATCH_THRESHOLD;
    if (name && isConfident && !tags.has(name))
      tags.set(name, renderTag(name, palette(name), figure));
  }
  return [renderShapeLayer(shapes), renderTagLayer([...tags.values()])];
}
