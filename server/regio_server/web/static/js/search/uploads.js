// Query photos from the user's device. They are kept in memory, and the URL holds only a key.

/** @import { AnnotateResponse } from "../api/types.js" */
/** @import { CollectionClient } from "../api/collection-client.js" */

const MAX_UPLOAD_MIB = 64;

/** @type {Map<string, { file: File, annotateResponse?: AnnotateResponse }>} */
const uploads = new Map();

/** @param {File} file */
export function registerUpload(file) {
  const key = Math.random().toString(36).slice(2, 10);
  uploads.set(key, { file });
  return key;
}

/** @param {string} key */
export const getUploadName = (key) => uploads.get(key)?.file.name ?? "a photo from a device";

/** @param {string} key */
export async function readUpload(key) {
  const entry = uploads.get(key);
  if (!entry) throw new Error("the photo came from a device and was not stored; choose it again");
  if (entry.file.size >= MAX_UPLOAD_MIB * 2 ** 20) {
    throw new Error(
      `a photo to search with must be under ${MAX_UPLOAD_MIB} MiB; choose a smaller one`,
    );
  }
  return { entry, data: await encodeBase64(entry.file) };
}

/** @type {(file: File) => Promise<string>} */
const encodeBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("the file could not be read; choose it again"));
    reader.readAsDataURL(file);
  });

/**
 * @param {CollectionClient} client
 * @param {string} key
 * @param {AbortSignal} signal
 */
export async function annotateUpload(client, key, signal) {
  const { entry, data } = await readUpload(key);
  entry.annotateResponse ??= await client.callRpc("Annotate", { data, allLevels: true }, signal);
  return entry.annotateResponse;
}
