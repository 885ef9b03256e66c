// The result of an edit's dry run, with sample photos that gain or lose a class.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Change, Effect } from "../api/types.js" */
import { h } from "../ui/dom.js";
import { formatCount, formatNumber, getFileName } from "../ui/format.js";
import { renderThumbnail } from "../ui/thumbnail.js";

/**
 * @param {CollectionClient} client
 * @param {Effect | undefined} effect
 * @param {AbortSignal} signal
 */
export function renderEffect(client, effect, signal) {
  if (!effect) return [];
  const estimatePrefix = effect.estimated ? "about " : "";

  /** @param {Change} change */
  const renderChange = ({ imageId: id, key, label }) =>
    h(
      "li",
      { title: key },
      renderThumbnail(client, { id }, signal),
      h("b", {}, label),
      h("small", { class: "muted" }, getFileName({ key })),
    );
  /** @type {(title: string, total: number, changes: Change[]) => false | HTMLElement} */
  const renderChangeGroup = (title, total, changes) =>
    total > 0 &&
    h(
      "section",
      {},
      h("h3", {}, `${title}: ${estimatePrefix}${formatNumber(total)}`),
      h("ul", { class: "strip", "aria-label": title, tabindex: 0 }, changes.map(renderChange)),
    );
  return [
    h("p", { class: "note" }, describeEffect(effect)),
    renderChangeGroup("Matches gained", effect.gained, effect.gains),
    renderChangeGroup("Matches lost", effect.lost, effect.losses),
  ];
}

/** @param {Effect} effect */
function describeEffect({ labels, photos, estimated }) {
  if (!photos) return `No label ${estimated ? "in a sample " : ""}would change.`;
  const changes = `${labels ? `${formatCount(labels, "label")} in ` : ""}${formatCount(photos, "photo")}`;
  return `${estimated ? "About " : ""}${changes} would change.`;
}
