// Duplicate groups. Each ListDuplicates call compares photos for 1 to 2 s and reports progress.

/** @import { CollectionClient } from "../api/collection-client.js" */
/** @import { Image } from "../api/types.js" */
import { h, setChildren } from "../ui/dom.js";
import { decodePath, formatCount, formatNumber } from "../ui/format.js";
import { renderIcon } from "../ui/icons.js";
import { renderEmptyState, renderErrorState, renderLoadingState } from "../ui/placeholders.js";
import { renderPhotoLink, renderThumbnail } from "../ui/thumbnail.js";
import { copyToClipboard } from "../ui/toast.js";

const PAGE_SIZE = 30; // groups

/**
 * @param {CollectionClient} client
 * @param {AbortSignal} signal
 */
export function renderDuplicates(client, signal) {
  const list = h("ul", { class: "entries duplicates", "aria-label": "Duplicates" });
  const footer = h("div", { class: "foot" });
  let pageToken = "";

  /** @type {(image: Image, index: number) => HTMLElement} */
  const renderMember = (image, index) =>
    renderPhotoLink(
      image.id,
      renderThumbnail(client, image, signal),
      h(
        "span",
        {},
        h("span", { class: "path" }, image.key),
        h("small", { class: "muted" }, ` ${image.width} × ${image.height} `),
        index === 0 && h("span", { class: "badge" }, "best"),
      ),
    );

  /** @param {{ images: Image[] }} group */
  function renderGroup({ images }) {
    const paths = images.slice(1).map(decodePath);
    const onclick = () =>
      copyToClipboard(paths.join("\n"), `Copied ${formatCount(paths.length, "path")}.`);
    const button = h(
      "button",
      { class: "quiet", onclick },
      renderIcon("copy"),
      "Copy the other paths",
    );
    return h("li", {}, images.map(renderMember), button);
  }

  async function loadMore() {
    setChildren(footer, renderLoadingState("Comparing photos…"));
    try {
      for (let groupCount = 0; !groupCount; ) {
        const page = await client.callRpc(
          "ListDuplicates",
          { pageSize: PAGE_SIZE, pageToken },
          signal,
        );
        const { step = "", done = 0, total = 0 } = page.progress ?? {};
        if (total)
          setChildren(
            footer,
            renderLoadingState(`${step}: ${formatNumber(done)} of ${formatNumber(total)}`),
          );
        list.append(...page.groups.map(renderGroup));
        [groupCount, pageToken] = [page.groups.length, page.nextPageToken];
        if (!pageToken)
          return setChildren(
            footer,
            !list.hasChildNodes() && renderEmptyState("copy", "No duplicates"),
          );
      }
      setChildren(footer, h("button", { onclick: loadMore }, "Show more"));
    } catch (error) {
      if (!signal.aborted)
        setChildren(
          footer,
          renderErrorState("Could not list the duplicates", error, loadMore, signal),
        );
    }
  }
  loadMore();
  const description =
    "Copies of one photo: identical, or resized, recompressed, cropped or retouched. Nothing here deletes a file.";
  return h(
    "section",
    { class: "card stack" },
    h("p", { class: "muted" }, description),
    list,
    footer,
  );
}
