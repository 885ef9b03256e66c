import { h } from "./dom.js";
import { formatError } from "./format.js";

const TOAST_DURATION_MS = 5000;

/**
 * Show `text` for TOAST_DURATION_MS, replacing any current toast.
 * @param {string} text
 */
export function showToast(text, kind = "done") {
  document.querySelector(".toast")?.remove();
  const element = h("p", { class: `toast ${kind}`, role: "status" }, text);
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  setTimeout(() => element.remove(), TOAST_DURATION_MS);
}

/** @param {unknown} error */
export const showErrorToast = (error) => showToast(formatError(error), "problem");

/**
 * @param {string} text
 * @param {string} confirmation
 */
export async function copyToClipboard(text, confirmation) {
  try {
    await navigator.clipboard.writeText(text);
    showToast(confirmation);
  } catch {
    showErrorToast("the browser does not let this page copy");
  }
}
