// The paginated photos or search results of one URL.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Hit, Image, SearchResponse } from "../api/types.js" */
import { buildFilter, buildSearchRequest, isQuery } from "../search/query.js";
import { getViewUrl } from "../state/url-state.js";
import { clamp } from "../ui/boxes.js";
import { formatCount } from "../ui/format.js";

/** @typedef {Partial<Hit> & { image: Image }} ListingHit A search hit or a listed photo. */
/** @typedef {Partial<Omit<SearchResponse, "hits">> & { hits: ListingHit[] }} Page */

export const MATCH_THRESHOLD = 0.5; // minimum probability of a match
export const FIRST_PAGE_SIZE = 40;
export const UNDATED = "undated"; // a pseudo-month that sorts after all others
const MAX_PAGE_SIZE = 320;
const MIN_PREPEND_COUNT = 100; // photos per `loadNewerMonths` call
const MAX_CACHED_LISTINGS = 6; // restored on Back

/** @type {(month: string, other: string) => boolean} */
const isNewer = (month, other) => month !== UNDATED && (other === UNDATED || month > other);

/** @param {ListingHit} hit */
const getMonth = ({ image }) => image.taken.slice(0, 7) || UNDATED;

/** @type {WeakMap<CollectionClient, Map<string, Listing>>} */
const listingCache = new WeakMap();

/**
 * @param {CollectionClient} client
 * @param {URLSearchParams} params
 * @param {boolean} isRestoring
 * @param {string} [start] The first month. Defaults to the `at` parameter.
 */
export function openListing(client, params, isRestoring, start) {
  const [listings, url] = [listingCache.get(client) ?? new Map(), getViewUrl()];
  /** @type {Listing} */
  const listing = (isRestoring && listings.get(url)) || new Listing(client, params, start);
  listings.delete(url);
  listingCache.set(client, new Map([...[...listings].slice(-MAX_CACHED_LISTINGS), [url, listing]]));
  return listing;
}

/** Dispatches "change" when `hits` changes. */
export class Listing extends EventTarget {
  /** @type {Page | undefined} The first page's fields, with the hits of all pages. */
  page;
  /** The client's `labelVersion` and image count when the first page was requested. */
  loadedAt = { labelVersion: "", images: 0 };
  /** Whether months newer than `start` may exist. */
  hasNewer;
  #queue = Promise.resolve();

  /**
   * @param {CollectionClient} client
   * @param {URLSearchParams} params
   * @param {string} [start]
   */
  constructor(client, params, start) {
    super();
    this.client = client;
    this.params = params;
    /** The first loaded month after a month jump. */
    this.start = isQuery(params) ? undefined : (start ?? params.get("at") ?? undefined);
    this.hasNewer = Boolean(this.start);
  }

  get hits() {
    return this.page?.hits ?? [];
  }

  get isExhausted() {
    return Boolean(this.page && !this.page.nextPageToken);
  }

  /** @param {number} id */
  indexOf(id) {
    return this.hits.findIndex(({ image }) => image.id === id);
  }

  /**
   * Whether `hit` scores below MATCH_THRESHOLD, so that its regions must not be highlighted.
   * @param {ListingHit | undefined} hit
   */
  isBelowThreshold(hit) {
    return this.page?.matches !== undefined && (hit?.score ?? 1) < MATCH_THRESHOLD;
  }

  /**
   * Whether `hit` is only a nearest neighbour: below the threshold, with no text match.
   * @param {ListingHit | undefined} hit
   */
  isFallbackHit(hit) {
    return this.isBelowThreshold(hit) && !hit?.mentionedIn?.length;
  }

  /**
   * Load pages until there are `targetCount` hits or the listing is exhausted.
   * @param {number} targetCount
   * @param {AbortSignal} signal
   */
  loadUntil(targetCount, signal) {
    return this.#enqueueOperation(() => this.#loadPages(this.page, targetCount, signal));
  }

  /**
   * The first hit taken in `month` or earlier.
   * @param {string} month
   */
  findFirstFromMonth(month) {
    return this.hits.find((hit) => !isNewer(getMonth(hit), month));
  }

