// A filterable table that reloads when the collection's revision changes.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Child } from "../ui/dom.js" */
import { parseUrl, replaceParams } from "../state/url-state.js";
import { h, setChildren } from "../ui/dom.js";
import { formatNumber } from "../ui/format.js";
import { loadContent, renderEmptyState } from "../ui/placeholders.js";

const INITIAL_ROW_COUNT = 50;

/**
 * @template Item
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 * @param {object} table
 * @param {string} table.pluralName The item type, such as "classes".
 * @param {string} table.description
 * @param {string[]} table.columns
 * @param {() => Promise<Item[]>} table.loadItems
 * @param {(item: Item) => string[]} table.getSearchTerms The strings that the filter searches.
 * @param {(item: Item) => Child[]} table.renderCells
 * @param {(item: Item) => Child[]} table.renderRowActions
 * @param {Child[]} table.actions
 */
export function renderEditableTable(client, signal, table) {
  const {
    pluralName,
    description,
    columns,
    loadItems,
    getSearchTerms,
    renderCells,
    renderRowActions,
    actions,
  } = table;
  const { canWrite } = client;
  const label = `Find ${pluralName}`;
  const filterInput = h("input", { type: "search", placeholder: label, "aria-label": label });
  filterInput.value = parseUrl().params.get("find") ?? "";
  const [body, rows] = [h("div"), h("div", { class: "stack" })];
  /** @type {Item[]} */
  let items = [];
  let limit = INITIAL_ROW_COUNT;

  /** @param {Item} item */
  const renderRow = (item) =>
    h(
      "tr",
      {},
      renderCells(item).map((cell) => h("td", {}, cell)),
      canWrite && h("td", { class: "edits" }, renderRowActions(item)),
    );

  function renderRows() {
    const filterText = filterInput.value.trim().toLowerCase();
    const matchingItems = items.filter((item) =>
      getSearchTerms(item).join(" ").toLowerCase().includes(filterText),
    );
    if (!matchingItems.length) {
      return setChildren(
        rows,
        renderEmptyState(
          "search",
          items.length ? `No ${pluralName} match` : `No ${pluralName} yet`,
        ),
      );
    }
    const headerCells = columns.map((name) => h("th", { scope: "col" }, name));
    if (canWrite)
      headerCells.push(h("th", { scope: "col" }, h("span", { class: "unseen" }, "Edit")));
    const showMore = () => {
      limit += 4 * INITIAL_ROW_COUNT;
      renderRows();
    };
    return setChildren(
      rows,
      h(
        "table",
        { class: `listing ${pluralName}`, "aria-label": pluralName },
        h("thead", {}, h("tr", {}, headerCells)),
        h("tbody", {}, matchingItems.slice(0, limit).map(renderRow)),
      ),
      matchingItems.length > limit &&
        h(
          "button",
          { onclick: showMore },
          `Show more (${formatNumber(matchingItems.length - limit)} left)`,
        ),
    );
  }
  filterInput.oninput = () => {
    replaceParams({ find: filterInput.value });
    renderRows();
  };

  async function loadRows() {
    items = await loadItems();
    return renderRows();
  }
  client.watchStatus(
    ({ collection }) => [collection.revision, client.labelVersion],
    () => loadContent(body, `the ${pluralName}`, loadRows, signal),
    signal,
  );
  return h(
    "section",
    { class: "card stack" },
    h("p", { class: "muted" }, description),
    h(
      "div",
      { class: "row spread wrap" },
      filterInput,
      canWrite && h("span", { class: "row" }, actions),
    ),
    body,
  );
}
