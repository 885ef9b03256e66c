// The panel of filters and matching options, and a chip for each active one.

/** @import { CollectionClient } from "../api/collection-client.js" */
import { navigateTo } from "../state/url-state.js";
import { renderNameListCombobox } from "../ui/combobox.js";
import { h } from "../ui/dom.js";
import {
  renderField,
  renderForm,
  renderSelect,
  renderSlider,
  splitOnCommas,
} from "../ui/fields.js";
import { renderIcon } from "../ui/icons.js";
import { renderLink } from "../ui/link.js";
import { buildRevisedSearchUrl, hasExample, isQuery } from "./query.js";
import { readQueryChanges } from "./search-box.js";

/** Display labels, keyed by URL parameter. */
const PARAM_LABELS = {
  label: "Has class",
  not: "Without",
  keyword: "Keywords",
  stars: "Rating",
  folder: "Folder",
  under: "In",
  from: "Taken from",
  to: "Taken until",
  metadata: "Metadata",
  min: "Least score",
  method: "Compare by",
  rule: "Pair regions by",
  layout: "Layout",
  looks: "Looks",
  colour: "Colour",
  shape: "Shape",
};
/** @type {Record<string, Record<string, string>>} Option labels by parameter and value. */
const OPTION_LABELS = {
  method: { "": "Everything", acpv: "Class shares", regions: "Regions", global: "Whole photo" },
  stars: {
    "": "Any",
    1: "★ or more",
    2: "★★ or more",
    3: "★★★ or more",
    4: "★★★★ or more",
    5: "★★★★★",
  },
  rule: { "": "The nearest", integrated: "Shared area" },
};
/** @type {Record<string, string>} The server's defaults, which the URL omits. */
const DEFAULT_VALUES = { min: "0", layout: "0.25", looks: "1", colour: "0", shape: "0" };

/** @typedef {keyof typeof PARAM_LABELS} ParamName */

/** @param {URLSearchParams} params */
export function renderFilterChips(params) {
  return Object.entries(PARAM_LABELS).flatMap(([name, label]) =>
    params.getAll(name).map((value, index, values) => {
      const text = `${label}: ${OPTION_LABELS[name]?.[value] ?? value}`;
      const attributes = { class: "chip set", "aria-label": `Remove ${text}` };
      const buildHref = () => buildRevisedSearchUrl({ [name]: values.toSpliced(index, 1) });
      return renderLink(buildHref, attributes, h("span", {}, text), renderIcon("close"));
    }),
  );
}

/**
 * @param {CollectionClient} client
 * @param {URLSearchParams} params
 */
export function renderFilterPanel(client, params) {
  /** @type {(name: ParamName) => string} */
  const formatParam = (name) => params.getAll(name).join(", ");
  /** @type {(name: ParamName, example: string) => HTMLInputElement} */
  const renderInput = (name, example) =>
    h("input", { name, placeholder: `e.g. ${example}`, value: formatParam(name) });
  /** @type {(name: ParamName, example: string) => HTMLElement} */
  const renderTextField = (name, example) =>
    renderField(PARAM_LABELS[name], renderInput(name, example));
  /** @type {(name: ParamName, example: string) => HTMLElement} */
  const renderClassField = (name, example) =>
    renderField(
      PARAM_LABELS[name],
      renderNameListCombobox(renderInput(name, example), () => client.classTerms),
    );
  /** @type {(name: ParamName) => HTMLElement} */
  const renderWeightField = (name) =>
    renderField(PARAM_LABELS[name], renderSlider(name, params.get(name) ?? DEFAULT_VALUES[name]));
  /** @type {(name: ParamName) => HTMLElement} */
  const renderSelectField = (name) =>
    renderField(PARAM_LABELS[name], renderSelect(OPTION_LABELS[name], formatParam(name), { name }));

  /** @type {(name: ParamName, text: string) => string[]} A name can contain a comma. */
  function parseNames(name, text) {
    if (text === formatParam(name)) return params.getAll(name);
    return client.classTerms.includes(text) ? [text] : [...new Set(splitOnCommas(text))];
  }

  /** @param {Record<string, string>} values */
  function applyFilters({ label, keyword, not = "", ...values }) {
    for (const name in values) if (values[name] === DEFAULT_VALUES[name]) values[name] = "";
    navigateTo(
      buildRevisedSearchUrl({
        ...readQueryChanges(),
        ...values,
        ...(values.folder && { under: null }),
        keyword: parseNames("keyword", keyword),
        label: parseNames("label", label),
        not: parseNames("not", not),
      }),
    );
    panel.hidden = true;
  }

  const isPart = params.has("box") || params.has("region");
  const panel = renderForm(
    applyFilters,
    { class: "filters card", id: "filters", "aria-label": "Filters", hidden: true },
    renderClassField("label", "dog, sofa"),
    isQuery(params) && renderClassField("not", "person"),
    renderTextField("keyword", "holiday, Anna"),
    renderSelectField("stars"),
    renderTextField("folder", "Pictures/2024"),
    renderTextField("from", "2024-07"),
    renderTextField("to", "2024-12-31"),
    renderTextField("metadata", '{"album": "Rome"}'),
    isQuery(params) && renderWeightField("min"),
    isPart && [renderWeightField("looks"), renderWeightField("colour"), renderWeightField("shape")],
    hasExample(params) &&
      !isPart && [
        renderSelectField("method"),
        renderSelectField("rule"),
        renderWeightField("layout"),
      ],
    h("button", { class: "primary" }, "Apply"),
  );
  return panel;
}
