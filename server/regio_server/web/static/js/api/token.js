// The token is kept in localStorage, which other origins cannot read.

const STORAGE_KEY = "regio.token";

/** A token from the URL or the form. It replaces the stored token once the server accepts it. */
let candidateToken = "";

/** Dispatches "refused" when the server rejects the current token. A stored one may remain. */
export const tokenEvents = new EventTarget();

export const getToken = () => candidateToken || (localStorage.getItem(STORAGE_KEY) ?? "");

/** @param {string} text A token, or a URL that contains one. */
export function setCandidateToken(text) {
  const token = text.match(/#token=([^&\s]*)/)?.[1] ?? text.trim();
  // Header values must be printable ASCII, as all valid tokens are.
  candidateToken = token.replace(/[^!-~]/g, "?");
}

export function storeCandidateToken() {
  if (candidateToken) localStorage.setItem(STORAGE_KEY, candidateToken);
  candidateToken = "";
}

/** @param {string} token */
export function discardToken(token) {
  if (token && token !== getToken()) return; // a response to an earlier token
  if (candidateToken) candidateToken = "";
  else localStorage.removeItem(STORAGE_KEY);
  tokenEvents.dispatchEvent(new Event("refused"));
}

/** Move the token from the URL to `candidateToken`, so that copied links do not contain it. */
export function consumeUrlToken() {
  if (!location.hash.startsWith("#token=")) return false;
  setCandidateToken(location.hash);
  history.replaceState(null, "", location.pathname);
  return true;
}
