// The viewer's side panel: selectable parts, layer controls, corrections and metadata.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { AnnotateResponse, Annotation, Match } from "../api/types.js" */
/** @import { Listing } from "../grid/listing.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { Palette } from "../ui/palette.js" */
/** @import { PhotoPart } from "./parts.js" */
/** @import { Viewport } from "./viewport.js" */
import { retryAfterOutage } from "../api/errors.js";
import { buildNewSearchUrl } from "../search/query.js";
import { readSessionState } from "../state/session-state.js";
import { buildViewUrl, parseUrl, replaceParams } from "../state/url-state.js";
import { renderBarChart } from "../ui/bar-chart.js";
import { formatBox } from "../ui/boxes.js";
import { h, setChildren } from "../ui/dom.js";
import { formatError, formatPercent } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { loadContent } from "../ui/placeholders.js";
import { showErrorToast } from "../ui/toast.js";
import { getPyramidLevel, renderLayerControls } from "./controls.js";
import { loadCorrectionList, openCorrectionDialog } from "./corrections.js";
import { renderMetadataPanel, renderPath } from "./metadata-panel.js";
import { renderPartRow } from "./part-rows.js";
import { groupParts, parseBoxPart } from "./parts.js";

/**
 * @typedef {object} InspectorContext
 * @property {CollectionClient} client
 * @property {import("../state/url-state.js").ParamChanges} source Identifies the photo in a URL.
 * @property {Viewport} viewport
 * @property {Palette} palette
 * @property {Listing} [listing] The results that the photo was opened from.
 * @property {() => Promise<AnnotateResponse>} loadAnnotation
 * @property {AbortSignal} signal
 */

const getSelectedPartId = () => parseUrl().params.get("part");
const isSelected = (/** @type {{ id: string | number }} */ { id }) =>
  String(id) === getSelectedPartId();

/**
 * @param {InspectorContext} context
 * @param {AnnotateResponse} response
 */
