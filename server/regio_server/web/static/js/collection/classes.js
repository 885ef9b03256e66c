// The class table, and the dialogs that add, edit, merge and remove classes.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Class, ClassEdit } from "../api/types.js" */
/** @import { EditOptions, FormValues } from "./edit-dialog.js" */
import { buildViewUrl } from "../state/url-state.js";
import { renderNameCombobox } from "../ui/combobox.js";
import { h } from "../ui/dom.js";
import { renderField, splitOnCommas } from "../ui/fields.js";
import { formatCount } from "../ui/format.js";
import { renderIcon, renderIconButton } from "../ui/icons.js";
import { openEditDialog } from "./edit-dialog.js";
import { renderEditableTable } from "./table.js";

/** @param {string} text */
const renderHint = (text) => h("p", { class: "muted" }, text);

/** @param {number} [share] Formatted as a percentage without the sign; empty if undefined. */
const formatPercentage = (share) => (share ? `${Number((share * 100).toPrecision(6))}` : "");

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderClassTable(client, signal) {
  const hasTextEncoder = client.status?.collection.profile !== "classic";
  return renderEditableTable(client, signal, {
    pluralName: "classes",
    description: "Photos are labelled with these. A synonym or a parent finds a class too.",
    columns: ["Class", "Synonyms", "Parent", ...(hasTextEncoder ? ["Prior"] : [])],
    async loadItems() {
      const { corrections } = await client.callRpc("ListCorrections", {}, signal);
      const taught = new Set(
        corrections.filter(({ teaches }) => teaches).map(({ label }) => label),
      );
      return client.classes.map((classEntry) => ({
        ...classEntry,
        taught: taught.has(classEntry.name),
      }));
    },
    getSearchTerms: ({ name, synonyms, parent, looksFor }) => [
      name,
      ...synonyms,
      parent,
      ...looksFor,
    ],
    renderCells: ({ name, synonyms, parent, trained, taught, looksFor, prior }) => [
      h(
        "span",
        { class: "row wrap" },
        h("a", { href: buildViewUrl("search", { label: name }) }, name),
        trained && h("span", { class: "badge" }, "trained"),
        taught && h("span", { class: "badge" }, "taught"),
        hasTextEncoder &&
          looksFor.some((word) => ![name, ...synonyms].includes(word)) &&
          h("small", { class: "muted" }, `looks for ${looksFor.join(", ")}`),
      ),
      synonyms.join(", "),
      parent,
      ...(hasTextEncoder ? [prior ? `${formatPercentage(prior)}%` : ""] : []),
    ],
    renderRowActions: ({ taught: _, ...classEntry }) => [
      renderIconButton("edit", `Edit ${classEntry.name}`, () =>
        openClassDialog(client, hasTextEncoder, classEntry),
      ),
      renderIconButton("merge", `Merge ${classEntry.name}`, () =>
        openMergeDialog(client, classEntry),
      ),
      renderIconButton("remove", `Remove ${classEntry.name}`, () =>
        openRemoveDialog(client, classEntry),
      ),
    ],
    actions: [
      h(
        "button",
        { class: "primary", onclick: () => openClassDialog(client, hasTextEncoder) },
        renderIcon("add"),
        "Add a class",
      ),
    ],
  });
}

/**
 * Build the `preview` and `save` handlers of a class edit dialog.
 * @param {CollectionClient} client
 * @param {(values: FormValues) => ClassEdit[]} buildEdits
 * @param {(values: FormValues) => string} formatConfirmation
 * @returns {Pick<EditOptions, "preview" | "save">}
 */
const buildEditHandlers = (client, buildEdits, formatConfirmation) => ({
  preview: (values, signal) =>
    client.callRpc("EditClasses", { edits: buildEdits(values), dryRun: true }, signal),
  async save(values, ifRevision) {
    await client.callRpc("EditClasses", { edits: buildEdits(values), ifRevision });
    return formatConfirmation(values);
  },
});

/**
 * @param {CollectionClient} client
 * @param {boolean} hasTextEncoder Whether the collection's model defines classes by text.
 * @param {Class} [original]
 */
