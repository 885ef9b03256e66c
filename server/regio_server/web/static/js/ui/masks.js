// Geometry of run-length encoded masks: smoothed contours and an interior point.

/** @import { Mask } from "../api/types.js" */

/** The side of the square SVG view box, which is stretched over the photo. */
export const VIEWBOX_SIZE = 1000;
const SMOOTHING_RADIUS = 2; // contour points on each side of the moving average

/**
 * Decode `mask` with one cell of zero padding, so that every mask cell has four neighbours.
 * @param {Mask} mask
 */
function decodePaddedMask({ width, height, runs }) {
  const stride = width + 2;
  const cells = new Uint16Array(stride * (height + 2));
  let offset = 0;
  runs.forEach((runLength, index) => {
    for (let cell = offset; index % 2 && cell < offset + runLength; cell++) {
      cells[cell + 2 * Math.floor(cell / width) + stride + 1] = 1;
    }
    offset += runLength;
  });
  return { cells, stride };
}

/**
 * Trace the mask boundary as closed paths of cell corners. A corner has the index of the cell to
 * its lower right.
 * @param {Uint16Array} cells
 * @param {number} stride
 */
function traceContours(cells, stride) {
  /** @type {Map<number, number[]>} */
  const edges = new Map();
  /** @type {(from: number, to: number) => void} */
  const addEdge = (from, to) => void edges.set(from, [...(edges.get(from) ?? []), to]);
  for (let cell = stride; cell < cells.length; cell++) {
    if (!cells[cell]) continue;
    const below = cell + stride;
    if (!cells[cell - stride]) addEdge(cell, cell + 1);
    if (!cells[cell + 1]) addEdge(cell + 1, below + 1);
    if (!cells[below]) addEdge(below + 1, below);
    if (!cells[cell - 1]) addEdge(below, cell);
  }
  const contours = [];
  for (const start of edges.keys()) {
    const contour = [];
    for (
      let corner = edges.get(start)?.pop();
      corner !== undefined;
      corner = edges.get(corner)?.pop()
    ) {
      contour.push(corner);
    }
    if (contour.length) contours.push(contour);
  }
  return contours;
}

/**
 * Apply a circular moving average. Coordinates on the image border (0 or 1) are unchanged.
 * @param {number[]} values Normalized coordinates along one axis.
 */
function smoothContour(values) {
  return values.map((value, index) => {
    if (value === 0 || value === 1) return value;
    let sum = 0;
    for (let offset = -SMOOTHING_RADIUS; offset <= SMOOTHING_RADIUS; offset++)
      sum += values.at((index + offset) % values.length) ?? 0;
    return sum / (2 * SMOOTHING_RADIUS + 1);
  });
}

/**
 * Build the SVG path data of the smoothed contours of `mask`.
 * @param {Mask} mask
 */
export function buildOutlinePath(mask) {
  const { cells, stride } = decodePaddedMask(mask);
  const paths = traceContours(cells, stride).map((contour) => {
    const xs = smoothContour(contour.map((corner) => ((corner % stride) - 1) / mask.width));
    const ys = smoothContour(
      contour.map((corner) => (Math.floor(corner / stride) - 1) / mask.height),
    );
    const points = xs.map(
      (x, index) => `${(VIEWBOX_SIZE * x).toFixed(1)} ${(VIEWBOX_SIZE * ys[index]).toFixed(1)}`,
    );
    return `M${points.join(" ")}Z`;
  });
  return paths.join("");
}

/**
 * Find the normalized point farthest from the boundary. A centroid can lie outside the mask.
 * @param {Mask} mask
 */
export function findInteriorPoint(mask) {
  const { cells: distances, stride } = decodePaddedMask(mask);
  for (let cell = 0; cell < distances.length; cell++) {
    if (distances[cell])
      distances[cell] = 1 + Math.min(distances[cell - 1], distances[cell - stride]);
  }
  let maxDistance = 0;
  /** @type {number[]} */
  let farthestCells = [];
  for (let cell = distances.length - 1; cell >= 0; cell--) {
    if (!distances[cell]) continue;
    distances[cell] = Math.min(
      distances[cell],
      1 + distances[cell + 1],
      1 + distances[cell + stride],
    );
    if (distances[cell] > maxDistance) [maxDistance, farthestCells] = [distances[cell], []];
    if (distances[cell] === maxDistance) farthestCells.push(cell);
  }
  const sortedCells = farthestCells.toSorted((a, b) => (a % stride) - (b % stride));
  const medianCell = sortedCells[sortedCells.length >> 1] ?? 0;
  return {
    x: ((medianCell % stride) - 0.5) / mask.width,
    y: (Math.floor(medianCell / stride) - 0.5) / mask.height,
  };
}
