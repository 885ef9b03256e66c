// Client for the open collection: RPCs, and its status and classes, updated by polling.

/** @import { Class, GetStatusResponse, Methods } from "./types.js" */
import { callRpc } from "./client.js";
import { TimeoutError } from "./errors.js";

const BUSY_POLL_MS = 1000;
const IDLE_POLL_MS = 3000;
export const STATE_RUNNING = "STATE_RUNNING";

/** @param {string} name */
const normalizeName = (name) => name.normalize().trim().replace(/\s+/g, " ").toLowerCase();

/** @type {(a: string, b: string) => boolean} Uses the server's name normalization. */
const isSameName = (a, b) => normalizeName(a) === normalizeName(b);

/** Dispatches "refresh" after each attempt to load the status. */
export class CollectionClient extends EventTarget {
  /** @type {GetStatusResponse | undefined} */
  status;
  /** @type {Class[]} */
  classes = [];
  /** @type {unknown} The error of the last refresh, if it failed. */
  refreshError;
  #revision = -1;
  #editCount = 0;
  #refreshQueue = Promise.resolve();

  /**
   * @param {string} name
   * @param {{ canWrite: boolean, originals: boolean }} permissions Granted by the token.
   */
  constructor(name, { canWrite, originals }) {
    super();
    this.name = name;
    this.canWrite = canWrite;
    this.hasOriginals = originals;
  }

  /**
   * @template {keyof Methods} Name
   * @param {Name} name
   * @param {Methods[Name][0]} message
   * @param {AbortSignal} [signal]
   */
  callRpc(name, message, signal) {
    return callRpc(name, { ...message, collection: this.name }, signal);
  }

  get classNames() {
    return this.classes.map(({ name }) => name);
  }

  /** @param {string} name */
  findClassByName(name) {
    return this.classes.find((entry) => isSameName(entry.name, name));
  }

  /** @param {string} word A name or a synonym. */
  resolveClass(word) {
    const isSynonym = (/** @type {Class} */ { synonyms }) =>
      synonyms.some((synonym) => isSameName(synonym, word));
    return this.findClassByName(word) ?? this.classes.find(isSynonym);
  }

  /**
   * The ancestors of the class `name`, nearest first.
   * @param {string} name
   * @returns {string[]}
   */
  listAncestors(name) {
    const parent = this.resolveClass(name)?.parent;
    return parent ? [this.resolveClass(parent)?.name ?? parent, ...this.listAncestors(parent)] : [];
  }

  /** All class names, synonyms and parent names. */
  get classTerms() {
    const aliases = this.classes.flatMap(({ synonyms, parent }) => [...synonyms, parent]);
    return [...new Set([...this.classNames, ...aliases])].filter(Boolean);
  }

  get runningJobs() {
    return this.status?.jobs.filter(({ state }) => state === STATE_RUNNING) ?? [];
  }

  /** Changes after an edit on this page, and when any edit has been applied to all photos. */
  get labelVersion() {
    return `${this.#editCount} ${this.status?.collection.labelledRevision}`;
  }

  /** Notify the views that this page has edited the collection. */
  notifyEdited() {
    this.#editCount++;
    return this.refreshStatus();
  }

  /** Reload the status. Requests are serialized, so a stale response never replaces a newer one. */
  refreshStatus() {
    const previousError = this.refreshError;
    this.#refreshQueue = this.#refreshQueue.then(() => {
      // Queued refreshes share one timeout, instead of waiting for one each.
      const hasTimedOut =
        this.refreshError instanceof TimeoutError && this.refreshError !== previousError;
      return hasTimedOut ? undefined : this.#loadStatus();
    });
    return this.#refreshQueue;
  }

  async #loadStatus() {
    try {
      const status = await this.callRpc("GetStatus", {});
      if (status.collection.revision !== this.#revision) {
        this.classes = (await this.callRpc("ListClasses", {})).classes;
        this.#revision = status.collection.revision;
      }
      this.status = status;
      this.refreshError = undefined;
    } catch (error) {
      this.refreshError = error;
    }
    this.dispatchEvent(new Event("refresh"));
  }

  /** @param {AbortSignal} signal */
  async pollStatus(signal) {
    for (;;) {
      const isBusy = this.runningJobs.length || this.status?.pending || !this.status?.images;
      await new Promise((resolve) => setTimeout(resolve, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS));
      if (signal.aborted) return;
      if (!document.hidden) await this.refreshStatus();
    }
  }

  /**
   * Call `onChange` now, and whenever the result of `selectValue` changes.
   * @param {(status: GetStatusResponse) => unknown} selectValue
   * @param {(status: GetStatusResponse) => void} onChange
   * @param {AbortSignal} signal
   */
  watchStatus(selectValue, onChange, signal) {
    /** @type {string | undefined} */
    let lastSnapshot;
    const notifyIfChanged = () => {
      const snapshot = this.status && JSON.stringify([selectValue(this.status)]);
      if (!this.status || snapshot === lastSnapshot) return;
      lastSnapshot = snapshot;
      onChange(this.status);
    };
    this.addEventListener("refresh", notifyIfChanged, { signal });
    notifyIfChanged();
  }
}
