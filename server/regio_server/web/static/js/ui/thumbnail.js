/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Box } from "../api/types.js" */
/** @import { Child } from "./dom.js" */
import { fetchPreview, loadJpeg } from "../api/previews.js";
import { buildUrl } from "../state/url-state.js";
import { h } from "./dom.js";
import { renderLink } from "./link.js";

/**
 * Render a thumbnail of a stored photo.
 * @param {CollectionClient} client
 * @param {{ id: number, version?: string }} image
 * @param {AbortSignal} signal
 * @param {Box} [box] Crop the thumbnail to this box.
 */
export function renderThumbnail(client, image, signal, box) {
  const container = h("span", { class: "picture" });
  fetchPreview(client.name, image, signal)
    .then((jpeg) => (box ? cropJpeg(jpeg, box) : loadJpeg(h("img", { alt: "" }), jpeg)))
    .then((element) => container.append(element))
    .catch(() => {}); // the adjacent text still identifies the photo
  return container;
}

/** @type {(jpeg: Blob, box: Box) => Promise<HTMLElement>} */
async function cropJpeg(jpeg, { x0, y0, x1, y1 }) {
  const bitmap = await createImageBitmap(jpeg);
  const [width, height] = [(x1 - x0) * bitmap.width, (y1 - y0) * bitmap.height].map(Math.ceil);
  const canvas = h("canvas", { width, height });
  canvas.getContext("2d")?.drawImage(bitmap, -x0 * bitmap.width, -y0 * bitmap.height);
  bitmap.close();
  return canvas;
}

/**
 * Render a link that opens a photo over the current view.
 * @type {(id: number, ...children: Child[]) => HTMLElement}
 */
export const renderPhotoLink = (id, ...children) =>
  renderLink(() => buildUrl({ photo: id, part: null }), { class: "photo-link" }, children);
