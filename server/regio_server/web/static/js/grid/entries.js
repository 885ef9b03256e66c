// Converts a listing to grid entries: photo tiles and section headings.

/** @import { Entry } from "./grid.js" */
/** @import { Listing, ListingHit } from "./listing.js" */
/** @import { TileContext } from "./tile.js" */
import { isQuery } from "../search/query.js";
import { clamp } from "../ui/boxes.js";
import { h } from "../ui/dom.js";
import { formatMonth } from "../ui/format.js";
import { renderTile } from "./tile.js";

/** @param {TileContext} context */
export function buildGridEntries(context) {
  const { listing } = context;
  /** @type {Entry[]} */
  const entries = [];
  let section = "";
  for (const hit of listing.hits) {
    const hitSection = getSection(hit, listing);
    if (hitSection !== section)
      entries.push({
        key: `${entries.length} ${hitSection}`,
        render: () => renderHeading(hitSection),
      });
    section = hitSection;
    entries.push({
      id: hit.image.id,
      key: hit,
      aspect: clamp(hit.image.width / hit.image.height, 0.4, 3.5),
      small: listing.isFallbackHit(hit),
      render: (signal) => renderTile(hit, context, signal),
    });
  }
  return entries;
}

/**
 * The section of `hit`: a month such as 2024-07, a title, or "" for no heading.
 * @param {ListingHit} hit
 * @param {Listing} listing
 */
function getSection(hit, listing) {
  if (isQuery(listing.params)) {
    if (!listing.isFallbackHit(hit)) return "";
    return listing.isFallbackHit(listing.hits[0]) ? "Nearest photos" : "Nearest others";
  }
  const hasDates = listing.hasNewer || listing.hits[0].image.taken;
  return hit.image.taken.slice(0, 7) || (hasDates ? "No date" : "");
}

/** @param {string} section */
const renderHeading = (section) =>
  h("li", { class: "heading" }, h("h3", {}, /^\d/.test(section) ? formatMonth(section) : section));
