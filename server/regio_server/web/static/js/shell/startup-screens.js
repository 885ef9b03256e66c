// Screens shown before a collection is open.

import { setCandidateToken } from "../api/token.js";
/** @import { Child } from "../ui/dom.js" */
import { buildViewUrl } from "../state/url-state.js";
import { h, setAttributes } from "../ui/dom.js";
import { renderField, renderForm } from "../ui/fields.js";
import { renderEmptyState, renderInlineError } from "../ui/placeholders.js";

export const renderLogo = () => h("img", { src: "icon.svg", alt: "", width: 28, height: 28 });

/** @param {Child} content */
export function renderStartupScreen(content) {
  return h("main", { class: "gate" }, h("h1", { class: "brand" }, renderLogo(), "Regio"), content);
}

/**
 * @param {() => void} onSubmit
 * @param {string} [errorMessage]
 */
export function renderSignIn(onSubmit, errorMessage) {
  const input = h("input", { name: "token", type: "password", required: true });
  input.autocomplete = "off";
  /** @param {Record<string, string>} values */
  function submitToken({ token }) {
    setCandidateToken(token);
    onSubmit();
  }
  const helpText = h(
    "p",
    {},
    "Paste the address that ",
    h("code", {}, "regio serve"),
    " printed, or the contents of the file ",
    h("code", {}, "token"),
    " in its data folder.",
  );
  const button = h("button", { class: "primary" }, "Open");
  const tokenForm = renderForm(
    submitToken,
    { class: "row" },
    renderField("Address or token", input),
    button,
  );
  return renderStartupScreen(
    renderEmptyState(
      "key",
      "This page needs a token",
      helpText,
      tokenForm,
      errorMessage && renderInlineError(errorMessage),
    ),
  );
}

/**
 * @param {string | null} requestedName
 * @param {string[]} collectionNames
 */
export function renderNoCollection(requestedName, collectionNames) {
  if (collectionNames.length) {
    const links = collectionNames.map((name) =>
      h("a", { class: "chip", href: buildViewUrl("search", { in: name }) }, name),
    );
    const title = `There is no collection “${requestedName}”`;
    return renderStartupScreen(
      renderEmptyState("warning", title, h("p", { class: "row wrap" }, links)),
    );
  }
  const helpText = h(
    "p",
    {},
    "Add photos with ",
    h("code", {}, "regio index FOLDER"),
    ". A first run fetches the model before it starts, and this page opens as soon as it has.",
  );
  return setAttributes(
    renderStartupScreen(renderEmptyState("photo", "Waiting for a collection", helpText)),
    { "data-waiting": true },
  );
}
