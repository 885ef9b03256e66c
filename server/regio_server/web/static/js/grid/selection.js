// Photo selection across searches, for downloading files or copying paths.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Listing } from "./listing.js" */
import { renderDownloadButton } from "../photo/original.js";
import { readSessionState, writeSessionState } from "../state/session-state.js";
import { h } from "../ui/dom.js";
import { decodePath, formatCount, formatNumber } from "../ui/format.js";
import { renderIcon, renderIconButton } from "../ui/icons.js";
import { copyToClipboard, showErrorToast, showToast } from "../ui/toast.js";

const MAX_SELECTED = 10000;
const NO_ORIGINALS_MESSAGE =
  "The server was not given these files to serve, or your token may not have them.";

/** Dispatches "change" when the selection changes. */
export class Selection extends EventTarget {
  isEnabled = readSessionState("selection") !== null;
  #photos = new Map(readSessionState("selection")?.map((photo) => [photo.id, photo]));
  #lastToggledId = 0;

  /** @param {Listing} listing */
  constructor(listing) {
    super();
    this.listing = listing;
  }

  get photos() {
    return [...this.#photos.values()];
  }

  /** @param {number} id */
  has(id) {
    return this.#photos.has(id);
  }

  /** @param {boolean} isEnabled */
  setEnabled(isEnabled) {
    this.isEnabled = isEnabled;
    this.#photos.clear();
    this.#saveAndNotify();
  }

  /**
   * @param {number} id
   * @param {boolean} asRange Also apply to all photos from the last toggled one to `id`.
   */
  togglePhoto(id, asRange) {
    const [index, lastIndex] = [
      this.listing.indexOf(id),
      this.listing.indexOf(this.#lastToggledId),
    ];
    const anchorIndex = asRange && lastIndex >= 0 ? lastIndex : index;
    this.#lastToggledId = id;
    this.#setSelected(
      this.listing.hits.slice(Math.min(index, anchorIndex), Math.max(index, anchorIndex) + 1),
      !this.has(id),
    );
  }

  /**
   * Select every photo of the listing except the fallback hits, up to MAX_SELECTED.
   * @param {AbortSignal} signal
   */
  async selectAll(signal) {
    const { listing } = this;
    while (listing.page && listing.hasNewer && listing.hits.length < MAX_SELECTED)
      await listing.loadNewerMonths(signal);
    while (
      !listing.isExhausted &&
      listing.hits.length < MAX_SELECTED &&
      !listing.isFallbackHit(listing.hits.at(-1))
    ) {
      await listing.loadUntil(listing.hits.length + 1, signal);
    }
    if (this.isEnabled)
      this.#setSelected(
        listing.hits.filter((hit) => !listing.isFallbackHit(hit)),
        true,
      );
  }

  /**
   * @param {Listing["hits"]} hits
   * @param {boolean} isSelected
   */
  #setSelected(hits, isSelected) {
    for (const { id, key, path } of hits.map(({ image }) => image)) {
      if (!isSelected) this.#photos.delete(id);
      else if (this.#photos.size < MAX_SELECTED) this.#photos.set(id, { id, key, path });
    }
    if (this.#photos.size === MAX_SELECTED)
      showToast(`A selection holds up to ${formatNumber(MAX_SELECTED)} photos.`);
    this.#saveAndNotify();
  }

  #saveAndNotify() {
    writeSessionState("selection", this.isEnabled ? this.photos : null);
    this.dispatchEvent(new Event("change"));
  }
}

/** @param {Selection} selection */
export function renderSelectButton(selection) {
  const onclick = () => selection.setEnabled(!selection.isEnabled);
  const button = h(
    "button",
    { onclick },
    renderIcon("select"),
    h("span", { class: "wordy" }, "Select"),
  );
  const updateButton = () => {
    button.ariaPressed = String(selection.isEnabled);
  };
  selection.addEventListener("change", updateButton);
  updateButton();
  return button;
}

/**
 * @param {Selection} selection
 * @param {CollectionClient} client
 * @param {HTMLElement} results Has the class "selecting" while the bar is visible.
 * @param {AbortSignal} signal
 */
export function renderSelectionBar(selection, client, results, signal) {
  const countLabel = h("span", { role: "status" });
  const selectAll = () =>
    selection.selectAll(signal).catch((error) => signal.aborted || showErrorToast(error));
  const copyPaths = () => {
    const paths = selection.photos.map(decodePath);
    copyToClipboard(paths.join("\n"), `Copied ${formatCount(paths.length, "path")}.`);
  };
  const actions = [renderActionButton("copy", "Copy paths", copyPaths)];
  actions.push(
    client.hasOriginals
      ? renderDownloadButton(client, () => selection.photos)
      : renderActionButton("download", "Download", () => showToast(NO_ORIGINALS_MESSAGE)),
  );
  const bar = h(
    "div",
    { class: "floating selection", role: "group", "aria-label": "Selection" },
    countLabel,
    h("button", { class: "quiet", "aria-label": "Select all", onclick: selectAll }, "All"),
    actions,
    renderIconButton("close", "Stop selecting", () => selection.setEnabled(false)),
  );
  function updateBar() {
    const { length } = selection.photos;
    bar.hidden = !selection.isEnabled;
    results.classList.toggle("selecting", selection.isEnabled);
    countLabel.textContent = `${formatNumber(length)} selected`;
    for (const button of actions) button.disabled = !length;
  }
  selection.addEventListener("change", updateBar);
  updateBar();
  return bar;
}

/** @type {(iconName: import("../ui/icons.js").IconName, label: string, onclick: () => void) => HTMLButtonElement} */
const renderActionButton = (iconName, label, onclick) =>
  h("button", { onclick }, renderIcon(iconName), h("span", { class: "wordy" }, label));
