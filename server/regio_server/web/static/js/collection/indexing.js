// Live status of recent indexing jobs, and the files that failed.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { GetStatusResponse, Job } from "../api/types.js" */
import { STATE_RUNNING } from "../api/collection-client.js";
import { h, setChildren } from "../ui/dom.js";
import {
  decodePath,
  formatCount,
  formatDateTime,
  formatNumber,
  formatSentence,
} from "../ui/format.js";
import { renderDetectionCard } from "./object-detection.js";

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderIndexingStatus(client, signal) {
  const [jobsContainer, failuresContainer] = [h("div"), h("div")];
  client.watchStatus(
    ({ jobs }) => jobs,
    (status) => setChildren(jobsContainer, renderJobList(status)),
    signal,
  );
  client.watchStatus(
    ({ failures, failureCount }) => [failures, failureCount],
    (status) => setChildren(failuresContainer, renderFailureList(status)),
    signal,
  );
  return h(
    "div",
    { class: "pair" },
    h("section", { class: "card stack" }, h("h3", {}, "Indexing"), jobsContainer),
    h("section", { class: "card stack" }, h("h3", {}, "Failed files"), failuresContainer),
  );
}

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderDetectionStatus(client, signal) {
  const element = h("div");
  client.watchStatus(
    ({ closerLook, images }) => [closerLook, images],
    (status) => setChildren(element, renderDetectionCard(status)),
    signal,
  );
  return element;
}

/** @param {GetStatusResponse} status */
function renderJobList({ jobs }) {
  if (!jobs.length) return h("p", { class: "muted" }, "Nothing has been indexed yet.");
  return h("ul", { class: "entries", "aria-label": "Indexing runs" }, jobs.map(renderJobRow));
}

/** @param {Job} job */
function renderJobRow({ description, state, expected, done, failed, started }) {
  const files = expected
    ? `${formatNumber(done)} of ${formatCount(expected, "file")}`
    : formatCount(done, "file");
  const total = expected || done || state === STATE_RUNNING ? files : "Nothing new";
  const stateLabel = state.replace("STATE_", "").toLowerCase();
  const progressAttributes = expected > 0 && { max: expected, value: done + failed };
  return h(
    "li",
    {},
    h(
      "p",
      { class: "row spread" },
      h("b", {}, description || "Upload"),
      h("span", { class: `badge ${stateLabel}` }, stateLabel),
    ),
    state === STATE_RUNNING &&
      h("progress", { "aria-label": "Files indexed", ...progressAttributes }),
    h(
      "small",
      { class: "muted" },
      total,
      failed > 0 && `, ${formatNumber(failed)} failed`,
      ` · ${formatDateTime(started)}`,
    ),
  );
}

/** @param {GetStatusResponse} status */
function renderFailureList({ failures, failureCount }) {
  if (!failures.length) return h("p", { class: "muted" }, "No file has failed.");
  const rows = failures.map(({ key, path, reason }) =>
    h(
      "li",
      {},
      h("b", { class: "path" }, decodePath({ key, path })),
      h("small", { class: "muted" }, formatSentence(reason)),
    ),
  );
  const omittedCount = failureCount - failures.length;
  return [
    h("ul", { class: "entries scrolls", "aria-label": "Failed files", tabindex: 0 }, rows),
    omittedCount > 0 && h("p", { class: "muted" }, `And ${formatNumber(omittedCount)} earlier.`),
  ];
}
