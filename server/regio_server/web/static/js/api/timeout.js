// Time out requests that the server is no longer handling, with no limit on active requests.

const PROBE_INTERVAL_MS = 5000;
const PROBE_TIMEOUT_MS = 5000;
const MAX_FAILED_PROBES = 3;
const STATUS_BUSY = 429;

/**
 * Resolves to the HTTP status of the health check, or 0 if there is no response in time.
 * @param {string} [requestId] Also require that the server is handling this request.
 */
export async function probeServer(requestId) {
  const url = requestId ? `healthz?request=${requestId}` : "healthz";
  const options = { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) };
  return (await fetch(url, options).catch(() => undefined))?.status ?? 0;
}

/** Aborts `signal` after MAX_FAILED_PROBES in a row fail while no response data arrives. */
export class RequestWatchdog {
  requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #controller = new AbortController();
  signal = this.#controller.signal;
  #failureCount = 0;
  #isStopped = false;
  #timer = setTimeout(() => this.#probe(), PROBE_INTERVAL_MS);

  /** @param {Response} response */
  readBody({ body, headers }) {
    const progress = new TransformStream({
      transform: (chunk, output) => {
        this.#failureCount = 0;
        output.enqueue(chunk);
      },
    });
    return new Response(body?.pipeThrough(progress), { headers }).blob();
  }

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #probe() {
    const status = await probeServer(this.requestId);
    if (this.#isStopped) return;
    this.#failureCount = status === 200 || status === STATUS_BUSY ? 0 : this.#failureCount + 1;
    if (this.#failureCount >= MAX_FAILED_PROBES) this.#controller.abort();
    else this.#timer = setTimeout(() => this.#probe(), PROBE_INTERVAL_MS);
  }
}
