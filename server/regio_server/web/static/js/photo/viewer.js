// The photo viewer: a modal dialog over the grid.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Results } from "../grid/results.js" */
import { retryAfterOutage } from "../api/errors.js";
import { fetchPreview } from "../api/previews.js";
import { buildNewSearchUrl, parseInteger } from "../search/query.js";
import { annotateUpload, getUploadName } from "../search/uploads.js";
import { buildUrl, navigateTo, parseUrl, unsetParams } from "../state/url-state.js";
import { h, isTyping, setChildren } from "../ui/dom.js";
import { getFileName } from "../ui/format.js";
import { renderIcon, renderIconButton } from "../ui/icons.js";
import { createPalette } from "../ui/palette.js";
import { loadContent } from "../ui/placeholders.js";
import { renderInspector } from "./inspector.js";
import { loadOriginalOnZoom, renderDownloadButton } from "./original.js";
import { Viewport } from "./viewport.js";

const MAX_LOCATE_HITS = 1000; // hits loaded to locate a linked photo

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} appSignal
 */
export function createPhotoViewer(client, appSignal) {
  const title = h("h2", { id: "photo-title" });
  const similarLink = h(
    "a",
    { class: "button primary" },
    renderIcon("search"),
    h("span", { class: "wordy" }, "Find similar"),
    h("span", { class: "terse", "aria-hidden": "true" }, "Similar"),
  );
  const previousButton = renderIconButton("left", "Previous photo", () => showAdjacentPhoto(-1));
  const nextButton = renderIconButton("right", "Next photo", () => showAdjacentPhoto(1));
  const downloadSlot = h("span");
  const body = h("div", { class: "body" });
  const dialog = h(
    "dialog",
    { class: "viewer", "aria-labelledby": title.id },
    h(
      "div",
      { class: "bar" },
      renderIconButton("close", "Close", closeViewer),
      title,
      previousButton,
      nextButton,
      downloadSlot,
      similarLink,
    ),
    body,
  );
  let photoController = new AbortController();
  /** @type {{ photo: string, viewport: Viewport, results?: Results, index: number } | undefined} */
  let current;

  /** @param {-1 | 1} direction */
  function getAdjacentPhotoId(direction) {
    if (!current?.results || current.index < 0) return;
    const { listing } = current.results;
    // A correction can remove the photo from the results. The next photo then has its index.
    const isRemoved = listing.indexOf(Number(current.photo)) < 0;
    return listing.hits[current.index + (isRemoved && direction > 0 ? 0 : direction)]?.image.id;
  }
  /** @param {-1 | 1} direction */
  function showAdjacentPhoto(direction) {
    const photo = getAdjacentPhotoId(direction);
    if (photo) navigateTo(buildUrl({ photo, part: null }), { replace: true });
  }
  function closeViewer() {
    if (history.state?.overGrid) history.back();
    else navigateTo(buildUrl(unsetParams("photo", "part")), { replace: true });
  }

  /**
   * Find the current photo's index in the results, and preload the adjacent pages.
   * @param {AbortSignal} signal
   */
  function locateInResults(signal) {
    const listing = current?.results?.listing;
    if (current && listing) {
      const index = listing.indexOf(Number(current.photo));
      const { length } = listing.hits;
      if (index >= 0) current.index = index;
      const isLocating = current.index < 0 && current.photo !== "file" && length < MAX_LOCATE_HITS;
      if (length && (isLocating || current.index + 2 >= length)) {
        // The grid reports errors.
        retryAfterOutage(() => listing.loadUntil(length + 1, signal), signal).catch(() => {});
      }
      if (index >= 0 && index < 2 && listing.hasNewer) {
        retryAfterOutage(() => listing.loadNewerMonths(signal), signal).catch(() => {});
      }
    }
    previousButton.ariaDisabled = String(!getAdjacentPhotoId(-1));
    nextButton.ariaDisabled = String(!getAdjacentPhotoId(1));
  }

  dialog.onclose = () => {
    if (!dialog.open && parseUrl().params.has("photo")) closeViewer(); // closed by Escape
  };
  /** @param {KeyboardEvent} event */
  function handleKeydown(event) {
    if (!dialog.open || isTyping(event) || document.querySelector(".edit")) return;
    if (event.key === "ArrowLeft") showAdjacentPhoto(-1);
    if (event.key === "ArrowRight") showAdjacentPhoto(1);
    if (event.key === "+" || event.key === "=") current?.viewport.zoom.scaleBy(2);
    if (event.key === "-") current?.viewport.zoom.scaleBy(0.5);
  }
  addEventListener("keydown", handleKeydown, { signal: appSignal });
  appSignal.addEventListener("abort", () => document.documentElement.classList.remove("viewing"));
  document.body.append(dialog);

  /**
   * @param {string | null} photo An id, "file" for the query's own photo, or null for none.
   * @param {Results} [results] The results behind the dialog.
   */
  function showPhoto(photo, results) {
    photoController.abort();
    photoController = new AbortController();
    document.documentElement.classList.toggle("viewing", photo !== null);
    if (photo === null) {
      dialog.close();
      const tileLink =
        current?.results === results && results?.grid.scrollToPhoto(Number(current?.photo));
      if (tileLink) tileLink.focus({ preventScroll: true });
      current = undefined;
      setChildren(body);
      return;
    }
    const signal = AbortSignal.any([appSignal, photoController.signal]);
    current = { photo, results, index: -1, viewport: new Viewport(showAdjacentPhoto) };
    results?.listing.addEventListener("change", () => locateInResults(signal), { signal });
    locateInResults(signal);
    loadPhoto(current, signal);
    if (!dialog.open) dialog.showModal();
  }

  /** @type {(state: NonNullable<typeof current>, signal: AbortSignal) => void} */
  function loadPhoto({ photo, viewport, results, index }, signal) {
    const file = photo === "file" ? (parseUrl().params.get("file") ?? "") : null;
    const source = file === null ? { like: photo } : { file };
    const loadAnnotation = async () =>
      file === null
        ? client.callRpc(
            "Annotate",
            { image: { id: parseInteger(photo) }, allLevels: true },
            signal,
          )
        : annotateUpload(client, file, signal);
    const listedImage = results?.listing.hits[index]?.image;
    title.textContent =
      file === null
        ? listedImage
          ? getFileName(listedImage)
          : `Photo ${photo}`
        : getUploadName(file);
    setChildren(downloadSlot);
    similarLink.href = buildNewSearchUrl(source);
    if (listedImage) {
      // Show the tile's cached preview while the annotation loads.
      fetchPreview(client.name, listedImage, signal).then(
        (jpeg) => viewport.showPreview(listedImage, jpeg),
        () => {},
      );
    }
    async function buildInspector() {
      const response = await loadAnnotation();
      const { image } = response.annotation;
      if (file === null) title.textContent = getFileName(image);
      viewport.showPreview(image, response.preview);
      if (client.hasOriginals && image.path) {
        setChildren(
          downloadSlot,
          renderDownloadButton(client, () => [image]),
        );
        loadOriginalOnZoom(client, image, viewport, signal);
      }
      const palette = results?.palette ?? createPalette();
      return renderInspector(
        { client, source, viewport, palette, listing: results?.listing, loadAnnotation, signal },
        response,
      );
    }
    const panel = h("div", { class: "panel" });
    setChildren(body, viewport.element, panel).scrollTop = 0;
    loadContent(panel, "the photo", buildInspector, signal);
  }
  return { showPhoto, isOpen: () => dialog.open };
}
