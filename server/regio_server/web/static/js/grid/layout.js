// Justified layout: the uncropped photos of a row have equal height and fill the width.

/** @typedef {{ x: number, y: number, width: number, height: number }} Frame */

/**
 * @typedef {object} Shape
 * @property {number} [aspect] Width / height. Absent for a heading, which fills a row.
 * @property {boolean} [small] Scales the row height by SMALL_ROW_SCALE.
 */

export const HEADING_HEIGHT_PX = 46;
const SMALL_ROW_SCALE = 0.72;

/**
 * Compute the frame of each shape, in pixels.
 * @param {Shape[]} shapes
 * @param {number} width
 * @param {number} rowHeight The target row height.
 * @param {number} gap
 */
export function computeLayout(shapes, width, rowHeight, gap) {
  /** @type {Frame[]} */
  const frames = [];
  for (let y = 0; frames.length < shapes.length; y += frames[frames.length - 1].height + gap) {
    const start = frames.length;
    if (!shapes[start].aspect) {
      frames.push({ x: 0, y, width, height: HEADING_HEIGHT_PX });
      continue;
    }
    const targetHeight = rowHeight * (shapes[start].small ? SMALL_ROW_SCALE : 1);
    const { aspects, height } = fitRow(shapes, start, width, targetHeight, gap);
    let x = 0;
    for (const aspect of aspects) {
      frames.push({ x, y, width: aspect * height, height });
      x += aspect * height + gap;
    }
  }
  return frames;
}

/**
 * @param {Shape[]} shapes
 * @param {number} start
 * @param {number} width
 * @param {number} targetHeight
 * @param {number} gap
 */
function fitRow(shapes, start, width, targetHeight, gap) {
  /** @type {number[]} */
  const aspects = [];
  let [aspectSum, height] = [0, Number.POSITIVE_INFINITY];
  while (height > targetHeight) {
    const aspect = shapes[start + aspects.length]?.aspect;
    // Leave the last row short rather than enlarge it.
    if (!aspect) return { aspects, height: height < 1.3 * targetHeight ? height : targetHeight };
    const nextHeight = (width - gap * aspects.length) / (aspectSum + aspect);
    if (height / targetHeight < targetHeight / nextHeight) break;
    aspects.push(aspect);
    [aspectSum, height] = [aspectSum + aspect, nextHeight];
  }
  return { aspects, height };
}

/**
 * Binary search for the first frame whose bottom edge is below `y`; `frames.length` if none.
 * @param {Frame[]} frames
 * @param {number} y
 */
export function findFirstFrameBelow(frames, y) {
  let [low, high] = [0, frames.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (frames[middle].y + frames[middle].height > y) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The index of the photo that the arrow `key` moves to from `fromIndex`, if any.
 * @param {Shape[]} shapes
 * @param {Frame[]} frames
 * @param {number} fromIndex
 * @param {string} key
 */
export function findNeighbourIndex(shapes, frames, fromIndex, key) {
  const step = key === "ArrowRight" || key === "ArrowDown" ? 1 : -1;
  const getCentreX = (/** @type {number} */ index) => frames[index].x + frames[index].width / 2;
  const computeDistanceX = (/** @type {number} */ index) =>
    Math.abs(getCentreX(index) - getCentreX(fromIndex));
  /** @type {number | undefined} */
  let bestIndex;
  for (let index = fromIndex + step; shapes[index]; index += step) {
    if (!shapes[index].aspect) continue;
    if (key === "ArrowLeft" || key === "ArrowRight") return index;
    if (frames[index].y === frames[fromIndex].y) continue;
    if (bestIndex !== undefined && frames[index].y !== frames[bestIndex].y) break;
    if (bestIndex === undefined || computeDistanceX(index) < computeDistanceX(bestIndex))
      bestIndex = index;
  }
  return bestIndex;
}
