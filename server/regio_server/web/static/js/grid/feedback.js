// Relevance feedback. The URL parameters `good` and `bad` hold the applied marks, and each `mark`
// is a pending change that the Refine button applies.

import { buildRevisedSearchUrl, hasExample, isQuery } from "../search/query.js";
import { navigateTo, replaceParams, unsetParams, watchUrl } from "../state/url-state.js";
import { h, isTyping } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";

/** @typedef {"good" | "bad"} Relevance */

/** Dispatches "change" whenever the marks may have changed. */
export class Feedback extends EventTarget {
  /** @type {Map<string, string>} By photo id. */
  #appliedMarks = new Map();
  /** @type {Map<string, string>} By photo id, in the order of marking. "" removes a mark. */
  #pendingMarks = new Map();

  /** @param {AbortSignal} signal */
  constructor(signal) {
    super();
    watchUrl((params) => {
      this.#appliedMarks = new Map(
        ["good", "bad"].flatMap((relevance) =>
          params.getAll(relevance).map((id) => [id, relevance]),
        ),
      );
      const marks = params.getAll("mark").map((text) => text.split(":"));
      this.#pendingMarks = new Map(marks.map(([id, relevance]) => [id, relevance]));
      this.dispatchEvent(new Event("change"));
    }, signal);
  }

  get isApplied() {
    return !this.#pendingMarks.size;
  }

  /** @param {number | string} id */
  getMark(id) {
    return (this.#pendingMarks.get(String(id)) ?? this.#appliedMarks.get(String(id))) || undefined;
  }

  /** @param {Relevance} relevance */
  listMarkedIds(relevance) {
    const ids = new Set([...this.#appliedMarks.keys(), ...this.#pendingMarks.keys()]);
    return [...ids].filter((id) => this.getMark(id) === relevance);
  }

  /**
   * @param {number} id
   * @param {Relevance} relevance
   */
  toggleMark(id, relevance) {
    const marks = new Map(this.#pendingMarks).set(
      String(id),
      this.getMark(id) === relevance ? "" : relevance,
    );
    const changes = [...marks].filter(([id, mark]) => mark !== (this.#appliedMarks.get(id) ?? ""));
    replaceParams({ mark: changes.map((change) => change.join(":")) });
  }
}

/**
 * @param {Feedback} feedback
 * @param {URLSearchParams} params
 * @param {HTMLElement} results Has the class "marking" while the bar is visible.
 * @param {AbortSignal} signal
 */
export function renderRefineBar(feedback, params, results, signal) {
  const countLabel = h("span", { role: "status" });
  const refineButton = h("button", { class: "primary", "aria-keyshortcuts": "R" }, "Refine");
  const clearButton = h("button", { class: "quiet" });
  const bar = h("div", { class: "floating refine", role: "group", "aria-label": "Marks" });
  const markButton = h("button", { class: "start-marking" }, renderIcon("good"), "Mark");
  const hasOtherTerms =
    hasExample(params) || ["q", "sketch", "label"].some((name) => params.has(name));
  let isMarking = false;

  function updateBar() {
    const [relevantIds, irrelevantIds, isApplied] = [
      feedback.listMarkedIds("good"),
      feedback.listMarkedIds("bad"),
      feedback.isApplied,
    ];
    const isEmpty = isApplied && !relevantIds.length && !irrelevantIds.length;
    const marks = `${isApplied ? "Refined by " : ""}${relevantIds.length} good, ${irrelevantIds.length} bad`;
    countLabel.textContent = isEmpty ? "Mark photos good or bad" : marks;
    clearButton.textContent = isEmpty ? "Cancel" : "Clear";
    bar.hidden = isEmpty && !isMarking;
    results.classList.toggle("marking", !bar.hidden);
    refineButton.hidden = isApplied;
    refineButton.disabled = !hasOtherTerms && !relevantIds.length && irrelevantIds.length > 0; // no positive term
  }
  refineButton.onclick = () =>
    navigateTo(
      buildRevisedSearchUrl({
        good: feedback.listMarkedIds("good"),
        bad: feedback.listMarkedIds("bad"),
        mark: null,
      }),
    );
  clearButton.onclick = () => {
    isMarking = false;
    replaceParams({ mark: null });
    navigateTo(buildRevisedSearchUrl(unsetParams("good", "bad")));
  };
  markButton.onclick = () => {
    isMarking = true;
    updateBar();
  };
  /** @param {KeyboardEvent} event */
  function handleKeydown(event) {
    const hasOpenDialog = document.querySelector("dialog[open]");
    if (event.key.toLowerCase() === "r" && !isTyping(event) && !hasOpenDialog) refineButton.click();
  }
  addEventListener("keydown", handleKeydown, { signal });
  feedback.addEventListener("change", updateBar);
  updateBar();
  bar.append(clearButton, countLabel, refineButton); // separated, so a double click on Refine misses Clear
  return [bar, isQuery(params) && markButton];
}
