// The search view: all photos of the collection, or search results.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { View } from "../shell/router.js" */
import { createResults } from "../grid/results.js";
import { buildUrl, unsetParams } from "../state/url-state.js";
import { h, setChildren } from "../ui/dom.js";
import { formatCount } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { renderLink } from "../ui/link.js";
import { createPalette } from "../ui/palette.js";
import { renderFolderList, renderMonthPicker } from "./browse.js";
import { renderExampleCard } from "./example.js";
import { renderFilterChips, renderFilterPanel } from "./filters.js";
import { renderParsedQuery } from "./parsed-query.js";
import { buildRevisedSearchUrl, hasExample, isQuery } from "./query.js";
import { renderSuggestedQueries } from "./suggested-queries.js";

/**
 * @param {CollectionClient} client
 * @returns {View}
 */
export function createSearchView(client) {
  const element = h("div");

  /** @type {View["show"]} */
  function show(navigation) {
    const { params, signal } = navigation;
    const [palette, chips, isRanked] = [
      createPalette(),
      renderFilterChips(params),
      isQuery(params),
    ];
    const isHome = !isRanked && !chips.length;
    const title = h("h2", { class: "reading" }, getHeading(params));
    if (isHome) {
      const showCount = (/** @type {{ images: number }} */ { images }) =>
        setChildren(
          title,
          "All photos ",
          h("small", { class: "muted" }, formatCount(images, "photo")),
        );
      client.watchStatus(({ images }) => images, showCount, signal);
    }
    const plainTextLink = renderLink(
      () => buildUrl({ as: "words" }),
      { class: "aside", hidden: true },
      "Use plain words",
    );
    const suggestion = h("span", { class: "aside", hidden: true });
    const panel = renderFilterPanel(client, params);
    const results = createResults(client, navigation, palette, (page) => {
      plainTextLink.hidden = !page.reading;
      const query = params.get("q");
      if (query?.trim()) setChildren(title, renderParsedQuery(page, query, palette));
      suggestion.hidden = !page.suggestion;
      setChildren(suggestion, page.suggestion && createSuggestionLink(page.suggestion));
    });
    setChildren(
      element,
      isHome && renderSuggestedQueries(client, signal),
      h(
        "div",
        { class: "toolbar" },
        hasExample(params) && renderExampleCard(client, params, signal),
        title.hasChildNodes() && title,
        chips,
        results.countLabel,
        suggestion,
        plainTextLink,
        h("span", { class: "tools" }, results.tools, renderFilterToggle(panel)),
      ),
      panel,
      !isRanked && !params.has("folder") && renderFolderList(client, params, signal),
      !isRanked && renderMonthPicker(client, params, signal),
      results.element,
    );
    return results;
  }
  return { element, show };
}

/** @param {string} q The query with its spelling corrected. */
function createSuggestionLink(q) {
  return renderLink(
    () => buildRevisedSearchUrl({ q, ...unsetParams("good", "bad", "mark") }),
    {},
    `Search for “${q}”`,
  );
}

/** @param {URLSearchParams} params */
function getHeading(params) {
  if (params.has("sketch")) return "Like the sketch";
  if (params.has("q") || hasExample(params)) return params.get("q");
  return params.has("good") ? "Like the marked photos" : "Photos";
}

/** @param {HTMLFormElement} panel */
function renderFilterToggle(panel) {
  const attributes = { "aria-controls": panel.id, "aria-expanded": "false" };
  const button = h("button", attributes, renderIcon("filter"), "Filters");
  button.onclick = () => {
    panel.hidden = !panel.hidden;
    button.ariaExpanded = String(!panel.hidden);
  };
  return button;
}
