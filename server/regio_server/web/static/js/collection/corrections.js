// The table of all label corrections, with thumbnails.

/** @import { CollectionClient } from "../api/collection-client.js" */
import {
  renderCorrectionLabel,
  renderCorrectionThumbnail,
  renderUndoButton,
} from "../photo/corrections.js";
import { h } from "../ui/dom.js";
import { getFileName } from "../ui/format.js";
import { renderPhotoLink } from "../ui/thumbnail.js";
import { renderEditableTable } from "./table.js";

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderCorrectionTable(client, signal) {
  return renderEditableTable(client, signal, {
    pluralName: "corrections",
    description:
      "Labels that people have set, the latest first. To make one, open a photo and pick a part.",
    columns: ["Photo", "Label"],
    loadItems: async () =>
      (await client.callRpc("ListCorrections", {}, signal)).corrections.reverse(),
    getSearchTerms: ({ key, label, teaches }) => [key, label, teaches ? "teaches" : ""],
    renderCells(correction) {
      const name = h("span", { title: correction.key }, getFileName(correction));
      const photo = correction.imageId
        ? renderPhotoLink(
            correction.imageId,
            renderCorrectionThumbnail(client, correction, signal),
            name,
          )
        : name;
      return [photo, renderCorrectionLabel(correction)];
    },
    renderRowActions: (correction) => [renderUndoButton(client, correction)],
    actions: [],
  });
}
