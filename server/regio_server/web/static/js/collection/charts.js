// Class frequency and co-occurrence charts. Each bar and cell links to its photos.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { SummariseResponse } from "../api/types.js" */
import { buildViewUrl } from "../state/url-state.js";
import { renderBarChart } from "../ui/bar-chart.js";
import { h } from "../ui/dom.js";
import { formatCount, formatNumber } from "../ui/format.js";
import { loadContent, renderEmptyState } from "../ui/placeholders.js";

const MAX_BARS = 18;
const MATRIX_SIZE = 12;
const MAX_SUMMARY_PAIRS = 500; // the server's limit

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderCharts(client, signal) {
  const element = h("div", { class: "pair" });
  async function buildCharts() {
    const summary = await client.callRpc("Summarise", {}, signal);
    if (!summary.frequencies.length) {
      const helpText = "Charts appear once the collection has classes, and photos that show them.";
      return renderEmptyState("chart", "No labels yet", h("p", {}, helpText));
    }
    const minPairCount = summary.pairs[MAX_SUMMARY_PAIRS - 1]?.images;
    const blankCellNote = minPairCount ? `; a blank is ${formatNumber(minPairCount)} or fewer` : "";
    return [
      renderChartCard(
        "Most frequent classes",
        "Photos that show each",
        renderFrequencyChart(summary),
      ),
      renderChartCard(
        "Seen together",
        `Photos that show both${blankCellNote}`,
        renderCooccurrenceMatrix(summary, client),
      ),
    ];
  }
  // Redraw after each 25% of growth during indexing, and each 10% of object detection.
  client.watchStatus(
    ({ images, closerLook }) => [
      client.labelVersion,
      Math.floor((10 * (closerLook?.waiting ?? 0)) / (images || 1)),
      !closerLook?.waiting,
      client.runningJobs.length ? Math.floor(Math.log(images) / Math.log(1.25)) : images,
    ],
    () => loadContent(element, "the charts", buildCharts, signal),
    signal,
  );
  return element;
}

/** @type {(title: string, subtitle: string, chart: HTMLElement) => HTMLElement} */
const renderChartCard = (title, subtitle, chart) =>
  h(
    "section",
    { class: "card stack" },
    h("div", {}, h("h3", {}, title), h("small", { class: "muted" }, subtitle)),
    chart,
  );

/** @param {SummariseResponse} summary */
function renderFrequencyChart(summary) {
  const bars = summary.frequencies.slice(0, MAX_BARS).map(({ label, images }) => ({
    label,
    value: images,
    text: formatNumber(images),
    href: buildViewUrl("search", { label }),
  }));
  return renderBarChart("Class frequency", bars);
}

/** @type {(summary: SummariseResponse, client: CollectionClient) => HTMLElement} */
function renderCooccurrenceMatrix({ frequencies, pairs }, client) {
  const labels = frequencies.slice(0, MATRIX_SIZE).map(({ label }) => label);
  // The summary omits class-ancestor pairs, whose count equals the class's own.
  const ancestorPairs = frequencies
    .slice(0, MATRIX_SIZE)
    .flatMap(({ label, images }) =>
      client.listAncestors(label).map((ancestor) => ({ labelA: label, labelB: ancestor, images })),
    );
  const visiblePairs = [...pairs, ...ancestorPairs].filter(({ labelA, labelB }) =>
    [labelA, labelB].every((label) => labels.includes(label)),
  );
  const maxCount = Math.max(...visiblePairs.map(({ images }) => images));

  /** @type {(a: string, b: string) => HTMLElement} */
  function renderCell(a, b) {
    if (a === b) return h("td", { class: "same" }, "–");
    const pair = visiblePairs.find(
      ({ labelA: x, labelB: y }) => (x === a && y === b) || (x === b && y === a),
    );
    if (!pair) return h("td");
    const title = `${a} and ${b}: ${formatCount(pair.images, "photo")}`;
    const attributes = {
      href: buildViewUrl("search", { label: [a, b] }),
      title,
      "aria-label": title,
    };
    const style = { "--heat": Math.sqrt(pair.images / maxCount) };
    const countText =
      pair.images < 1000 ? String(pair.images) : `${(pair.images / 1000).toFixed(1)}k`;
    return h("td", {}, h("a", { ...attributes, style }, countText));
  }
  /** @type {(label: string, scope: string) => HTMLElement} */
  const renderHeaderCell = (label, scope) => h("th", { scope, title: label }, h("span", {}, label));
  const table = h(
    "table",
    { class: "matrix", "aria-label": "Co-occurrence" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        h("td"),
        labels.map((label) => renderHeaderCell(label, "col")),
      ),
    ),
    h(
      "tbody",
      {},
      labels.map((a) =>
        h(
          "tr",
          {},
          renderHeaderCell(a, "row"),
          labels.map((b) => renderCell(a, b)),
        ),
      ),
    ),
  );
  return h("div", { class: "scrolls" }, table);
}
