// Pyramid level and layer controls. The settings persist across photos.

/** @import { Annotation } from "../api/types.js" */
/** @import { SessionState } from "../state/session-state.js" */
import { readSessionState, writeSessionState } from "../state/session-state.js";
import { h } from "../ui/dom.js";
import { renderCheckbox } from "../ui/fields.js";

/** @param {Annotation} annotation */
export const getPyramidLevel = ({ levels, partitionLevel }) =>
  Math.min(readSessionState("level") ?? partitionLevel, levels - 1);

/**
 * @param {Annotation} annotation
 * @param {() => void} onChange
 */
export function renderLayerControls(annotation, onChange) {
  const { levels, partitionLevel, objects } = annotation;
  const levelSlider = h("input", {
    type: "range",
    min: 0,
    max: levels - 1,
    value: getPyramidLevel(annotation),
  });
  levelSlider.ariaLabel = "Pyramid level";
  levelSlider.oninput = () => {
    writeSessionState(
      "level",
      levelSlider.valueAsNumber === partitionLevel ? null : levelSlider.valueAsNumber,
    );
    onChange();
  };

  /** @type {(name: keyof SessionState["layers"], label: string) => HTMLElement} */
  function renderLayerToggle(name, label) {
    const input = h("input", { checked: readSessionState("layers")[name] });
    input.onchange = () => {
      writeSessionState("layers", { ...readSessionState("layers"), [name]: input.checked });
      onChange();
    };
    return renderCheckbox(label, input);
  }
  return h(
    "section",
    { class: "controls" },
    objects.length > 0 && renderLayerToggle("objects", "Objects"),
    renderLayerToggle("regions", "Regions"),
    renderLayerToggle("graph", "Adjacency"),
    h("span", { class: "level" }, "Fine", levelSlider, "Coarse"),
  );
}
