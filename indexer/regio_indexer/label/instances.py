"""Separates the instances of a class among overlapping regions and objects."""

import numba
import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.boxes import unpack_boxes
from regio_indexer.tuning import INSTANCE_CONTAINMENT_THRESHOLD, INSTANCE_IOU_THRESHOLD

MATCH_THRESHOLD = 0.5  # the minimum probability at which a photo or an object matches
# A row other than its photo's best is dropped below this probability, or this fraction of the best.
MIN_PROBABILITY, MIN_RELATIVE_PROBABILITY = 0.03, 0.3


def select_instances(probabilities: Floats, batch: RegionBatch) -> tuple[Floats, Bools]:
    """Return (concepts, rows) `probabilities` with improbable rows zeroed, and a distinct mask.

    Of two objects that are one instance, the less probable is dropped. Overlapping or adjacent
    regions are all kept, because any of them may satisfy a relation, but only one is distinct.
    """
    kept, regions = probabilities.astype(np.float32), batch.regions
    connected_bitsets, row_bits = (
        regions["sharing"] | regions["neighbours"],
        np.uint64(1) << regions["number"],
    )
    distinct: Bools = _suppress_non_maxima(
        kept, batch.row_offsets, unpack_boxes(regions), batch.is_object, connected_bitsets, row_bits
    )
    return kept, distinct


@numba.njit(cache=True, nogil=True)
def _suppress_non_maxima(
    probabilities: Floats,
    row_offsets: Integers,
    boxes: Floats,
    is_object: Bools,
    connected_bitsets: Integers,
    row_bits: Integers,
) -> Bools:
    distinct = np.zeros(probabilities.shape, np.bool_)
    for concept in range(len(probabilities)):
        scores = probabilities[concept]
        for photo in range(len(row_offsets) - 1):
            start, end = row_offsets[photo], row_offsets[photo + 1]
            best = start + scores[start:end].argmax()
            min_score, other_count = (
                max(MIN_PROBABILITY, MIN_RELATIVE_PROBABILITY * scores[best]),
                0,
            )
            for row in range(start, end):
                if row != best and scores[row] < min_score:
                    scores[row] = 0
                elif row != best:
                    other_count += 1
            if not other_count:
                distinct[concept, best] = scores[best] > 0
                continue
            rows = start + np.flatnonzero(scores[start:end])
            # A matching object outranks every region, regardless of the region's probability.
            ranks = scores[rows] + (is_object[rows] & (scores[rows] >= MATCH_THRESHOLD))
            rows = rows[np.argsort(-ranks, kind="mergesort")]
            for index, row in enumerate(rows):
                distinct[concept, row] = True
                for other in rows[:index]:
                    if not (is_object[row] or is_object[other]):
                        distinct[concept, row] &= not connected_bitsets[row] & row_bits[other]
                    elif distinct[concept, other] and is_same_instance(boxes[row], boxes[other]):
                        distinct[concept, row] = False
                if is_object[row] and not distinct[concept, row]:
                    scores[row] = 0
    return distinct


@numba.njit(cache=True, nogil=True, inline="always")
def is_same_instance(a: Floats, b: Floats) -> bool:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    intersection = max(width, 0) * max(height, 0)
    area_a, area_b = (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
    return bool(
        intersection
        > min(
            INSTANCE_IOU_THRESHOLD * (area_a + area_b - intersection),
            INSTANCE_CONTAINMENT_THRESHOLD * min(area_a, area_b),
        )
    )
