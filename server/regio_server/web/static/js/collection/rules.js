// The consistency rules, and the edits that set, remove and learn them.

import { renderNameCombobox } from "../ui/combobox.js";
/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Effect, Rule, EditMode } from "../api/types.js" */
import { h } from "../ui/dom.js";
import { renderField, renderSlider } from "../ui/fields.js";
import { formatCount } from "../ui/format.js";
import { renderIcon, renderIconButton } from "../ui/icons.js";
import { openEditDialog } from "./edit-dialog.js";
import { renderEditableTable } from "./table.js";

/** @param {Rule} rule */
const formatClassPair = ({ classA, classB }) => `${classA} and ${classB}`;

/** @param {string} text */
const renderHint = (text) => h("p", { class: "muted" }, text);

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderRuleTable(client, signal) {
  /** @type {(label: string, name: string) => HTMLElement} */
  const renderClassField = (label, name) =>
    renderField(
      label,
      renderNameCombobox(h("input", { name, required: true }), () => client.classNames),
    );

  /** @param {Rule} [original] */
  function openRuleDialog(original) {
    const fields = [
      ...(original
        ? []
        : [renderClassField("One class", "classA"), renderClassField("The other", "classB")]),
      renderField("Consistency", renderSlider("value", original?.consistency ?? 0)),
      renderHint("From 0, never together, to 1, the same as no rule."),
    ];
    /** @type {(values: Record<string, string>, editMode: EditMode, signal?: AbortSignal) => Promise<{ effect?: Effect }>} */
    const applyEdit = ({ classA, classB, value }, editMode, signal) =>
      client.callRpc(
        "EditRules",
        { set: [{ classA, classB, ...original, consistency: Number(value) }], ...editMode },
        signal,
      );
    openEditDialog(client, {
      title: original ? `The rule for ${formatClassPair(original)}` : "Add a rule",
      fields,
      validate: ({ classA, classB }) =>
        original ? assertRuleUnchanged(original) : assertNoRule(classA, classB),
      preview: (values, signal) => applyEdit(values, { dryRun: true }, signal),
      save: (values, ifRevision) =>
        applyEdit(values, { ifRevision }).then(() => "The rule is saved."),
    });
  }

  /** @param {Rule} original */
  async function assertRuleUnchanged(original) {
    const current = (await loadItems()).find(
      (rule) => formatClassPair(rule) === formatClassPair(original),
    );
    if (current?.consistency === original.consistency) return;
    const change = current ? "edited" : "removed, or a class of it renamed,";
    throw new Error(`this rule has been ${change} meanwhile; cancel, and look at the list again`);
  }

  /** @param {string[]} words */
  async function assertNoRule(...words) {
    const names = words.map((word) => client.resolveClass(word)?.name);
    const rule = (await loadItems()).find(
      ({ classA, classB }) => names.includes(classA) && names.includes(classB),
    );
    if (!rule) return;
    const value = rule.consistency?.toFixed(2);
    throw new Error(
      `there is already a ${rule.origin} rule for ${formatClassPair(rule)}, of ${value}; edit that one`,
    );
  }

  /** @param {Rule} rule */
  function openRemoveDialog(rule) {
    /** @type {(editMode: EditMode, signal?: AbortSignal) => Promise<{ effect?: Effect }>} */
    const applyEdit = (editMode, signal) =>
      client.callRpc("EditRules", { remove: [rule], ...editMode }, signal);
    openEditDialog(client, {
      title: `Remove the rule for ${formatClassPair(rule)}`,
      fields: [renderHint("Learning will not bring it back.")],
      validate: () => assertRuleUnchanged(rule),
      preview: (_, signal) => applyEdit({ dryRun: true }, signal),
      save: (_, ifRevision) => applyEdit({ ifRevision }).then(() => "The rule is removed."),
    });
  }

  function openLearnDialog() {
    openEditDialog(client, {
      title: "Learn rules",
      fields: [renderHint("From which classes occur together. Manual rules stay as they are.")],
      async preview(_, signal) {
        const { rules, effect } = await client.callRpc("LearnRules", { dryRun: true }, signal);
        return { effect, note: `${formatCount(rules.length, "learned rule")} would stand.` };
      },
      async save(_, ifRevision) {
        const { rules } = await client.callRpc("LearnRules", { ifRevision });
        return `Learned ${formatCount(rules.length, "rule")}.`;
      },
    });
  }

  async function loadItems() {
    const { rules } = await client.callRpc("ListRules", {}, signal);
    return rules.sort((a, b) => Number(b.origin === "manual") - Number(a.origin === "manual"));
  }

  return renderEditableTable(client, signal, {
    pluralName: "rules",
    description:
      "A rule says how well two classes go together in one photo. Where they meet, the weaker one's probability is multiplied by it.",
    columns: ["Classes", "Consistency", "Origin"],
    loadItems,
    getSearchTerms: (rule) => [formatClassPair(rule), rule.origin ?? ""],
    renderCells: ({ classA, classB, consistency = 1, origin }) => [
      h("span", {}, classA, h("span", { class: "muted" }, " and "), classB),
      h(
        "span",
        { class: "row" },
        consistency.toFixed(2),
        h("span", { class: "track" }, h("span", { style: { width: `${100 * consistency}%` } })),
      ),
      h("span", { class: `badge ${origin}` }, origin),
    ],
    renderRowActions: (rule) => [
      renderIconButton("edit", `Edit ${formatClassPair(rule)}`, () => openRuleDialog(rule)),
      renderIconButton("remove", `Remove ${formatClassPair(rule)}`, () => openRemoveDialog(rule)),
    ],
    actions: [
      h("button", { onclick: openLearnDialog }, "Learn rules"),
      h(
        "button",
        { class: "primary", onclick: () => openRuleDialog() },
        renderIcon("add"),
        "Add a rule",
      ),
    ],
  });
}
