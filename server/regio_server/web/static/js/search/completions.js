// Search box completions: class names and, after a class name, spatial relations.

/** @import { Suggestion } from "../ui/combobox.js" */
import { matchNames } from "../ui/combobox.js";

const RELATIONS = [
  ...["on", "near", "left of", "right of", "above", "below", "inside"],
  ...["containing", "touching"],
];
const KEYWORD_PATTERN = /\b(and|or|not|on|near|above|over|below|under|inside|at)\b/i;
const MAX_NAME_WORDS = 3; // in words

/**
 * @param {string[]} names
 * @param {string} query
 * @returns {Suggestion[]}
 */
export function suggestCompletions(names, query) {
  const wordOffsets = [...query.matchAll(/[^\s()]+/g)]
    .map(({ index }) => index)
    .slice(-MAX_NAME_WORDS);
  const knownNames = new Set(names.map((name) => name.toLowerCase()));
  /** @param {string} text */
  const endsInName = (text) =>
    wordOffsets.some((start) => knownNames.has(text.slice(start).trim().toLowerCase()));

  /** @type {Map<string, Suggestion>} */
  const suggestions = new Map();
  for (const start of query.endsWith(" ") ? [...wordOffsets, query.length] : wordOffsets) {
    const [head, tail] = [query.slice(0, start), query.slice(start)];
    const relations = endsInName(head) ? RELATIONS : [];
    for (const relation of relations.filter((candidate) =>
      candidate.startsWith(tail.toLowerCase()),
    )) {
      const value = `${head}${relation} `;
      suggestions.set(value, { value, label: value, hint: "relation" });
    }
    for (const name of tail ? matchNames(names, tail) : []) {
      const value = head + (head && KEYWORD_PATTERN.test(name) ? `"${name}"` : name);
      if (!suggestions.has(name)) suggestions.set(name, { value, label: value, hint: "class" });
    }
  }
  return [...suggestions.values()];
}
