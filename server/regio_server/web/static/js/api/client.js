// RPC client using protobuf's JSON mapping. URLs are relative, so a reverse proxy can serve the
// page under any path.

/** @import { Methods } from "./types.js" */
import { ApiError, TimeoutError } from "./errors.js";
import { RequestWatchdog } from "./timeout.js";
import { discardToken, getToken } from "./token.js";

/** @type {Record<keyof Methods, string>} The service that each method belongs to. */
const SERVICE_BY_METHOD = {
  Annotate: "Annotation",
  CorrectLabel: "Annotation",
  DeleteCorrection: "Annotation",
  EditClasses: "Class",
  EditRules: "Rule",
  GetStatus: "Collection",
  LearnRules: "Rule",
  ListClasses: "Class",
  ListCollections: "Collection",
  ListCorrections: "Annotation",
  ListDuplicates: "Duplicate",
  ListFolders: "Image",
  ListImages: "Image",
  ListMonths: "Image",
  ListRules: "Rule",
  ListTaught: "Annotation",
  Search: "Search",
  Summarise: "Collection",
};

/**
 * Send an authenticated request to `url` and return the response body.
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function fetchBlob(url, options) {
  const token = getToken();
  const watchdog = new RequestWatchdog();
  const headers = {
    authorization: `Bearer ${token}`,
    "regio-request-id": watchdog.requestId,
    ...options?.headers,
  };
  const signal = AbortSignal.any([watchdog.signal, options?.signal ?? []].flat());
  const throwNetworkError = () => {
    options?.signal?.throwIfAborted();
    if (watchdog.signal.aborted) throw new TimeoutError();
    throw new ApiError("the server does not answer; is it still running?", 0);
  };
  const { response, body } = await fetch(url, { ...options, headers, signal })
    .then(async (response) => ({ response, body: await watchdog.readBody(response) }))
    .catch(throwNetworkError)
    .finally(() => watchdog.stop());
  if (response.ok) return body;
  if (response.status === 401) discardToken(token);
  const isServerMessage = body.type.startsWith("text/plain");
  const message = isServerMessage ? await body.text() : `the server answered ${response.status}`;
  throw new ApiError(message, response.status);
}

/**
 * @template {keyof Methods} Name
 * @param {Name} method
 * @param {Methods[Name][0] & { collection?: string }} message
 * @param {AbortSignal} [signal]
 * @returns {Promise<Methods[Name][1]>}
 */
export async function callRpc(method, message, signal) {
  const body = await fetchBlob(`api/regio_api.v1.${SERVICE_BY_METHOD[method]}Service/${method}`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(message),
    signal,
  });
  const response = JSON.parse(await body.text());
  signal?.throwIfAborted();
  return response;
}