function openClassDialog(client, hasTextEncoder, original) {
  const parent = h("input", {
    name: "parent",
    value: original?.parent,
    placeholder: "A wider name",
  });
  const initialText = {
    synonyms: original?.synonyms.join(", "),
    looksFor: original?.looksFor.join(", "),
  };
  const looksFor = h("input", {
    name: "looksFor",
    value: initialText.looksFor,
    placeholder: "Its name and synonyms",
  });
  const prior = h("input", {
    name: "prior",
    type: "number",
    min: 0.000001,
    max: 99.9,
    step: "any",
    value: formatPercentage(original?.prior),
    placeholder: "Estimated from its words",
  });

  /** @param {FormValues} values Unchanged fields are not re-split: a term can contain a comma. */
  function buildEdits({ name, parent, ...values }) {
    const synonyms =
      original && values.synonyms === initialText.synonyms
        ? original.synonyms
        : splitOnCommas(values.synonyms);
    const words = values.looksFor ? splitOnCommas(values.looksFor) : [name, ...synonyms];
    const looksFor =
      hasTextEncoder && values.looksFor !== (initialText.looksFor ?? "") ? words : [];
    const isPriorEdited = hasTextEncoder && values.prior !== formatPercentage(original?.prior);
    const prior = isPriorEdited && values.prior ? Number(values.prior) / 100 : undefined;
    return diffClass(
      { name, synonyms, parent, looksFor, prior },
      original,
      isPriorEdited && !prior,
    );
  }
  openEditDialog(client, {
    title: original ? `Edit “${original.name}”` : "Add a class",
    fields: [
      renderField(
        "Name",
        h("input", { name: "name", value: original?.name, required: true, maxlength: 100 }),
      ),
      hasTextEncoder && renderField("Looks for", looksFor),
      hasTextEncoder &&
        renderHint("The words that the model looks for. A new name leaves them as they are."),
      hasTextEncoder && renderField("Prior (%)", prior),
      hasTextEncoder &&
        renderHint("The share of photos expected to show it. Lower it for fewer matches."),
      renderField(
        "Synonyms",
        h("input", {
          name: "synonyms",
          value: initialText.synonyms,
          placeholder: "Separated by commas",
        }),
      ),
      renderField(
        "Parent",
        renderNameCombobox(parent, () => client.classTerms),
      ),
    ],
    validate({ name }) {
      const current = client.findClassByName(original?.name ?? name);
      if (!original && current)
        throw new Error(`there is already a class “${current.name}”; edit that one`);
      if (original && JSON.stringify(current) !== JSON.stringify(original)) {
        const change = current ? "edited" : "renamed or removed";
        throw new Error(
          `“${original.name}” has been ${change} meanwhile; cancel, and look at the list again`,
        );
      }
    },
    ...buildEditHandlers(
      client,
      buildEdits,
      ({ name }) => `${original ? "Saved" : "Added"} “${name}”.`,
    ),
  });
}

/**
 * @param {Class} updated
 * @param {Class | undefined} original
 * @param {boolean} prior Whether to restore the estimated prior.
 * @returns {ClassEdit[]}
 */
function diffClass(updated, original, prior) {
  if (!original) return [{ add: updated }];
  const synonyms = original.synonyms.filter((word) => !updated.synonyms.includes(word));
  const parent = Boolean(original.parent) && original.parent !== updated.parent;
  return [
    ...(synonyms.length || parent || prior
      ? [{ unset: { name: original.name, synonyms, parent, prior } }]
      : []),
    ...(original.name === updated.name
      ? []
      : [{ rename: { name: original.name, to: updated.name } }]),
    { add: updated },
  ];
}

/** @type {(client: CollectionClient, classEntry: Class) => void} */
function openMergeDialog(client, { name }) {
  const targetInput = renderNameCombobox(
    h("input", { name: "to", required: true }),
    () => client.classNames,
  );
  openEditDialog(client, {
    title: `Merge “${name}”`,
    fields: [
      renderField("Into", targetInput),
      renderHint("Its name becomes a synonym, and its rules and corrections carry over."),
    ],
    ...buildEditHandlers(
      client,
      ({ to }) => [{ merge: { name, to } }],
      ({ to }) => `Merged “${name}” into “${to}”.`,
    ),
  });
}

/** @type {(client: CollectionClient, classEntry: Class) => void} */
function openRemoveDialog(client, { name }) {
  /** Saving may delete only what the last preview listed. */
  let previewed = { force: false, maxCorrectionId: 0 };
  const { save } = buildEditHandlers(
    client,
    () => [{ remove: { name, ...previewed } }],
    () => `Removed “${name}”.`,
  );
  openEditDialog(client, {
    title: `Remove “${name}”`,
    fields: [
      renderHint(
        "Its rules and corrections go with it. To keep them, merge it into another class.",
      ),
    ],
    async preview(_values, signal) {
      const edits = [{ remove: { name, force: true } }];
      const [{ rules }, { corrections }, { effect }] = await Promise.all([
        client.callRpc("ListRules", {}, signal),
        client.callRpc("ListCorrections", {}, signal),
        client.callRpc("EditClasses", { edits, dryRun: true }, signal),
      ]);
      const ruleDescriptions = rules
        .filter(({ classA, classB }) => classA === name || classB === name)
        .map(({ classA, classB, origin }) => `${classA === name ? classB : classA} (${origin})`);
      const correctionIds = corrections.filter(({ label }) => label === name).map(({ id }) => id);
      previewed = {
        force: correctionIds.length + ruleDescriptions.length > 0,
        maxCorrectionId: correctionIds.at(-1) ?? 0,
      };
      const lossText = `${formatCount(correctionIds.length, "correction")} and ${formatCount(ruleDescriptions.length, "rule")} would go with it`;
      return {
        effect,
        note: `${lossText}${ruleDescriptions.length ? `: with ${ruleDescriptions.join(", ")}` : ""}.`,
      };
    },
    save,
  });
}
