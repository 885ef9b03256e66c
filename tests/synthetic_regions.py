"""Pyramids with known geometry, built from letter grids, from boxes or at random."""

import numpy as np
from hypothesis import strategies as st

from regio_indexer.batch import RegionBatch
from regio_indexer.describe.boxes import measure_objects
from regio_indexer.describe.geometry import measure_regions
from regio_indexer.describe.topology import has_region
from regio_indexer.segment.pyramid import build_pyramid, from_levels

RGB_BY_COLOUR_NAME = {
    "black": (10, 10, 10),
    "grey": (128, 128, 128),
    "white": (245, 245, 245),
    "red": (210, 25, 30),
    "orange": (250, 140, 10),
    "yellow": (245, 225, 30),
    "green": (40, 160, 50),
    "blue": (30, 70, 210),
    "purple": (120, 40, 160),
    "pink": (250, 160, 200),
    "brown": (120, 75, 35),
}


def parse_pyramid(letter_grid, *levels):
    """Each letter, from "a", is a leaf. A level such as "ab c" lists the groups of letters."""
    cells = np.array([[ord(letter) - ord("a") for letter in row] for row in letter_grid.split()])
    letters = [chr(ord("a") + leaf) for leaf in range(cells.max() + 1)]
    cuts = [
        [
            next(index for index, group in enumerate(level.split()) if letter in group)
            for letter in letters
        ]
        for level in (" ".join(letters), *levels)
    ]
    return from_levels(cells, np.array(cuts), 0)


def compute_geometry(pyramid):
    return measure_regions(pyramid, np.zeros((*pyramid.leaves.shape, 3), np.uint8))


def build_box_regions(*coloured_boxes, side=100):
    """Return the regions of (colour, box) pairs, drawn in order on grey. The background is
    region 0, the boxes follow, and the last region is the whole photo."""
    cells, pixels = (
        np.zeros((side, side), int),
        np.full((side, side, 3), RGB_BY_COLOUR_NAME["grey"], np.uint8),
    )
    for leaf_id, (colour, box) in enumerate(coloured_boxes, start=1):
        x0, y0, x1, y1 = (round(edge * side) for edge in box)
        cells[y0:y1, x0:x1], pixels[y0:y1, x0:x1] = leaf_id, RGB_BY_COLOUR_NAME.get(colour, colour)
    leaves = np.arange(len(coloured_boxes) + 1)
    return measure_regions(from_levels(cells, np.array([leaves, leaves * 0]), 0), pixels).regions


def build_batch(photos):
    starts = np.cumsum([0, *map(len, photos)])
    empty = np.zeros((starts[-1], 0), np.uint8)
    return RegionBatch(starts, np.concatenate(photos), empty, empty[: len(photos)])


@st.composite
def generate_pyramids(draw):
    """Draw nested rectangles and noise pixels, so that leaves have holes and several components."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    height, width = draw(st.integers(1, 18)), draw(st.integers(1, 18))
    count = draw(st.integers(1, 30))
    cells = np.zeros((height, width), int)
    for _ in range(count):
        (y0, y1), (x0, x1) = np.sort(rng.integers(0, [[height + 1], [width + 1]], (2, 2)))
        for inset in range(rng.integers(1, 4)):
            cells[y0 + inset : max(y1 - inset, 0), x0 + inset : max(x1 - inset, 0)] = rng.integers(
                count
            )
    noise_mask = rng.random(cells.shape) < draw(st.sampled_from([0, 0.05, 0.5]))
    cells[noise_mask] = rng.integers(count, size=noise_mask.sum())
    cells = np.unique(cells, return_inverse=True)[1]
    sizes = sorted(draw(st.sets(st.integers(1, 30), min_size=1, max_size=4)), reverse=True)
    partition = draw(st.integers(0, len(sizes) - 1))
    return build_pyramid(cells, rng.random((cells.max() + 1, 3)), sizes, partition)


def classify_relation(regions, a, b):
    """The 9-intersection relation of region `a` to region `b`, from their stored sets."""
    first, second = regions[[a]], regions[[b]]
    touching = has_region(first["touching"], second)[0]
    within, encloses = (
        has_region(first["within"], second)[0],
        has_region(second["within"], first)[0],
    )
    if not has_region(first["overlapping"], second)[0]:
        return "meets" if touching else "disjoint"
    if within and encloses:
        return "equals"
    if within:
        return "covered by" if touching else "inside"
    if encloses:
        return "covers" if touching else "contains"
    return "overlaps"


def build_batch_with_objects(pyramid, *boxes):
    """Return a batch of one photo: the regions of `pyramid`, then one object per box."""
    pixels = np.zeros((*pyramid.leaves.shape, 3), np.uint8)
    objects = measure_objects(np.reshape(boxes, (-1, 4)), pyramid, pixels)
    return build_batch([np.concatenate([measure_regions(pyramid, pixels).regions, objects])])
