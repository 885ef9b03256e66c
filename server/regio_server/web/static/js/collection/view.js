// The collection view: overview, classes, rules, corrections and duplicates.

import { openScrollState } from "../state/session-state.js";
/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { View } from "../shell/router.js" */
import { buildViewUrl } from "../state/url-state.js";
import { h, setChildren } from "../ui/dom.js";
import { formatNumber } from "../ui/format.js";
import { renderCharts } from "./charts.js";
import { renderClassTable } from "./classes.js";
import { renderCorrectionTable } from "./corrections.js";
import { renderDuplicates } from "./duplicates.js";
import { renderDetectionStatus, renderIndexingStatus } from "./indexing.js";
import { renderRuleTable } from "./rules.js";

/** @typedef {(client: CollectionClient, signal: AbortSignal) => HTMLElement} SectionRenderer */
/** @type {{ tab: string | null, label: string, sections: SectionRenderer[] }[]} */
const TABS = [
  {
    tab: null,
    label: "Overview",
    sections: [renderTotals, renderDetectionStatus, renderIndexingStatus, renderCharts],
  },
  { tab: "classes", label: "Classes", sections: [renderClassTable] },
  { tab: "rules", label: "Rules", sections: [renderRuleTable] },
  { tab: "corrections", label: "Corrections", sections: [renderCorrectionTable] },
  { tab: "duplicates", label: "Duplicates", sections: [renderDuplicates] },
];

/**
 * @param {CollectionClient} client
 * @returns {View}
 */
export function createCollectionView(client) {
  const links = TABS.map(({ tab, label }) =>
    h("a", { href: buildViewUrl("collection", { tab }) }, label),
  );
  const content = h("div", { class: "stack wide" });
  const element = h(
    "div",
    { class: "collection stack wide" },
    h(
      "div",
      { class: "row spread wrap" },
      h(
        "h2",
        { class: "row" },
        client.name,
        h("span", { class: "badge" }, `${client.status?.collection.profile} profile`),
        !client.canWrite && h("span", { class: "badge" }, "read-only"),
      ),
      h("nav", { class: "tabs", "aria-label": "Collection" }, links),
    ),
    content,
  );

  /** @type {View["show"]} */
  function show({ params, isRestoring, signal }) {
    const activeTab = TABS.find(({ tab }) => tab === params.get("tab")) ?? TABS[0];
    links.forEach((link, index) => {
      link.ariaCurrent = TABS[index] === activeTab ? "page" : null;
    });
    setChildren(
      content,
      activeTab.sections.map((renderSection) => renderSection(client, signal)),
    );
    restoreScrollPosition(content, isRestoring, signal);
    client.refreshStatus();
    return undefined;
  }
  return { element, show };
}

/**
 * Restore the saved scroll position once `content` is tall enough.
 * @param {HTMLElement} content
 * @param {boolean} isRestoring
 * @param {AbortSignal} signal
 */
function restoreScrollPosition(content, isRestoring, signal) {
  const { savedPosition, savePosition } = openScrollState(isRestoring);
  const targetScrollY = -(savedPosition?.top ?? 0);
  const resizeObserver = new ResizeObserver(() => {
    if (document.documentElement.scrollHeight - innerHeight < targetScrollY - 1) return;
    resizeObserver.disconnect();
    scrollTo(0, targetScrollY);
  });
  if (targetScrollY) resizeObserver.observe(content);
  signal.addEventListener("abort", () => resizeObserver.disconnect());
  addEventListener("scroll", () => savePosition({ top: -scrollY }), { signal });
}

/** @type {SectionRenderer} */
function renderTotals(client, signal) {
  const list = h("dl", { class: "totals" });
  /** @param {import("../api/types.js").GetStatusResponse} status */
  const listTotals = (status) =>
    Object.entries({
      Photos: status.images,
      Classes: status.classes,
      Rules: status.rules,
      "Failed files": status.failureCount,
      ...(status.missing && { "Missing files": status.missing }),
      ...(status.orphanedCorrections && {
        "Corrections of changed or removed photos": status.orphanedCorrections,
      }),
    });
  /** @param {[string, number]} total */
  const renderTotalCard = ([name, value]) =>
    h("div", { class: "card" }, h("dt", {}, name), h("dd", {}, formatNumber(value)));
  client.watchStatus(
    listTotals,
    (status) => setChildren(list, listTotals(status).map(renderTotalCard)),
    signal,
  );
  return list;
}
