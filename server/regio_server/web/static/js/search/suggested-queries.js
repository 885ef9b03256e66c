// Suggested queries, built from the collection's classes and shown only if they have matches.

import { isOutage, retryAfterOutage } from "../api/errors.js";
import { fetchPreview, loadJpeg } from "../api/previews.js";
import { MATCH_THRESHOLD } from "../grid/listing.js";
/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Hit, SummariseResponse } from "../api/types.js" */
import { buildViewUrl } from "../state/url-state.js";
import { h } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";

const WORD_QUERY_COUNT = 4;
const FREQUENT_CLASS_COUNT = 30;
const RELATIONS = ["above", "near"];

/** @typedef {{ q: string, hit: Hit }} SuggestedQuery */
/** @type {WeakMap<CollectionClient, { key: string, starters: SuggestedQuery[] }>} */
const suggestionCache = new WeakMap();

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderSuggestedQueries(client, signal) {
  const list = h("ul", { class: "starters", "aria-label": "Queries to try" });
  const spinnerItem = h(
    "li",
    { class: "waiting muted" },
    h("span", { class: "spinner" }),
    "Finding searches to try…",
  );
  list.append(spinnerItem);
  let latestKey = "";
  /** @param {string} key */
  async function refreshSuggestions(key) {
    latestKey = key;
    let cached = suggestionCache.get(client);
    if (cached?.key !== key)
      cached = {
        key,
        starters: await retryAfterOutage(() => findSuggestedQueries(client, signal), signal),
      };
    if (key !== latestKey) return;
    suggestionCache.set(client, cached);
    list.replaceChildren(
      ...cached.starters.map((suggestion) => renderSuggestionCard(client, suggestion, signal)),
    );
    list.hidden = !cached.starters.length;
  }
  // Recompute when the labels change or the image count doubles.
  const buildCacheKey = () =>
    `${client.status?.collection.labelledRevision} ${Math.clz32(client.status?.images ?? 0)}`;
  client.watchStatus(
    buildCacheKey,
    () => refreshSuggestions(buildCacheKey()).catch(() => list.setAttribute("hidden", "")),
    signal,
  );
  return list;
}

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
async function findSuggestedQueries(client, signal) {
  /** @type {SuggestedQuery[]} */
  const suggestions = [];
  for (const variants of buildCandidateQueries(
    await client.callRpc("Summarise", {}, signal),
    client,
  )) {
    const scoredVariants = await Promise.all(
      variants.map(async (q) => {
        // Some class names do not parse as a query; skip those.
        const response = await client
          .callRpc("Search", { typed: q, limit: 6 }, signal)
          .catch((error) => {
            if (isOutage(error)) throw error;
          });
        const hits = response?.hits.filter(({ score }) => score >= MATCH_THRESHOLD) ?? [];
        const unusedHit = hits.find(({ image }) =>
          suggestions.every(({ hit }) => hit.image.id !== image.id),
        );
        return {
          q,
          hit: unusedHit ?? hits[0],
          sum: hits.reduce((sum, { score }) => sum + score, 0),
        };
      }),
    );
    signal.throwIfAborted();
    const [best] = scoredVariants.sort((a, b) => b.sum - a.sum);
    if (best.hit) suggestions.push(best);
  }
  return suggestions;
}

/**
 * Return lists of query variants. The caller keeps the best-scoring variant of each list.
 * @param {SummariseResponse} summary
 * @param {CollectionClient} client
 */
function buildCandidateQueries({ frequencies, pairs }, client) {
  const imageCounts = new Map(frequencies.map(({ label, images }) => [label, images]));
  // Exclude an ancestor (“animal”) if one descendant (“dog”) covers over a third of its photos.
  const broadClasses = new Set(
    frequencies.flatMap(({ label, images }) =>
      client
        .listAncestors(label)
        .filter((ancestor) => 3 * images > (imageCounts.get(ancestor) ?? 0)),
    ),
  );
  /** @type {(pair: SummariseResponse["pairs"][0]) => number} */
  const computeAffinity = ({ labelA, labelB, images }) =>
    images ** 2 / ((imageCounts.get(labelA) ?? 1) + (imageCounts.get(labelB) ?? 1));
  const usedLabels = new Set();
  const spatialQueries = [];
  for (const { labelA, labelB } of pairs.toSorted(
    (a, b) => computeAffinity(b) - computeAffinity(a),
  )) {
    const relation = RELATIONS[usedLabels.size / 2];
    if (!relation || usedLabels.has(labelA) || usedLabels.has(labelB)) continue;
    if (broadClasses.has(labelA) || broadClasses.has(labelB)) continue;
    // Skip classes with a common ancestor, such as trousers and shoes: they co-occur trivially.
    if (
      client
        .listAncestors(labelA)
        .some((ancestor) => client.listAncestors(labelB).includes(ancestor))
    )
      continue;
    usedLabels.add(labelA).add(labelB);
    const [a, b] = [labelA, labelB].map((name) => (/^\p{L}+$/u.test(name) ? name : `"${name}"`));
    spatialQueries.push([`${a} ${relation} ${b}`, `${b} ${relation} ${a}`]);
  }
  // Among frequent classes, prefer those with the largest mean area.
  const words = frequencies
    .filter(({ label }) => !broadClasses.has(label))
    .slice(0, FREQUENT_CLASS_COUNT)
    .sort((a, b) => b.area / b.images - a.area / a.images)
    .map(({ label }) => label)
    .sort((a, b) => Number(usedLabels.has(a)) - Number(usedLabels.has(b)));
  return [...words.slice(0, WORD_QUERY_COUNT).map((word) => [word]), ...spatialQueries];
}

/**
 * @param {CollectionClient} client
 * @param {SuggestedQuery} starter
 * @param {AbortSignal} signal
 */
function renderSuggestionCard(client, { q, hit }, signal) {
  const imageElement = h("img", { alt: "" });
  fetchPreview(client.name, hit.image, signal).then(
    (jpeg) => loadJpeg(imageElement, jpeg),
    () => imageElement.remove(),
  );
  const link = h(
    "a",
    { href: buildViewUrl("search", { q }) },
    imageElement,
    h("span", {}, renderIcon("search"), q),
  );
  return h("li", {}, link);
}
