// Progress of object detection, which the API calls `closerLook`.

/** @import { GetStatusResponse } from "../api/types.js" */
import { h } from "../ui/dom.js";
import { formatCount, formatDuration, formatNumber } from "../ui/format.js";
import { renderInlineError } from "../ui/placeholders.js";

/**
 * A one-line status, or "" if there is nothing to report.
 * @param {GetStatusResponse} status
 */
export function formatDetectionStatus({ closerLook, images }) {
  if (!closerLook?.waiting) return "";
  if (closerLook.failure) return "The search for objects is held up. See why.";
  if (!closerLook.running) return "";
  const progressText = `${formatNumber(images - closerLook.waiting)} of ${formatCount(images, "photo")}`;
  return `Looking for objects: ${progressText}${formatTimeLeft(closerLook.secondsLeft)}`;
}

/** @param {number | undefined} seconds */
const formatTimeLeft = (seconds) =>
  seconds === undefined ? "" : `, ${formatDuration(seconds)} left`;

/** @param {GetStatusResponse} status */
export function renderDetectionCard({ closerLook, images }) {
  if (!closerLook || !images) return;
  const { waiting, running, failure, secondsLeft } = closerLook;
  const state =
    (!waiting && "finished") || (failure && "held up") || (running ? "running" : "waiting");
  const progressText = `${formatNumber(images - waiting)} of ${formatCount(images, "photo")}`;
  return h(
    "section",
    { class: "card stack", "aria-label": "Closer look" },
    h(
      "p",
      { class: "row spread" },
      h("b", {}, "Closer look"),
      h("span", { class: `badge ${state}` }, state),
    ),
    waiting > 0 &&
      h("progress", { "aria-label": "Photos looked at", max: images, value: images - waiting }),
    h(
      "small",
      { class: "muted" },
      `${progressText}${state === "running" ? formatTimeLeft(secondsLeft) : ""}. `,
      "It finds the objects in each photo, and makes its labels surer. Searches work without it.",
    ),
    state === "held up" && renderInlineError(failure),
  );
}
