// Renders a listing, with infinite scroll, reloading after edits, and scroll restoration.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Navigation } from "../shell/router.js" */
/** @import { Palette } from "../ui/palette.js" */
/** @import { Listing, Page } from "./listing.js" */
import { buildRevisedSearchUrl, FILTER_PARAMS, isQuery } from "../search/query.js";
import { openScrollState, readSessionState, writeSessionState } from "../state/session-state.js";
import { navigateTo } from "../state/url-state.js";
import { h, setChildren } from "../ui/dom.js";
import { renderCheckbox } from "../ui/fields.js";
import { formatCount, formatError, formatNumber } from "../ui/format.js";
import { renderEmptyState, renderErrorState, renderLoadingState } from "../ui/placeholders.js";
import { buildGridEntries } from "./entries.js";
import { Feedback, renderRefineBar } from "./feedback.js";
import { Grid } from "./grid.js";
import { HEADING_HEIGHT_PX } from "./layout.js";
import { FIRST_PAGE_SIZE, MATCH_THRESHOLD, openListing } from "./listing.js";
import { renderSelectButton, renderSelectionBar, Selection } from "./selection.js";

/** @typedef {ReturnType<typeof createResults>} Results */

const MAX_HITS = 10000; // the server's limit
const SKELETON_ASPECTS = [1.5, 0.75, 1.33, 1.5, 1, 1.33, 1.5, 0.75, 1.5, 1.33, 1.33, 1.5]; // aspect ratios

/**
 * @param {CollectionClient} client
 * @param {Navigation} visit
 * @param {Palette} palette
 * @param {(page: Page) => void} [onLoad] Called before the hits are rendered.
 */
export function createResults(client, { params, isRestoring, signal }, palette, onLoad) {
  const scrollState = openScrollState(isRestoring);
  const listing = openListing(client, params, isRestoring, scrollState.savedPosition?.start);
  const [feedback, selection] = [new Feedback(signal), new Selection(listing)];
  const context = { client, listing, feedback, selection, palette };
  const grid = new Grid(handleViewportChange, signal);
  const [notes, footer] = [h("div"), h("div", { class: "foot" })];
  const countLabel = h("span", { class: "tally", role: "status" });
  const newPhotosButton = h(
    "button",
    { class: "primary news", hidden: true },
    "Show the new photos",
  );
  let [isRendered, isBusy] = [false, false];
  let renderedStartMonth = listing.start;
  /** The month to scroll to, unless a later scroll position is being restored. */
  const jumpMonth = listing.start && !scrollState.savedPosition?.start && params.get("at");

  /** @param {() => Promise<void>} operation */
  async function runLoad(operation) {
    isBusy = true;
    setChildren(
      footer,
      listing.hits.length ? renderLoadingState("Loading…") : !listing.page && renderSkeleton(),
    );
    try {
      await operation();
    } catch (error) {
      const title = isQuery(params) ? "The search failed" : "Could not list the photos";
      if (!signal.aborted)
        setChildren(
          footer,
          renderErrorState(title, error, () => runLoad(operation), signal),
        );
      return;
    }
    if (signal.aborted) return;
    isBusy = false;
    if (!isRendered) renderHits();
    setChildren(footer, renderFooter(listing, loadMore));
    reloadIfStale();
    handleViewportChange();
  }
  const loadMore = () => runLoad(() => listing.loadUntil(listing.hits.length + 1, signal));

  async function loadInitialPages() {
    await listing.loadUntil((scrollState.savedPosition?.index ?? 0) + FIRST_PAGE_SIZE / 2, signal);
    if (jumpMonth) await listing.loadNewerMonths(signal);
  }

  function getInitialPosition() {
    if (!jumpMonth) return scrollState.savedPosition;
    const first = listing.findFirstFromMonth(jumpMonth) ?? listing.hits.at(-1);
    if (first === listing.hits[0]) return;
    const headerHeight = Number.parseFloat(getComputedStyle(element).getPropertyValue("--header"));
    return { id: first?.image.id, top: headerHeight + HEADING_HEIGHT_PX + 12 };
  }

  function renderHits() {
    if (!listing.page) return;
    listing.page.terms?.forEach(palette); // assign colours in query order
    onLoad?.(listing.page);
    countLabel.textContent = formatMatchCount(listing.page);
    const noteElements = (listing.page.notes ?? []).map((note) =>
      h("p", { class: "note" }, formatError(note)),
    );
    setChildren(notes, noteElements);
    const position = listing.start === renderedStartMonth ? grid.scrollPosition : grid.anchor;
    grid.setEntries(buildGridEntries(context), isRendered ? position : getInitialPosition());
    [isRendered, renderedStartMonth] = [true, listing.start];
  }

  function handleViewportChange() {
    if (!isRendered) return;
    scrollState.savePosition({ ...grid.scrollPosition, start: renderedStartMonth });
    const canLoadMore = !listing.isExhausted && !listing.isFallbackHit(listing.hits.at(-1));
    if (!isBusy && canLoadMore && grid.isNearEnd) loadMore();
    if (!isBusy && listing.hasNewer && grid.isNearStart)
      runLoad(() => listing.loadNewerMonths(signal));
  }

  /** Reload after label changes. New photos would shift a full grid, so show a button for them. */
  function reloadIfStale() {
    if (isBusy || !listing.page) return;
    const { loadedAt, hits } = listing;
    const addedCount = (client.status?.images ?? 0) - loadedAt.images;
    const isSparse = hits.length < (isQuery(params) ? 1 : FIRST_PAGE_SIZE);
    const isStale = loadedAt.labelVersion !== client.labelVersion && isQuery(params);
    newPhotosButton.hidden = isQuery(params) || addedCount <= 0;
    if (isStale || addedCount < 0 || (addedCount && isSparse))
      runLoad(() => listing.reloadPages(signal));
  }
  newPhotosButton.onclick = () => {
    if (listing.start) return navigateTo(buildRevisedSearchUrl({}));
    scrollTo(0, 0);
    runLoad(() => listing.reloadPages(signal, 1));
  };

  const element = h("div", { class: "results" });
  const bars = [
    renderRefineBar(feedback, params, element, signal),
    renderSelectionBar(selection, client, element, signal),
  ];
  setChildren(element, notes, newPhotosButton, grid.element, footer, ...bars);
  listing.addEventListener("change", () => isRendered && renderHits(), { signal });
  client.addEventListener("refresh", reloadIfStale, { signal });
  runLoad(loadInitialPages);
  const tools = [isQuery(params) && renderOutlineToggle(element), renderSelectButton(selection)];
  return { element, countLabel, tools, listing, grid, palette };
}

