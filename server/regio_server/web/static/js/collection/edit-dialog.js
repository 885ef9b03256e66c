// The edit dialog. It previews an edit with a dry run, and saves only what was previewed.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Effect } from "../api/types.js" */
/** @import { Child } from "../ui/dom.js" */
import { isConflict } from "../api/errors.js";
import { h, setAttributes, setChildren } from "../ui/dom.js";
import { readFormValues, renderForm } from "../ui/fields.js";
import { renderInlineError } from "../ui/placeholders.js";
import { showToast } from "../ui/toast.js";
import { renderEffect } from "./effect.js";

/** @typedef {Record<string, string>} FormValues */

/**
 * @typedef {object} EditOptions
 * @property {string} title
 * @property {Child[]} fields
 * @property {(values: FormValues) => unknown} [validate] Throws if the edit is invalid.
 * @property {(values: FormValues) => boolean} [canSkipPreview] Whether to save without a dry run.
 * @property {(values: FormValues, signal: AbortSignal) => Promise<{ effect?: Effect, note?: Child }>} preview
 * @property {(values: FormValues, ifRevision: number) => Promise<string>} save Returns the toast text.
 */

/**
 * @param {CollectionClient} client
 * @param {EditOptions} edit
 */
export function openEditDialog(client, { title, fields, validate, canSkipPreview, preview, save }) {
  const submitButton = h("button", { class: "primary" });
  const outcome = h("div", { class: "stack", role: "status" });
  const cancelButton = h("button", { type: "button", class: "quiet" }, "Cancel");
  const inputs = h("fieldset", { class: "stack" }, fields);
  const editForm = renderForm(
    submitEdit,
    { oninput: resetPreview },
    h("h2", {}, title),
    h("div", { class: "stack scrolls" }, inputs, outcome),
    h("div", { class: "row end" }, cancelButton, submitButton),
  );
  const dialog = h("dialog", { class: "edit card", "aria-label": title }, editForm);
  /** Aborted when a field changes or the dialog closes. */
  let previewController = new AbortController();
  /** @type {number | undefined} The collection revision of the last dry run. */
  let previewedRevision;
  let isBusy = false;

  function resetPreview() {
    previewController.abort();
    [previewController, previewedRevision, isBusy] = [new AbortController(), undefined, false];
    submitButton.textContent = canSkipPreview?.(readFormValues(editForm))
      ? "Save"
      : "Show the effect";
    setChildren(outcome);
  }

  /** @param {Child[]} content */
  function showOutcome(...content) {
    setChildren(outcome, content).scrollIntoView({ block: "nearest" });
  }

  /**
   * Refresh the status, validate `values`, and return the collection's revision.
   * @param {FormValues} values
   */
  async function validateAtLatestRevision(values) {
    await client.refreshStatus();
    if (client.refreshError) throw client.refreshError;
    const revision = client.status?.collection.revision ?? 0;
    await validate?.(values);
    return revision;
  }

  /** @param {FormValues} values */
  async function submitEdit(values) {
    if (isBusy) return;
    const { signal } = previewController;
    const isSaving = submitButton.textContent === "Save";
    isBusy = true;
    setLocked(isSaving);
    const progressText = isSaving ? "Saving…" : "Trying it on the photos…";
    showOutcome(h("p", { class: "note row" }, h("span", { class: "spinner" }), progressText));
    try {
      let revision = await validateAtLatestRevision(values);
      if (isSaving && (previewedRevision === revision || canSkipPreview?.(values))) {
        try {
          return finishEdit(await save(values, revision));
        } catch (error) {
          // A concurrent edit may have been saved between validation and save.
          const currentRevision = isConflict(error)
            ? await validateAtLatestRevision(values)
            : revision;
          if (currentRevision === revision) throw error;
          revision = currentRevision;
        }
      }
      setLocked(false);
      const { effect, note } = await preview(values, signal);
      signal.throwIfAborted();
      const conflictNote =
        isSaving && "The collection has changed meanwhile, so nothing is saved yet.";
      const notes = [conflictNote, note].map((text) => text && h("p", { class: "note" }, text));
      showOutcome(...notes, ...renderEffect(client, effect, signal));
      [previewedRevision, isBusy, submitButton.textContent] = [revision, false, "Save"];
    } catch (error) {
      if (signal.aborted) return;
      setLocked(false);
      resetPreview();
      showOutcome(renderInlineError(error));
    }
  }

  /** @param {boolean} isLocked Disables the inputs and closing: a save cannot be cancelled. */
  function setLocked(isLocked) {
    cancelButton.disabled = inputs.disabled = isLocked;
    setAttributes(dialog, { closedby: isLocked && "none" });
  }

  /** @param {string} confirmation */
  function finishEdit(confirmation) {
    dialog.close();
    showToast(confirmation);
    client.notifyEdited();
  }

  const dialogController = new AbortController();
  cancelButton.onclick = () => dialog.close();
  dialog.oncancel = (event) => {
    if (cancelButton.disabled) event.preventDefault();
  };
  addEventListener("hashchange", () => cancelButton.click(), { signal: dialogController.signal });
  dialog.onclose = () => {
    dialogController.abort();
    previewController.abort();
    dialog.remove();
  };
  resetPreview();
  document.body.append(dialog);
  dialog.showModal();
}
