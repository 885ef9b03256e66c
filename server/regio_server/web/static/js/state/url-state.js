// The URL fragment holds the query state as #/VIEW?NAME=VALUE. It is never sent to a server.

/** @typedef {Record<string, string | number | (string | number)[] | null | undefined>} ParamChanges */

/** Parameters that change without re-rendering the view. */
const IN_VIEW_PARAMS = ["photo", "part", "mark", "find"];

/** @param {string} [url] */
export function parseUrl(url = location.hash) {
  const [, view = "search", query = ""] = url.match(/^#\/(\w+)\??(.*)/) ?? [];
  return { view, params: new URLSearchParams(query) };
}

/**
 * Build the `ParamChanges` that remove `names` from a URL.
 * @param {string[]} names
 */
export const unsetParams = (...names) => Object.fromEntries(names.map((name) => [name, null]));

/** The current URL without IN_VIEW_PARAMS. It identifies the view's content. */
export const getViewUrl = () => buildUrl(unsetParams(...IN_VIEW_PARAMS));

/**
 * Apply `changes` to `url`. An empty or nullish value removes its parameter.
 * @param {ParamChanges} changes
 * @param {string} [url] Defaults to the current URL.
 */
export function buildUrl(changes, url) {
  const { view, params } = parseUrl(url);
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    for (const item of [value ?? []].flat()) if (item !== "") params.append(name, String(item));
  }
  params.sort(); // so that equal queries have equal URLs
  const query = params.toString().replace(/%2C|%3A/g, decodeURIComponent);
  return `#/${view}${query && `?${query}`}`;
}

/**
 * Build a URL for `view` that keeps only the collection parameter of the current URL.
 * @param {string} view
 * @param {ParamChanges} [values]
 */
export const buildViewUrl = (view, values = {}) =>
  buildUrl({ in: parseUrl().params.get("in"), ...values }, `#/${view}`);

/**
 * Like `navigateTo`, but reload the view if `url` is current: photos or labels may have changed.
 * @param {string} url
 */
export function navigateOrReload(url) {
  if (url === buildUrl({})) dispatchEvent(new Event("askagain"));
  else navigateTo(url);
}

/**
 * @param {string} url
 * @param {{ replace?: boolean }} [options] `replace` overwrites the current history entry.
 */
export function navigateTo(url, { replace = false } = {}) {
  if (url === buildUrl({})) return;
  if (!replace) return location.assign(url);
  history.replaceState(history.state, "", url); // location.replace would drop the state
  dispatchEvent(new Event("hashchange"));
}

/**
 * Apply `changes` to the current URL synchronously, without adding a history entry.
 * @param {ParamChanges} changes
 */
export function replaceParams(changes) {
  history.replaceState(history.state, "", buildUrl(changes));
  dispatchEvent(new Event("amended"));
}

/**
 * Call `onChange` now and after every URL change.
 * @param {(params: URLSearchParams) => void} onChange
 * @param {AbortSignal} signal
 */
export function watchUrl(onChange, signal) {
  const notifyListener = () => onChange(parseUrl().params);
  for (const type of ["hashchange", "amended"]) addEventListener(type, notifyListener, { signal });
  notifyListener();
}
