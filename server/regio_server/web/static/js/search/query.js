// Converts URL parameters to search requests.

/** @import { Example, Filter, SearchRequest, SketchBox } from "../api/types.js" */
import { buildUrl, buildViewUrl, parseUrl, unsetParams } from "../state/url-state.js";
import { formatBox, parseBox } from "../ui/boxes.js";
import { readUpload } from "./uploads.js";

const METHODS = ["combined", "acpv", "regions", "global"];
const RULES = ["nearest", "integrated"];
export const EXAMPLE_PARAMS = ["like", "file", "box", "region"];
const MATCHING_PARAMS = ["method", "rule", "layout", "looks", "colour", "shape"];
export const FILTER_PARAMS = [
  "label",
  "keyword",
  "stars",
  "folder",
  "under",
  "from",
  "to",
  "metadata",
];

/** @param {URLSearchParams} params */
export const hasExample = (params) => params.has("like") || params.has("file");

/**
 * Whether `params` describe a ranked search rather than a listing.
 * @param {URLSearchParams} params
 */
export const isQuery = (params) =>
  hasExample(params) ||
  parseSketch(params).length > 0 ||
  ["q", "good", "label"].some((name) => params.get(name)?.trim());

/** @param {URLSearchParams} params Boxes with neither word nor colour are omitted. */
const parseSketch = (params) =>
  params
    .getAll("sketch")
    .map(parseSketchBox)
    .filter(({ word, colour }) => word || colour);

/**
 * Apply `changes` to the current URL and remove the parameters that no longer apply. The month jump
 * (`at`) is cleared unless `changes` sets it.
 * @param {import("../state/url-state.js").ParamChanges} changes
 */
export function buildRevisedSearchUrl(changes) {
  const url = buildUrl({ at: null, ...changes, ...unsetParams("photo", "part") });
  const { params } = parseUrl(url);
  const unusedParams = [
    ...(hasExample(params) ? [] : MATCHING_PARAMS),
    ...(isQuery(params) ? [] : ["not", "min", "bad"]),
  ];
  return buildUrl(unsetParams(...unusedParams), url);
}

/**
 * Build the URL of a new search that keeps the current filters.
 * @param {import("../state/url-state.js").ParamChanges} values
 */
export function buildNewSearchUrl(values) {
  const { params } = parseUrl();
  const filters = Object.fromEntries(FILTER_PARAMS.map((name) => [name, params.getAll(name)]));
  return buildViewUrl("search", { ...filters, ...values });
}

/** @param {string | null} text */
export function parseInteger(text) {
  if (!/^\d{1,15}$/.test(text ?? ""))
    throw new Error(`this link is damaged: it has “${text}” for a number`);
  return Number(text);
}

/** @param {SketchBox} sketchBox */
export const formatSketchBox = ({ box, word, colour }) => `${formatBox(box)}:${word}:${colour}`;

/**
 * @param {string} text BOX:WORD:COLOUR, as on the command line.
 * @returns {SketchBox}
 */
export function parseSketchBox(text) {
  const [box, ...rest] = text.split(":");
  const colour = rest.length > 1 ? (rest.pop() ?? "") : "";
  return { box: parseBox(box), word: rest.join(":"), colour };
}

/**
 * Build the request filter. `folder` is a user-typed name, and `under` is an exact folder key.
 * @param {URLSearchParams} params
 * @returns {Filter}
 */
export function buildFilter(params) {
  const [folderName, folder, takenFrom, takenTo, metadataJson] = [
    "folder",
    "under",
    "from",
    "to",
    "metadata",
  ].map((name) => params.get(name) ?? "");
  if (metadataJson && !isJsonObject(metadataJson)) {
    throw new Error('write the metadata filter as {"album": "Rome"}, with its braces and quotes');
  }
  return {
    labels: params.getAll("label"),
    keywords: params.getAll("keyword"),
    minRating: parseInteger(params.get("stars") ?? "0"),
    folderName,
    folder,
    takenFrom,
    takenTo,
    metadataJson,
  };
}

/** @param {string} text */
function isJsonObject(text) {
  try {
    return text.trim().startsWith("{") && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/**
 * @param {URLSearchParams} params
 * @returns {Promise<SearchRequest>}
 */
export async function buildSearchRequest(params) {
  /** @param {string} name */
  const parseNumberParam = (name) => (params.has(name) ? Number(params.get(name)) : undefined);
  /** @param {string} name */
  const parseMarks = (name) => params.getAll(name).map((id) => ({ imageId: parseInteger(id) }));
  /** @type {(names: string[], name: string) => string} Returns the enum value's name. */
  const parseEnumParam = (names, name) =>
    `${name}_${names.find((candidate) => candidate === params.get(name)) ?? "unspecified"}`.toUpperCase();
  return {
    [params.get("as") === "words" ? "text" : "typed"]: params.get("q") ?? "",
    example: hasExample(params) ? await buildExample(params) : undefined,
    sketch: parseSketch(params),
    avoid: params.getAll("not"),
    filter: buildFilter(params),
    method: parseEnumParam(METHODS, "method"),
    matching: {
      rule: parseEnumParam(RULES, "rule"),
      layout: parseNumberParam("layout"),
      looks: parseNumberParam("looks"),
      colour: parseNumberParam("colour"),
      shape: parseNumberParam("shape"),
    },
    relevant: parseMarks("good"),
    irrelevant: parseMarks("bad"),
    minScore: parseNumberParam("min"),
  };
}

/**
 * @param {URLSearchParams} params
 * @returns {Promise<Example>}
 */
async function buildExample(params) {
  const [like, file, box, region] = EXAMPLE_PARAMS.map((name) => params.get(name));
  const photo = file ? { data: (await readUpload(file)).data } : { imageId: parseInteger(like) };
  if (box) return { ...photo, box: parseBox(box) };
  return region ? { ...photo, regionId: parseInteger(region) } : photo;
}
