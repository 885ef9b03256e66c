// API error types and the retry policy.

import { probeServer } from "./timeout.js";

const OUTAGE_STATUSES = [0, 408, 429, 502, 503];
const PROBE_INTERVAL_MS = 1000;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status The HTTP status, or 0 if there was no response.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export class TimeoutError extends ApiError {
  constructor() {
    super("the request timed out; a change that it carried may or may not have been saved", 0);
  }
}

/**
 * Whether `error` means that the server is unreachable or overloaded.
 * @param {unknown} error
 */
export const isOutage = (error) =>
  error instanceof ApiError && OUTAGE_STATUSES.includes(error.status);

/**
 * Whether retrying the call that raised `error` can succeed.
 * @param {unknown} error
 */
export const isRetryable = (error) =>
  isOutage(error) || (error instanceof ApiError && error.status >= 500);

/**
 * Whether the call was rejected because of the collection's state (HTTP 409).
 * @param {unknown} error
 */
export const isConflict = (error) => error instanceof ApiError && error.status === 409;

/** @type {Promise<void> | undefined} The polling loop that all callers share. */
let pendingWait;

/** Resolve when the health check succeeds. */
export function waitForServer() {
  pendingWait ??= (async () => {
    do await new Promise((resolve) => setTimeout(resolve, PROBE_INTERVAL_MS));
    while ((await probeServer()) !== 200);
    pendingWait = undefined;
  })();
  return pendingWait;
}

/**
 * Run `operation`, and retry it after each outage until `signal` is aborted.
 * @template Result
 * @param {() => Promise<Result>} operation
 * @param {AbortSignal} signal
 */
export async function retryAfterOutage(operation, signal) {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await operation();
    } catch (error) {
      if (!isOutage(error)) throw error;
      await waitForServer();
    }
  }
}
