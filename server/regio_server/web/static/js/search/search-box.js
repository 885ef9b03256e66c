// The search box, for text and spatial queries.

/** @import { CollectionClient } from "../api/collection-client.js" */
import { buildViewUrl, navigateOrReload, parseUrl, unsetParams } from "../state/url-state.js";
import { renderCombobox } from "../ui/combobox.js";
import { h, isTyping } from "../ui/dom.js";
import { renderForm } from "../ui/fields.js";
import { renderIcon } from "../ui/icons.js";
import { suggestCompletions } from "./completions.js";
import { renderFileInput } from "./file-input.js";
import { buildRevisedSearchUrl } from "./query.js";

/**
 * The URL changes that apply the search box's text. A new query clears the relevance marks and the
 * minimum score.
 */
export function readQueryChanges() {
  const q = document.querySelector("form[role=search]")?.querySelector("input")?.value.trim() ?? "";
  if (q === (parseUrl().params.get("q") ?? "")) return {};
  return { q, ...unsetParams("good", "bad", "mark", "as", "min") };
}

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderSearchBox(client, signal) {
  const input = h("input", {
    "aria-label": "Search",
    "aria-keyshortcuts": "/",
    placeholder: "Search for things, or for what is where",
    enterkeyhint: "search",
    maxlength: 1000,
  });

  function submitQuery() {
    const q = input.value.trim();
    if (matchMedia("(pointer: coarse)").matches) input.blur(); // the keyboard hides the results
    navigateOrReload(
      parseUrl().view === "search"
        ? buildRevisedSearchUrl(readQueryChanges())
        : buildViewUrl("search", { q }),
    );
  }
  /** @type {string | undefined} */
  let syncedQuery;
  const syncWithUrl = () => {
    const q = parseUrl().params.get("q") ?? "";
    if (q !== syncedQuery) input.value = syncedQuery = q; // preserve unsubmitted text
    input.dispatchEvent(new Event("change")); // closes the suggestion list
  };
  /** @param {KeyboardEvent} event */
  function handleFocusShortcut(event) {
    if (event.key !== "/" || isTyping(event)) return;
    event.preventDefault();
    input.focus();
    input.select();
  }
  addEventListener("hashchange", syncWithUrl, { signal });
  addEventListener("keydown", handleFocusShortcut, { signal });
  syncWithUrl();

  const combobox = renderCombobox(
    input,
    (text) => suggestCompletions(client.classTerms, text),
    () => input.value.endsWith(" ") || submitQuery(),
  );
  const attributes = { class: "search-box", role: "search" };
  return renderForm(
    submitQuery,
    attributes,
    renderIcon("search"),
    combobox,
    renderFileInput(signal),
  );
}
