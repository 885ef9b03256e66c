// An <img> cannot send the token, so previews are fetched with bounded concurrency as blobs.

import { fetchBlob } from "./client.js";
import { retryAfterOutage } from "./errors.js";

const MAX_CONCURRENT_REQUESTS = 4; // of the browser's 6 connections; the rest are for searches
let activeCount = 0;
/** @type {(() => void)[]} */
const waiters = [];

/**
 * Run a background `operation` under the concurrency limit, and retry it after an outage.
 * @type {<Result>(operation: () => Promise<Result>, signal: AbortSignal) => Promise<Result>}
 */
export const scheduleRequest = (operation, signal) =>
  retryAfterOutage(() => runWithSemaphore(operation), signal);

/**
 * @template Result
 * @param {() => Promise<Result>} operation
 */
async function runWithSemaphore(operation) {
  if (activeCount < MAX_CONCURRENT_REQUESTS) activeCount++;
  else await new Promise((resolve) => waiters.push(() => resolve(undefined)));
  try {
    return await operation();
  } finally {
    const wakeNext = waiters.shift();
    if (wakeNext) wakeNext();
    else activeCount--;
  }
}

/**
 * @param {string} collection
 * @param {{ id: number, version?: string }} image
 * @param {AbortSignal} signal
 */
export function fetchPreview(collection, { id, version = "" }, signal) {
  const query = new URLSearchParams({ collection, id: String(id), version });
  return scheduleRequest(() => fetchBlob(`preview?${query}`, { signal }), signal);
}

/**
 * @param {HTMLImageElement} imageElement
 * @param {Blob | string} jpeg A blob, or base64-encoded bytes.
 */
export function loadJpeg(imageElement, jpeg) {
  const bytes =
    typeof jpeg === "string" ? Uint8Array.from(atob(jpeg), (c) => c.charCodeAt(0)) : jpeg;
  const url = URL.createObjectURL(new Blob([bytes], { type: "image/jpeg" }));
  imageElement.onload = imageElement.onerror = () => {
    URL.revokeObjectURL(url);
    imageElement.classList.add("loaded");
  };
  imageElement.src = url;
  return imageElement;
}
