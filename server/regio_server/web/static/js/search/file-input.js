// Query photo input: file picker, drag and drop, and paste.

import { navigateTo } from "../state/url-state.js";
import { h } from "../ui/dom.js";
import { renderIconButton } from "../ui/icons.js";
import { buildNewSearchUrl } from "./query.js";
import { registerUpload } from "./uploads.js";

/** @param {FileList | null | undefined} files */
function searchWithFile(files) {
  if (files?.length) navigateTo(buildNewSearchUrl({ file: registerUpload(files[0]) }));
}

/** @param {AbortSignal} signal */
export function renderFileInput(signal) {
  // No `accept` filter, because browsers do not classify RAW files as images.
  const input = h("input", { type: "file", hidden: true });
  input.onchange = () => {
    searchWithFile(input.files);
    input.value = "";
  };
  const dropOverlay = h(
    "div",
    { class: "veil", hidden: true },
    "Drop a photo to find others like it",
  );

  /** @param {DragEvent} event */
  function handleDrag(event) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    dropOverlay.hidden =
      event.type === "drop" || (event.type === "dragleave" && !event.relatedTarget);
    if (event.type === "drop") searchWithFile(event.dataTransfer.files);
  }
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, handleDrag, { signal });
  }
  addEventListener("paste", (event) => searchWithFile(event.clipboardData?.files), { signal });
  return [
    renderIconButton("photo", "Search with a photo", () => input.click()),
    input,
    dropOverlay,
  ];
}
