// The page header: search box, view links and server activity.

import { formatDetectionStatus } from "../collection/object-detection.js";
import { renderSearchBox } from "../search/search-box.js";
import { readSessionState } from "../state/session-state.js";
/** @import { CollectionClient } from "../api/collection-client.js" */
import {
  buildUrl,
  buildViewUrl,
  navigateOrReload,
  navigateTo,
  parseUrl,
} from "../state/url-state.js";
import { h, setAttributes, setChildren } from "../ui/dom.js";
import { renderSelect } from "../ui/fields.js";
import { formatCount, formatError, formatNumber } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { renderLink } from "../ui/link.js";
import { renderLogo } from "./startup-screens.js";

const VIEWS = /** @type {const} */ ([
  ["search", "Photos", "photo"],
  ["sketch", "Sketch", "sketch"],
  ["collection", "Collection", "chart"],
]);

/**
 * @param {CollectionClient} client
 * @param {string[]} collectionNames The names of all collections.
 * @param {AbortSignal} signal
 */
export function renderHeader(client, collectionNames, signal) {
  const homeLink = h(
    "a",
    { href: buildViewUrl("search"), "aria-label": "Regio", onclick: reloadIfCurrent },
    renderLogo(),
    h("b", {}, "Regio"),
  );
  const labels = Object.fromEntries(collectionNames.map((name) => [name, name]));
  const picker = renderSelect(labels, client.name, { "aria-label": "Open a collection" });
  picker.onchange = () => navigateTo(buildViewUrl(parseUrl().view, { in: picker.value }));
  return h(
    "header",
    { class: "top" },
    h("h1", { class: "brand" }, homeLink),
    renderSearchBox(client, signal),
    h("div", { class: "places" }, renderViewLinks(signal), collectionNames.length > 1 && picker),
    renderActivityBar(client, signal),
  );
}

/** @param {MouseEvent} event A click on a link to the current URL fires no hashchange. */
function reloadIfCurrent({ currentTarget }) {
  const url = currentTarget instanceof HTMLAnchorElement ? currentTarget.hash : "";
  if (url === buildUrl({})) navigateOrReload(url);
}

/**
 * The last URL of `view`. From within the search view, its own link resets the search.
 * @param {string} view
 */
function getResumeUrl(view) {
  const isHome = view === "search" && parseUrl().view === view;
  return (!isHome && readSessionState("addresses")[view]) || buildViewUrl(view);
}

/** @param {AbortSignal} signal */
function renderViewLinks(signal) {
  const links = VIEWS.map(([view, label, iconName]) =>
    renderLink(
      () => getResumeUrl(view),
      { onclick: reloadIfCurrent },
      renderIcon(iconName),
      h("span", { class: "name" }, label),
    ),
  );
  const markCurrentView = () => {
    VIEWS.forEach(([view], index) => {
      setAttributes(links[index], { "aria-current": view === parseUrl().view && "page" });
    });
  };
  addEventListener("hashchange", markCurrentView, { signal });
  markCurrentView();
  return h("nav", { "aria-label": "Views" }, links);
}

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
function renderActivityBar(client, signal) {
  const bar = h("p", { class: "activity" });
  const statusLink = h("a", { href: buildViewUrl("collection") });
  const spinner = h("span", { class: "spinner" });
  const updateBar = () => {
    const failure = client.status?.relabelFailure?.reason;
    const error = client.refreshError ?? (failure && `relabelling is held up: ${failure}`);
    statusLink.textContent = error ? formatError(error) : describeActivity(client);
    bar.hidden = !statusLink.textContent;
    bar.classList.toggle("problem", Boolean(error));
    spinner.hidden = Boolean(error) || !isBusy(client);
  };
  client.addEventListener("refresh", updateBar, { signal });
  updateBar();
  return setChildren(bar, spinner, statusLink);
}

/** @param {CollectionClient} client */
const isBusy = ({ runningJobs, status }) =>
  runningJobs.length ||
  status?.pending ||
  (status?.closerLook?.running && !status.closerLook.failure);

/** @param {CollectionClient} client */
function describeActivity({ runningJobs: jobs, status }) {
  if (!jobs.length && status?.pending) return `Relabelling ${formatCount(status.pending, "photo")}`;
  if (!jobs.length) return status ? formatDetectionStatus(status) : "";
  const doneCount = jobs.reduce((sum, job) => sum + job.done + job.failed, 0);
  const expectedCount = jobs.reduce((sum, job) => sum + job.expected, 0);
  const totalSuffix = jobs.every((job) => job.expected) ? ` of ${formatNumber(expectedCount)}` : "";
  return `Indexing: ${formatNumber(doneCount)}${totalSuffix} done. You can search meanwhile.`;
}
