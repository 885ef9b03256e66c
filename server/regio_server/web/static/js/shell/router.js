// Renders the view named by the URL. The photo viewer opens over it without re-rendering it.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Results } from "../grid/results.js" */
import { createCollectionView } from "../collection/view.js";
import { createPhotoViewer } from "../photo/viewer.js";
import { createSearchView } from "../search/view.js";
import { createSketchView } from "../sketch/view.js";
import { readSessionState, writeSessionState } from "../state/session-state.js";
import { buildUrl, getViewUrl, parseUrl, unsetParams, watchUrl } from "../state/url-state.js";
import { setChildren } from "../ui/dom.js";

/**
 * @typedef {object} Navigation One URL rendered by a view.
 * @property {URLSearchParams} params
 * @property {boolean} isRestoring Reached by history traversal, a reload or a view link.
 * @property {AbortSignal} signal Aborted at the next navigation.
 */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(navigation: Navigation) => Results | undefined} show Returns the results, if any.
 */

/** @type {Map<string, (client: CollectionClient) => View>} */
const VIEW_FACTORIES = new Map([
  ["sketch", createSketchView],
  ["collection", createCollectionView],
]);

/**
 * @param {HTMLElement} main
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function startRouter(main, client, signal) {
  const viewer = createPhotoViewer(client, signal);
  /** @type {{ name: string, view: View, url: string, results?: Results } | undefined} */
  let current;
  let viewController = new AbortController();

  function handleNavigation(isReload = false) {
    const [{ view: name, params }, url] = [parseUrl(), getViewUrl()];
    if (current && params.get("in") !== parseUrl(current.url).params.get("in")) return;
    const isResumed =
      name !== current?.name && readSessionState("addresses")[name] === buildUrl({});
    const isRestoring = !isReload && (Boolean(history.state?.seen) || isResumed);
    const hasViewChanged = isReload || url !== current?.url;
    if (hasViewChanged) {
      viewController.abort();
      viewController = new AbortController();
      const reusedView = name === current?.name && current.view;
      const view = reusedView || (VIEW_FACTORIES.get(name) ?? createSearchView)(client);
      if (!reusedView) setChildren(main, view.element);
      if (!reusedView || name !== "sketch") scrollTo(0, 0);
      const subject = name === "search" ? params.get("q") : VIEW_FACTORIES.has(name) && name;
      document.title = subject ? `${subject} · Regio` : "Regio";
      const results = view.show({
        params,
        isRestoring,
        signal: AbortSignal.any([signal, viewController.signal]),
      });
      current = { name, view, url, results };
    }
    // `overGrid` marks a photo opened from its grid, which is closed with history.back().
    history.replaceState(
      { seen: true, overGrid: !hasViewChanged && !viewer.isOpen(), ...history.state },
      "",
    );
    viewer.showPhoto(params.get("photo"), current?.results);
  }
  function saveViewUrl() {
    const url = buildUrl(unsetParams("photo", "part"));
    writeSessionState("addresses", { ...readSessionState("addresses"), [parseUrl().view]: url });
  }
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => handleNavigation(), { signal });
  addEventListener("askagain", () => handleNavigation(true), { signal });
  handleNavigation();
  watchUrl(saveViewUrl, signal);
}
