// Entry point: authenticate, open a collection, then start the router.

import { callRpc } from "./api/client.js";
import { CollectionClient } from "./api/collection-client.js";
import { consumeUrlToken, getToken, storeCandidateToken, tokenEvents } from "./api/token.js";
import { renderHeader } from "./shell/header.js";
import { startRouter } from "./shell/router.js";
import { renderNoCollection, renderSignIn, renderStartupScreen } from "./shell/startup-screens.js";
import { buildUrl, navigateTo, parseUrl } from "./state/url-state.js";
import { h, setChildren } from "./ui/dom.js";
import { renderErrorState, renderLoadingState } from "./ui/placeholders.js";

const DEFAULT_COLLECTION = "photos";
const COLLECTION_POLL_MS = 2000;

let appController = new AbortController();
/** @type {string | null} The `in` URL parameter at the last `startApp` call. */
let requestedCollection = null;

function resetAppController() {
  appController.abort();
  appController = new AbortController();
  return appController.signal;
}

async function startApp(skipSpinner = false) {
  const signal = resetAppController();
  requestedCollection = parseUrl().params.get("in");
  if (!getToken()) return setChildren(document.body, renderSignIn(startApp));
  if (!skipSpinner) setChildren(document.body, renderStartupScreen(renderLoadingState("Opening…")));
  try {
    const { collections, ...permissions } = await callRpc("ListCollections", {}, signal);
    storeCandidateToken();
    const collectionNames = collections.map(({ name }) => name);
    const name =
      requestedCollection ??
      (collectionNames.includes(DEFAULT_COLLECTION) ? DEFAULT_COLLECTION : collectionNames[0]);
    if (collectionNames.includes(name))
      return await openCollection(new CollectionClient(name, permissions), collectionNames, signal);
    const isWaiting = document.querySelector("[data-waiting]") && !collectionNames.length;
    if (!isWaiting)
      setChildren(document.body, renderNoCollection(requestedCollection, collectionNames));
    if (!collectionNames.length)
      setTimeout(() => signal.aborted || startApp(true), COLLECTION_POLL_MS);
  } catch (error) {
    if (signal.aborted) return;
    setChildren(
      document.body,
      renderStartupScreen(
        renderErrorState("Could not open Regio", error, () => startApp(true), signal),
      ),
    );
  }
}

/**
 * @param {CollectionClient} client
 * @param {string[]} collectionNames The names of all collections.
 * @param {AbortSignal} signal
 */
async function openCollection(client, collectionNames, signal) {
  await client.refreshStatus();
  signal.throwIfAborted();
  if (client.refreshError) throw client.refreshError;
  if (!requestedCollection && client.name !== DEFAULT_COLLECTION) {
    requestedCollection = client.name; // keeps links valid after more collections are created
    navigateTo(buildUrl({ in: requestedCollection }), { replace: true });
  }
  const main = h("main");
  setChildren(document.body, renderHeader(client, collectionNames, signal), main);
  startRouter(main, client, signal);
  client.pollStatus(signal);
}

tokenEvents.addEventListener("refused", () => {
  if (getToken()) return startApp();
  resetAppController();
  setChildren(document.body, renderSignIn(startApp, "The server does not accept that token."));
});
addEventListener("hashchange", () => {
  if (consumeUrlToken() || parseUrl().params.get("in") !== requestedCollection) startApp();
});
consumeUrlToken();
startApp();