export function renderInspector(context, { annotation, notes }) {
  const { client, source, viewport, palette, listing, loadAnnotation, signal } = context;
  const { image } = annotation;
  const [contents, lists, shares, corrections] = [h("div"), h("div"), h("div"), h("div")];
  const copies = listing?.hits[listing.indexOf(image.id)]?.copies ?? [];
  /** @type {number[]} */
  let taughtRegionIds = [];
  /** @type {string | undefined} The class selected under "Shows". */
  let selectedClass;
  const queryRows = () => [...lists.querySelectorAll("li[data-part]")];

  /** @param {string | null} id */
  function hoverPart(id) {
    viewport.highlightPart("lit", id);
    for (const row of queryRows())
      row.classList.toggle("lit", row.getAttribute("data-part") === id);
  }

  /** @param {string | null} id Selecting the selected part deselects it. */
  function selectPart(id) {
    const [previousId, part] = [getSelectedPartId(), id === getSelectedPartId() ? null : id];
    replaceParams({ part });
    if ([previousId, part].flatMap(parseBoxPart).length) renderParts();
    showSelection()?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Match | undefined} match */
  function selectClass(match) {
    selectedClass = match?.label;
    replaceParams({ part: match ? String(match.regionIds[0]) : null });
    renderParts();
    const summary = showSelection()?.querySelector("summary");
    (summary ?? contents.querySelector("button"))?.focus();
  }

  function showSelection() {
    const id = getSelectedPartId();
    const selectedRow = queryRows().find((row) => row.getAttribute("data-part") === id);
    viewport.highlightPart("picked", id);
    for (const row of queryRows())
      row.querySelector("details")?.toggleAttribute("open", row === selectedRow);
    return selectedRow;
  }

  /** @param {PhotoPart} part */
  function renderRow(part) {
    const searchUrl = buildNewSearchUrl({
      ...source,
      [part.kind === "box" ? "box" : "region"]: part.id,
    });
    const actions = [
      h("a", { class: "button primary", href: searchUrl }, renderIcon("search"), "Find more"),
      image.id > 0 &&
        client.canWrite &&
        part.kind !== "box" &&
        h(
          "button",
          { onclick: () => openCorrectionDialog(client, image, part) },
          renderIcon("edit"),
          "Correct",
        ),
    ];
    const markedPart = { ...part, taught: taughtRegionIds.includes(Number(part.id)) };
    return renderPartRow(markedPart, palette(part.isWeak ? "" : part.name), actions, {
      hoverPart,
      selectPart,
    });
  }

  function renderParts() {
    const [layers, hit] = [readSessionState("layers"), listing?.hits[listing.indexOf(image.id)]];
    const matchedRegions = listing?.isBelowThreshold(hit) ? [] : (hit?.regions ?? []);
    /** @param {Match} [match] */
    const listParts = (match) =>
      groupParts(
        annotation,
        matchedRegions,
        getPyramidLevel(annotation),
        layers,
        (name) => client.listAncestors(name),
        match,
      );
    const matches = selectNarrowestMatches(annotation, client);
    const isListed = Object.values(listParts()).some((parts) => parts.some(isSelected));
    // After a reload, the URL may select a part that is listed only under its class.
    const match =
      matches.find(({ label }) => label === selectedClass) ??
      matches.find(({ regionIds }) => !isListed && regionIds.some((id) => isSelected({ id })));
    selectedClass = match?.label;
    const { classParts, matched, objects, regions } = listParts(match);
    const box = parseBoxPart(getSelectedPartId());
    const hadFocus = lists.contains(document.activeElement);
    const groups = Object.entries({
      Selected: box,
      [`Where it shows ${match?.label}`]: classParts,
      "Found by the search": matched,
      Objects: objects,
      Regions: regions,
    });
    setChildren(
      lists,
      groups.map(([title, parts]) =>
        renderSection(
          title,
          parts.length > 0 &&
            h("ul", { class: "parts", "aria-label": title }, parts.map(renderRow)),
        ),
      ),
    );
    setChildren(contents, renderSection("Shows", buildMatchButtons(matches, match, selectClass)));
    setChildren(
      shares,
      renderSection("Share of the regions", renderShareChart(annotation, palette)),
    );
    const visibleParts = [
      ...box,
      ...classParts,
      ...matched,
      ...objects,
      ...(layers.regions ? regions : []),
    ];
    viewport.drawParts(visibleParts, layers.graph ? annotation.borders : [], palette);
    const selectedRow = showSelection();
    if (hadFocus) selectedRow?.querySelector("summary")?.focus({ preventScroll: true });
  }

  function loadCorrections() {
    const buildContent = async () =>
      renderSection("Corrections", await loadCorrectionList(client, image, signal));
    if (image.id) loadContent(corrections, "the corrections", buildContent, signal);
  }

  /** Loaded separately, because ListTaught may block until a model is loaded. */
  async function loadTaughtRegions() {
    if (!image.id) return;
    const requestedAnnotation = annotation;
    const listTaught = () => client.callRpc("ListTaught", { image: { id: image.id } }, signal);
    const { regionIds } = await retryAfterOutage(listTaught, signal);
    if (requestedAnnotation !== annotation || !regionIds.length) return;
    taughtRegionIds = regionIds;
    renderParts();
  }
  /** @param {unknown} error */
  const reportError = (error) => signal.aborted || showErrorToast(error);

  let { labelVersion } = client;
  async function reloadAfterEdit() {
    if (labelVersion === client.labelVersion || !image.id) return;
    const requestedVersion = client.labelVersion;
    labelVersion = requestedVersion;
    const response = await retryAfterOutage(loadAnnotation, signal);
    if (requestedVersion !== labelVersion) return;
    [annotation, taughtRegionIds] = [response.annotation, []];
    renderParts();
    loadCorrections();
    await loadTaughtRegions();
  }
  client.addEventListener("refresh", () => reloadAfterEdit().catch(reportError), { signal });
  listing?.addEventListener("change", renderParts, { signal });
  viewport.callbacks = { hoverPart, selectPart, selectBox: (box) => selectPart(formatBox(box)) };
  renderParts();
  loadCorrections();
  loadTaughtRegions().catch(reportError);
  return [
    ...notes.map((note) => h("p", { class: "note" }, formatError(note))),
    h("p", { class: "hint" }, "Pick a part of the photo, or draw a box, to find more like it."),
    lists,
    renderLayerControls(annotation, renderParts),
    contents,
    corrections,
    renderSection("Details", renderMetadataPanel(image)),
    renderSection(
      "Copies",
      copies.length > 0 &&
        h(
          "ul",
          { "aria-label": "Copies" },
          copies.map((copy) => h("li", {}, renderPath(copy))),
        ),
    ),
    shares,
  ];
}

/** @type {(title: string, content: Child) => Child} */
const renderSection = (title, content) => content && h("section", {}, h("h3", {}, title), content);

/**
 * @param {Annotation} annotation
 * @param {CollectionClient} client
 */
function selectNarrowestMatches({ contents }, client) {
  const ancestors = new Set(contents.flatMap(({ label }) => client.listAncestors(label)));
  return contents.filter(({ label }) => !ancestors.has(label));
}

/**
 * A toggle button for each match, and a link to all photos of the selected one.
 * @param {Match[]} matches
 * @param {Match | undefined} selected
 * @param {(match: Match | undefined) => void} onSelect
 */
function buildMatchButtons(matches, selected, onSelect) {
  const buttons = matches.map((match) => {
    const { label, score, count } = match;
    const attributes = {
      class: "chip",
      title: formatPercent(score),
      "aria-pressed": String(match === selected),
      onclick: () => onSelect(match === selected ? undefined : match),
    };
    return h("button", attributes, h("span", {}, count > 1 ? `${label} × ${count}` : label));
  });
  const href = selected && buildViewUrl("search", { label: selected.label });
  const link = selected && h("a", { href }, `All photos of ${selected.label}`);
  return buttons.length > 0 && h("p", { class: "row wrap" }, buttons, link);
}

/** @type {(annotation: Annotation, palette: Palette) => HTMLElement} */
const renderShareChart = ({ acpv }, palette) =>
  renderBarChart(
    "Class shares",
    acpv.map(({ label, share }) => ({
      label: label || "unlabelled",
      value: share,
      text: formatPercent(share),
      colour: palette(label),
    })),
  );