  /**
   * Prepend newer months. Whole months are loaded, so that the visible rows keep their layout.
   * @param {AbortSignal} signal
   */
  loadNewerMonths(signal) {
    return this.#enqueueOperation(async () => {
      const { start, page, client, params } = this;
      if (!start || !page || !this.hasNewer) return;
      const { months } = await client.callRpc(
        "ListMonths",
        { filter: buildFilter(params) },
        signal,
      );
      const newerMonths = months.filter(({ month }) => month && isNewer(month, start));
      let [firstMonth, targetCount] = [start, 0];
      while (newerMonths.length && targetCount < MIN_PREPEND_COUNT) {
        const [{ month, images }] = newerMonths.splice(-1);
        [firstMonth, targetCount] = [month, targetCount + images];
      }
      /** @type {ListingHit[]} */
      const hits = [];
      for (let pageToken = ""; hits.length < targetCount; ) {
        const nextPage = await this.#fetchPage(
          Math.min(targetCount, MAX_PAGE_SIZE),
          pageToken,
          firstMonth,
          signal,
        );
        const newerHits = nextPage.hits.filter((hit) => isNewer(getMonth(hit), start));
        hits.push(...newerHits);
        pageToken = nextPage.nextPageToken ?? "";
        if (!pageToken || newerHits.length < nextPage.hits.length) break;
      }
      [this.start, this.hasNewer] = [firstMonth, newerMonths.length > 0];
      this.page = { ...page, hits: [...hits, ...page.hits] };
      this.dispatchEvent(new Event("change"));
    });
  }

  /**
   * Reload from the first page, and replace the hits atomically.
   * @param {AbortSignal} signal
   */
  reloadPages(signal, targetCount = this.hits.length) {
    return this.#enqueueOperation(() => this.#loadPages(undefined, targetCount, signal));
  }

  /** @param {() => Promise<void>} operation */
  #enqueueOperation(operation) {
    const result = this.#queue.then(operation);
    this.#queue = result.catch(() => {});
    return result;
  }

  /**
   * @param {Page | undefined} loadedPage
   * @param {number} targetCount
   * @param {AbortSignal} signal
   */
  async #loadPages(loadedPage, targetCount, signal) {
    const { labelVersion, status } = this.client;
    let page = loadedPage;
    while (!page || (page.nextPageToken && page.hits.length < targetCount)) {
      const hits = page?.hits ?? [];
      // Page sizes are deterministic, so that a reload reproduces the ranking.
      const pageSize = clamp(hits.length, FIRST_PAGE_SIZE, MAX_PAGE_SIZE);
      const nextPage = await this.#fetchPage(
        pageSize,
        page?.nextPageToken ?? "",
        this.start,
        signal,
      );
      const seenIds = new Set(hits.map(({ image }) => image.id));
      const mergedHits = [...hits, ...nextPage.hits.filter(({ image }) => !seenIds.has(image.id))];
      page = { ...(page ?? nextPage), hits: mergedHits, nextPageToken: nextPage.nextPageToken };
    }
    if (page === loadedPage) return;
    if (!loadedPage) this.loadedAt = { labelVersion, images: status?.images ?? 0 };
    this.page = page;
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {number} pageSize
   * @param {string} pageToken
   * @param {string | undefined} start
   * @param {AbortSignal} signal
   * @returns {Promise<Page>}
   */
  async #fetchPage(pageSize, pageToken, start, signal) {
    const { client, params } = this;
    if (isQuery(params)) {
      return client.callRpc(
        "Search",
        { ...(await buildSearchRequest(params)), limit: pageSize, pageToken },
        signal,
      );
    }
    const startMonth = start === UNDATED ? "" : start;
    const request = {
      filter: buildFilter(params),
      newestFirst: true,
      pageSize: pageSize,
      pageToken,
      startMonth,
    };
    const { images, nextPageToken, undated } = await client.callRpc("ListImages", request, signal);
    const notes = undated ? [`This leaves out ${formatCount(undated, "photo")} with no date.`] : [];
    return { nextPageToken, notes, hits: images.map((image) => ({ image })) };
  }
}
