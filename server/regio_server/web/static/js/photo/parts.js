// The selectable parts of a photo: objects, regions, search matches and a user-drawn box.

/** @import { Annotation, Box, Mask, Match, MatchedRegion, Region } from "../api/types.js" */
/** @import { SessionState } from "../state/session-state.js" */
import { computeContainment, parseBox } from "../ui/boxes.js";

const WEAK_LABEL_THRESHOLD = 0.25; // minimum probability of a confident label
const CONTAINMENT_THRESHOLD = 0.9; // fraction of a region's box inside an object's box

/**
 * @typedef {object} PhotoPart
 * @property {string} id The region or object id, or a drawn box's coordinates.
 * @property {"object" | "region" | "box"} kind
 * @property {string} name The display name: the label or the search term.
 * @property {string} label Its class, if it has one.
 * @property {Box} box
 * @property {Mask} [mask]
 * @property {number} [score]
 * @property {boolean} [isWeak] Its label is absent, improbable or not matched by the photo.
 * @property {boolean} [corrected]
 * @property {boolean} [taught] Its label is derived from teaching corrections.
 * @property {Region} [region]
 */

/**
 * @param {Annotation} annotation
 * @param {MatchedRegion[]} matchedRegions The regions that matched the search terms.
 * @param {number} level
 * @param {SessionState["layers"]} layers
 * @param {(name: string) => string[]} listAncestors Returns the ancestors of a class.
 * @param {Match} [match] A class whose parts form their own group, at any level and layers.
 */
export function groupParts(annotation, matchedRegions, level, layers, listAncestors, match) {
  /** @type {PhotoPart[]} */
  const objects = annotation.objects.map(({ id, label, ...rest }) => ({
    ...rest,
    id: String(id),
    kind: "object",
    name: label,
    label,
  }));
  const matchedClasses = new Set(annotation.contents.map(({ label }) => label));
  const regions = annotation.regions
    .toSorted((a, b) => b.area - a.area)
    .map((region) => buildRegionPart(region, matchedClasses));
  const allParts = [...objects, ...regions];
  const classParts = match ? selectMatchParts(match, allParts) : [];
  const matched = matchedRegions
    .filter(({ regionId }) => !match?.regionIds.includes(regionId))
    .flatMap((matchedRegion) => buildMatchedParts(matchedRegion, allParts));
  const isUngrouped = (/** @type {PhotoPart} */ { id }) =>
    [...classParts, ...matched].every((part) => part.id !== id);
  const objectClasses = new Set(
    layers.objects ? objects.flatMap(({ label }) => [label, ...listAncestors(label)]) : [],
  );
  const belongsToObject = (/** @type {PhotoPart} */ { label, box }) =>
    objectClasses.has(label) ||
    (layers.objects &&
      objects.some((object) => computeContainment(box, object.box) > CONTAINMENT_THRESHOLD));
  return {
    classParts,
    matched: matched.filter(
      ({ id }, index) => matched.findIndex((part) => part.id === id) === index,
    ),
    objects: layers.objects ? objects.filter(isUngrouped) : [],
    // Omit the regions that an object already represents.
    regions: regions
      .filter(({ region }) => region && region.firstLevel <= level && level <= region.lastLevel)
      .filter((part) => isUngrouped(part) && (part.corrected || !belongsToObject(part)))
      .sort((a, b) => Number(a.isWeak) - Number(b.isWeak) || Number(!a.name) - Number(!b.name)),
  };
}

/**
 * @param {Region} region
 * @param {Set<string>} matchedClasses The classes that the photo matches.
 * @returns {PhotoPart}
 */
function buildRegionPart(region, matchedClasses) {
  const { id, box, mask, corrected, labels } = region;
  const { name = "", probability: score } = labels[0] ?? {};
  const isWeak = !matchedClasses.has(name) || score < WEAK_LABEL_THRESHOLD;
  return {
    id: String(id),
    kind: "region",
    name,
    label: name,
    box,
    mask,
    score,
    isWeak,
    corrected,
    region,
  };
}

/**
 * The parts that cause `match`, named after its class even if their own label differs.
 * @param {Match} match
 * @param {PhotoPart[]} allParts
 * @returns {PhotoPart[]}
 */
const selectMatchParts = ({ label, regionIds }, allParts) =>
  regionIds
    .flatMap((regionId) => allParts.filter(({ id }) => id === String(regionId)))
    .map((part) => ({
      ...part,
      name: label,
      isWeak: false,
      score: part.kind === "object" && part.label === label ? part.score : undefined,
    }));

/**
 * Objects that have no class are absent from `allParts`, and are built from the search match.
 * @param {MatchedRegion} matchedRegion
 * @param {PhotoPart[]} allParts
 * @returns {PhotoPart[]}
 */
function buildMatchedParts({ regionId, term, box, isObject }, allParts) {
  const part = allParts.find(({ id }) => id === String(regionId));
  if (!term) return [];
  if (!part)
    return isObject ? [{ id: String(regionId), kind: "object", name: term, label: "", box }] : [];
  const isLabel = part.label.toLowerCase() === term.toLowerCase() && !part.isWeak;
  return [{ ...part, name: term, isWeak: false, score: isLabel ? part.score : undefined }];
}

/**
 * @param {string | null} id
 * @returns {PhotoPart[]}
 */
export const parseBoxPart = (id) =>
  id?.includes(",") ? [{ id, kind: "box", name: "your box", label: "", box: parseBox(id) }] : [];
