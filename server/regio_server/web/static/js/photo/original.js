// Downloading the original file, and loading it in the viewer.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Image } from "../api/types.js" */
/** @import { Viewport } from "./viewport.js" */
import { retryAfterOutage } from "../api/errors.js";
import { downloadOriginals, fetchEnlarged } from "../api/originals.js";
import { h } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { showErrorToast } from "../ui/toast.js";

/**
 * @param {CollectionClient} client
 * @param {() => Pick<Image, "id" | "key" | "path">[]} getImages
 */
export function renderDownloadButton(client, getImages) {
  const label = h("span", { class: "wordy" }, "Download");
  const button = h("button", {}, renderIcon("download"), label);
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    button.replaceChildren(h("span", { class: "spinner" }), label);
    await downloadOriginals(client.name, getImages()).catch(showErrorToast);
    button.ariaBusy = null;
    button.replaceChildren(renderIcon("download"), label);
  };
  return button;
}

/**
 * Replace the preview with the high-resolution image at the first zoom.
 * @param {CollectionClient} client
 * @param {Image} image
 * @param {Viewport} viewport
 * @param {AbortSignal} signal
 */
export function loadOriginalOnZoom(client, { id }, viewport, signal) {
  async function loadOriginal() {
    try {
      viewport.showOriginal(
        await retryAfterOutage(() => fetchEnlarged(client.name, id, signal), signal),
      );
    } catch (error) {
      if (!signal.aborted) showErrorToast(error);
    }
  }
  if (viewport.zoom.scale > 1) loadOriginal();
  else viewport.zoom.addEventListener("change", loadOriginal, { once: true });
}
