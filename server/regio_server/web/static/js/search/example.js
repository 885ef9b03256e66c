// The card that shows the example photo, box or region of a query.

import { retryAfterOutage } from "../api/errors.js";
import { loadJpeg } from "../api/previews.js";
/** @import { CollectionClient } from "../api/collection-client.js" */
import { buildUrl, navigateTo, unsetParams } from "../state/url-state.js";
import { buildBoxStyle, parseBox } from "../ui/boxes.js";
import { h } from "../ui/dom.js";
import { getFileName } from "../ui/format.js";
import { renderIconButton } from "../ui/icons.js";
import { renderLink } from "../ui/link.js";
import { renderShape, renderShapeLayer } from "../ui/overlay.js";
import { createPalette } from "../ui/palette.js";
import { buildRevisedSearchUrl, EXAMPLE_PARAMS, parseInteger } from "./query.js";
import { annotateUpload, getUploadName } from "./uploads.js";

/**
 * @param {CollectionClient} client
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
export function renderExampleCard(client, params, signal) {
  const [like, file, box, region] = EXAMPLE_PARAMS.map((name) => params.get(name));
  const container = h("span", { class: "picture" });
  const name = h("small", {}, file ? getUploadName(file) : `photo ${like}`);

  async function loadExample() {
    const regionIds = region ? [parseInteger(region)] : [];
    const { annotation, preview } = file
      ? await annotateUpload(client, file, signal)
      : await client.callRpc("Annotate", { image: { id: parseInteger(like) }, regionIds }, signal);
    if (!file) name.textContent = getFileName(annotation.image);
    container.append(loadJpeg(h("img", { alt: "" }), preview));
    const [part, object] = [annotation.regions, annotation.objects].map((candidates) =>
      candidates.find(({ id }) => regionIds.includes(id)),
    );
    const exampleBox = box ? parseBox(box) : object?.box;
    if (exampleBox)
      container.append(h("span", { class: "marquee", style: buildBoxStyle(exampleBox) }));
    else if (part)
      container.append(renderShapeLayer(renderShape(part, createPalette()("example"))));
  }
  retryAfterOutage(loadExample, signal).catch(() => container.remove()); // the search reports the same error

  const exampleKind = (box && "box") || (region && "part") || "photo";
  const removeExample = () =>
    navigateTo(buildRevisedSearchUrl(unsetParams(...EXAMPLE_PARAMS, "good", "bad", "mark", "min")));
  return h(
    "div",
    { class: "example" },
    renderLink(
      () => buildUrl({ photo: file ? "file" : like, part: box ?? region }),
      { title: "Open it, to pick a part" },
      container,
      h("span", { class: "caption" }, h("b", {}, `Like this ${exampleKind}`), name),
    ),
    renderIconButton("close", "Remove the example", removeExample),
  );
}