/** @param {Page} page */
function formatMatchCount({ matches, matchesExact, hits }) {
  if (matches === undefined) return "";
  const hasTextMatch = hits.some(
    ({ score = 1, mentionedIn }) => score < MATCH_THRESHOLD && mentionedIn?.length,
  );
  if (!matches && hasTextMatch) return "Found by what is written about them";
  if (!matches) return matchesExact ? "No photo matches" : "No match was found";
  const countText = `${formatNumber(matches)} ${matches === 1 ? "photo matches" : "photos match"}`;
  return `${matchesExact ? "" : "At least "}${countText}${hasTextMatch ? ", and others mention it" : ""}`;
}

/** @param {HTMLElement} results */
function renderOutlineToggle(results) {
  const input = h("input", { checked: readSessionState("outlines") });
  const applyToggle = () => {
    writeSessionState("outlines", input.checked);
    results.classList.toggle("plain", !input.checked);
  };
  input.onchange = applyToggle;
  applyToggle();
  return renderCheckbox("Outlines", input);
}

function renderSkeleton() {
  const tiles = SKELETON_ASPECTS.map((aspect) => h("span", { style: { "--aspect": aspect } }));
  return h("div", { class: "ghosts", role: "status", "aria-label": "Searching" }, tiles);
}

/**
 * Render the footer below the last photo.
 * @param {Listing} listing
 * @param {() => void} onLoadMore
 */
function renderFooter(listing, onLoadMore) {
  const { hits, isExhausted: ended, client, params } = listing;
  if (listing.isFallbackHit(hits.at(-1)))
    return !ended && h("button", { onclick: onLoadMore }, "Show more");
  const fileCount = hits.reduce((sum, { copies = [] }) => sum + 1 + copies.length, 0);
  const isTruncated = isQuery(params) && hits.length >= MAX_HITS;
  const total = `${isTruncated ? "A search ends at " : ""}${formatCount(fileCount, "photo")}${fileCount > hits.length ? ", counting copies" : ""}`;
  if (hits.length) return ended && !listing.hasNewer && h("p", { role: "status" }, total);
  const isFiltered = FILTER_PARAMS.some((name) => params.has(name));
  if (client.status?.images && (isFiltered || isQuery(params))) {
    const helpText = isFiltered ? "Take a filter away, or ask for less." : "Try other words.";
    return renderEmptyState("search", "No photos match", h("p", {}, helpText));
  }
  const command = h("code", {}, "regio index FOLDER");
  const helpText = h(
    "p",
    {},
    "Photos appear here as they are indexed. Add some with ",
    command,
    ".",
  );
  return renderEmptyState("photo", "No photos yet", helpText);
}
