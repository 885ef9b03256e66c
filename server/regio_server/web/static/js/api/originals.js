// Original files. They require the token, so they are fetched and then saved from a blob URL.

/** @import { Image } from "./types.js" */
import { h } from "../ui/dom.js";
import { getFileName } from "../ui/format.js";
import { fetchBlob } from "./client.js";

const MAX_FILES_PER_ARCHIVE = 500; // the server's limit
const OBJECT_URL_LIFETIME_MS = 60_000; // time for the browser to start the download

/**
 * Fetch a high-resolution JPEG of the original, with the preview's orientation.
 * @param {string} collection
 * @param {number} id
 * @param {AbortSignal} signal
 */
export const fetchEnlarged = (collection, id, signal) =>
  fetchBlob(`enlarged?${buildQuery(collection, [{ id }])}`, { signal });

/**
 * Download one image as its original file, or several as ZIP archives.
 * @param {string} collection
 * @param {Pick<Image, "id" | "key" | "path">[]} images
 */
export async function downloadOriginals(collection, images) {
  if (images.length === 1) {
    return saveBlob(
      await fetchBlob(`original?${buildQuery(collection, images)}`),
      getFileName(images[0]),
    );
  }
  for (let start = 0; start < images.length; start += MAX_FILES_PER_ARCHIVE) {
    const query = buildQuery(collection, images.slice(start, start + MAX_FILES_PER_ARCHIVE));
    const suffix = start ? ` ${start / MAX_FILES_PER_ARCHIVE + 1}` : "";
    saveBlob(await fetchBlob(`originals.zip?${query}`), `${collection}${suffix}.zip`);
  }
}

/** @type {(collection: string, images: { id: number }[]) => URLSearchParams} */
const buildQuery = (collection, images) =>
  new URLSearchParams([["collection", collection], ...images.map(({ id }) => ["id", `${id}`])]);

/** @type {(file: Blob, name: string) => void} */
function saveBlob(file, name) {
  // Use a generic MIME type, so that no browser renders the file as a page of this origin.
  const href = URL.createObjectURL(new Blob([file], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}
