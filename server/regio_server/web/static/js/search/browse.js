// Browsing without a query: by month and by folder.

/** @import { CollectionClient } from "../api/collection-client.js" */
import { retryAfterOutage } from "../api/errors.js";
import { UNDATED } from "../grid/listing.js";
import { navigateOrReload } from "../state/url-state.js";
import { h } from "../ui/dom.js";
import { formatMonth, formatNumber } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { renderLink } from "../ui/link.js";
import { buildFilter, buildRevisedSearchUrl } from "./query.js";

/**
 * Call `redraw` now, and whenever the image count changes (doubles, while indexing). Permanent
 * errors are ignored, because the grid reports them.
 * @param {CollectionClient} client
 * @param {() => Promise<void>} redraw
 * @param {AbortSignal} signal
 */
function redrawOnGrowth(client, redraw, signal) {
  client.watchStatus(
    ({ images }) => (client.runningJobs.length ? Math.clz32(images) : images),
    () => retryAfterOutage(redraw, signal).catch(() => {}),
    signal,
  );
}

/**
 * Render the month selector. It is sticky, because the top of the list can be far away.
 * @param {CollectionClient} client
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
export function renderMonthPicker(client, params, signal) {
  const picker = h("select", { class: "months", "aria-label": "Jump to a month", hidden: true });
  picker.onchange = () => navigateOrReload(buildRevisedSearchUrl({ at: picker.value }));
  async function loadMonths() {
    const { months } = await client.callRpc("ListMonths", { filter: buildFilter(params) }, signal);
    const datedMonths = months.filter(({ month }) => month);
    const years = [...Map.groupBy(datedMonths, ({ month }) => month.slice(0, 4))];
    /** @param {{ month: string, images: number }} entry */
    const renderOption = ({ month, images }) =>
      h(
        "option",
        { value: month || UNDATED },
        `${month ? formatMonth(month) : "No date"} (${formatNumber(images)})`,
      );
    picker.replaceChildren(
      h("option", { value: "" }, "Jump to…"),
      ...years.map(([label, entries]) => h("optgroup", { label }, entries.map(renderOption))),
      ...months.filter(({ month }) => !month).map(renderOption),
    );
    picker.hidden = months.length < 2;
  }
  redrawOnGrowth(client, loadMonths, signal);
  return h("div", { class: "jump" }, picker);
}

/**
 * Render links to the parent and the subfolders of the current folder.
 * @param {CollectionClient} client
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
export function renderFolderList(client, params, signal) {
  const element = h("nav", { class: "folders", "aria-label": "Folders" });
  /** @type {(folder: string, ...children: import("../ui/dom.js").Child[]) => HTMLElement} */
  const renderFolderLink = (folder, ...children) =>
    renderLink(() => buildRevisedSearchUrl({ under: folder }), { class: "button" }, children);
  const getBaseName = (/** @type {string} */ key) => key.slice(key.lastIndexOf("/") + 1);

  async function loadFolders() {
    const filter = { ...buildFilter(params), folder: "" };
    const listSubfolders = async (/** @type {string} */ parent) =>
      (await client.callRpc("ListFolders", { filter, parent }, signal)).folders;
    const currentKey = params.get("under") ?? "";
    let folders = await listSubfolders(currentKey);
    // Skip a top-level folder that contains the whole collection.
    if (!currentKey && folders.length === 1 && folders[0].images >= (client.status?.images ?? 0)) {
      folders = await listSubfolders(folders[0].key);
    }
    const parentKey = currentKey.slice(0, Math.max(currentKey.lastIndexOf("/"), 0));
    element.replaceChildren(
      ...(currentKey
        ? [renderFolderLink(parentKey, renderIcon("left"), getBaseName(parentKey) || "All folders")]
        : []),
      ...folders.map(({ key, images }) =>
        renderFolderLink(
          key,
          renderIcon("folder"),
          h("span", {}, getBaseName(key)),
          " ",
          h("small", { class: "muted" }, formatNumber(images)),
        ),
      ),
    );
  }
  redrawOnGrowth(client, loadFolders, signal);
  return element;
}
