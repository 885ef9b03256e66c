// Creating, listing and undoing label corrections.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Correction, Effect, Image, EditMode } from "../api/types.js" */
/** @import { FormValues } from "../collection/edit-dialog.js" */
/** @import { PhotoPart } from "./parts.js" */
import { openEditDialog } from "../collection/edit-dialog.js";
import { renderNameCombobox } from "../ui/combobox.js";
import { h, setAttributes } from "../ui/dom.js";
import { renderCheckbox, renderField } from "../ui/fields.js";
import { formatCount } from "../ui/format.js";
import { renderThumbnail } from "../ui/thumbnail.js";
import { showErrorToast, showToast } from "../ui/toast.js";

/**
 * @param {CollectionClient} client
 * @param {Image} image
 * @param {PhotoPart} part
 */
export function openCorrectionDialog(client, image, part) {
  const input = h("input", { name: "label", value: part.label, required: true, maxlength: 100 });
  const nothing = h("input", { name: "nothing" });
  nothing.onchange = () => setAttributes(input, { disabled: nothing.checked });

  const isNewClass = (/** @type {string} */ label) => Boolean(label) && !client.resolveClass(label);
  /** @type {(name: string, editMode: EditMode, signal?: AbortSignal) => Promise<{ effect?: Effect }>} */
  function addClass(name, editMode, signal) {
    const add = { name, synonyms: [], parent: "", looksFor: [] };
    return client.callRpc("EditClasses", { edits: [{ add }], ...editMode }, signal);
  }
  /** @type {(values: FormValues, dryRun: boolean, signal?: AbortSignal) => Promise<{ effect?: Effect }>} */
  function setLabel({ label, teach, nothing }, dryRun, signal) {
    const target = { image: { id: image.id }, regionId: Number(part.id) };
    const correction = { label: nothing ? "" : label, teach: Boolean(teach), dryRun };
    return client.callRpc("CorrectLabel", { ...target, ...correction }, signal);
  }

  openEditDialog(client, {
    title: `Correct this ${part.kind}`,
    fields: [
      renderField(
        "Label",
        renderNameCombobox(input, () => client.classNames),
      ),
      renderCheckbox("It is nothing, and should have no label", nothing),
      renderCheckbox("Teach it, so that other photos follow", h("input", { name: "teach" })),
    ],
    canSkipPreview: ({ label, teach, nothing }) =>
      !teach && (Boolean(nothing) || !isNewClass(label)),
    validate({ label, nothing }) {
      if (!label && !nothing) throw new Error("give it a label, or say that it is nothing");
    },
    async preview(values, signal) {
      if (!isNewClass(values.label)) return setLabel(values, true, signal);
      const note = `There is no class “${values.label}” yet. Saving adds it.`;
      return { ...(await addClass(values.label, { dryRun: true }, signal)), note };
    },
    async save(values, ifRevision) {
      if (isNewClass(values.label)) await addClass(values.label, { ifRevision });
      const { effect } = await setLabel(values, false);
      const effectText = effect ? ` ${formatCount(effect.photos, "other photo")} will change.` : "";
      return `${values.nothing ? "Marked as nothing" : `Corrected to “${values.label}”`}.${effectText}`;
    },
  });
  input.select();
}

/**
 * Render the corrected box, or the whole photo if the correction is orphaned.
 * @type {(client: CollectionClient, correction: Correction, signal: AbortSignal) => HTMLElement}
 */
export const renderCorrectionThumbnail = (client, { imageId, orphaned, box }, signal) =>
  renderThumbnail(client, { id: imageId }, signal, orphaned ? undefined : box);

/** @param {Correction} correction */
export const renderCorrectionLabel = ({ label, teaches, orphaned, imageId }) =>
  h(
    "span",
    { class: "row wrap" },
    label || h("span", { class: "muted" }, "nothing"),
    teaches && h("span", { class: "badge" }, "teaches"),
    orphaned && h("span", { class: "badge" }, imageId ? "photo has changed" : "photo was removed"),
  );

/** @type {(client: CollectionClient, correction: Correction) => HTMLElement} */
export function renderUndoButton(client, { id }) {
  const button = h("button", { class: "quiet" }, "Take back");
  button.onclick = async () => {
    button.disabled = true;
    try {
      await client.callRpc("DeleteCorrection", { correctionId: id });
      showToast("The correction is taken back.");
      client.notifyEdited();
    } catch (error) {
      button.disabled = false;
      showErrorToast(error);
    }
  };
  return button;
}

/**
 * @param {CollectionClient} client
 * @param {Image} image
 * @param {AbortSignal} signal
 */
export async function loadCorrectionList(client, image, signal) {
  const { corrections } = await client.callRpc("ListCorrections", { imageId: image.id }, signal);
  const rows = corrections.map((correction) =>
    h(
      "li",
      { class: "row spread" },
      h(
        "span",
        { class: "row" },
        renderCorrectionThumbnail(client, correction, signal),
        renderCorrectionLabel(correction),
      ),
      client.canWrite && renderUndoButton(client, correction),
    ),
  );
  return rows.length > 0 && h("ul", { class: "stack", "aria-label": "Corrections" }, rows);
}
