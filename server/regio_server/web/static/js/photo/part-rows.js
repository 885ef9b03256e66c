// A row of the part list. Expanded, it shows the actions and a region's label probabilities.

/** @import { Label, Region } from "../api/types.js" */
/** @import { Child } from "../ui/dom.js" */
/** @import { PhotoPart } from "./parts.js" */
import { renderBarChart } from "../ui/bar-chart.js";
import { h } from "../ui/dom.js";
import { formatPercent } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";

/**
 * @param {PhotoPart} part
 * @param {string} colour
 * @param {Child[]} actions
 * @param {object} callbacks
 * @param {(id: string | null) => void} callbacks.hoverPart
 * @param {(id: string) => void} callbacks.selectPart
 */
export function renderPartRow(part, colour, actions, { hoverPart, selectPart }) {
  const { id, kind, name, isWeak, score, corrected, taught, region } = part;
  const dropped = region?.runnersUp.filter((label) => label.dropped) ?? [];
  const summary = h(
    "summary",
    {},
    h("span", { class: `swatch ${kind}`, style: { "--colour": colour } }),
    h(
      "span",
      { class: "names" },
      h(
        "span",
        { class: isWeak && "muted" },
        name ? `${isWeak ? "perhaps " : ""}${name}` : "unlabelled",
        score !== undefined && [" ", h("small", { class: "muted" }, formatPercent(score))],
      ),
      dropped.map(({ name }) => h("s", { class: "muted", title: "Dropped" }, name)),
      corrected && h("span", { class: "badge" }, "corrected"),
      taught && h("span", { class: "badge" }, "taught"),
    ),
    renderIcon("right"),
  );
  summary.onclick = (event) => {
    event.preventDefault(); // the `part` URL parameter controls expansion
    selectPart(id);
  };
  const details = h(
    "div",
    { class: "more" },
    h("div", { class: "row wrap" }, actions),
    taught && h("p", { class: "note" }, `“${part.label}” follows from corrections that teach.`),
    region && renderProbabilities(region, colour),
  );
  const [handleEnter, handleLeave] = [() => hoverPart(id), () => hoverPart(null)];
  const hoverListeners = {
    onpointerenter: handleEnter,
    onpointerleave: handleLeave,
    onfocusin: handleEnter,
    onfocusout: handleLeave,
  };
  return h("li", { "data-part": id, ...hoverListeners }, h("details", {}, summary, details));
}

/**
 * @param {Region} region
 * @param {string} colour
 */
function renderProbabilities({ id, labels, runnersUp, corrected, area }, colour) {
  const allLabels = [...labels, ...runnersUp];
  const bars = allLabels.map((label) => ({
    label: label.name,
    value: label.probability,
    text: formatPercent(label.probability),
    colour: labels.includes(label) ? colour : "var(--faint)",
  }));
  return [
    bars.length > 0 && renderBarChart("Probabilities", bars, 1),
    ...allLabels.map((label) => renderLabelNote(label, corrected)),
    h("small", { class: "muted" }, `Region ${id}, ${formatPercent(area)} of the photo`),
  ];
}

/**
 * @param {Label} label
 * @param {boolean} corrected
 */
function renderLabelNote({ name, prior, dropped, against, consistency }, corrected) {
  const priorText = `“${name}” had ${formatPercent(prior)}`;
  if (corrected) return dropped && h("p", { class: "note" }, `${priorText} before the correction.`);
  if (!against) return null;
  const consistencyText =
    consistency === undefined ? "" : ` (consistency ${+consistency.toFixed(2)})`;
  const action = dropped ? "dropped" : "lowered";
  return h(
    "p",
    { class: "note" },
    `${priorText}, and was ${action} by its rule with “${against}”${consistencyText}.`,
  );
}
