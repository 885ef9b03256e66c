// Placeholders for empty, loading and failed content.

/** @import { Child } from "./dom.js" */
import { isOutage, isRetryable, waitForServer } from "../api/errors.js";
import { h, setChildren } from "./dom.js";
import { formatError } from "./format.js";
import { renderIcon } from "./icons.js";

/**
 * @param {import("./icons.js").IconName} iconName
 * @param {string} title
 * @param {Child[]} children
 */
export function renderEmptyState(iconName, title, ...children) {
  return h("div", { class: "state" }, renderIcon(iconName), h("h2", {}, title), children);
}

/**
 * Render the message of `error`, with `backticked` spans as code elements.
 * @param {unknown} error
 */
const renderErrorText = (error) =>
  formatError(error)
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @param {string} label */
export function renderLoadingState(label) {
  return h("div", { class: "state", role: "status" }, h("span", { class: "spinner" }), label);
}

/**
 * Render `error`. After an outage, `retry` is called as soon as the server responds.
 * @param {string} title
 * @param {unknown} error
 * @param {() => void} retry
 * @param {AbortSignal} signal
 */
export function renderErrorState(title, error, retry, signal) {
  if (isOutage(error)) waitForServer().then(() => state.isConnected && !signal.aborted && retry());
  const retryButton =
    isRetryable(error) && h("button", { type: "button", onclick: retry }, "Try again");
  const state = renderEmptyState("warning", title, h("p", {}, renderErrorText(error)), retryButton);
  state.role = "alert";
  return state;
}

/** @param {unknown} error */
export const renderInlineError = (error) =>
  h("p", { class: "problem", role: "alert" }, renderErrorText(error));

/**
 * Fill `element` with the result of `buildContent`, or with its error. Existing content stays
 * visible while loading.
 * @param {Element} element
 * @param {string} description
 * @param {() => Promise<Child | Child[]>} buildContent
 * @param {AbortSignal} signal
 */
export async function loadContent(element, description, buildContent, signal) {
  if (!element.hasChildNodes()) setChildren(element, renderLoadingState(`Loading ${description}…`));
  try {
    const content = await buildContent();
    if (!signal.aborted) setChildren(element, content);
  } catch (error) {
    if (signal.aborted) return;
    const retry = () => loadContent(setChildren(element), description, buildContent, signal);
    setChildren(element, renderErrorState(`Could not load ${description}`, error, retry, signal));
  }
}
