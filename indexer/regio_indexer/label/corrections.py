"""Applies manual corrections to regions and objects, which may differ from the corrected ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Bools, Floats, Integers, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.boxes import (
    compute_bounding_box,
    compute_iou,
    find_matching_object,
    to_grid_slices,
    unpack_boxes,
)
from regio_indexer.label.contents import CorrectionMasks
from regio_indexer.label.instances import MATCH_THRESHOLD, is_same_instance
from regio_indexer.label.reduction import PROBABILITY_SCALE, UNCORRECTED
from regio_indexer.regions import PhotoRegions
from regio_indexer.segment.pyramid import Pyramid
from regio_indexer.segment.resample import resize_nearest
from regio_indexer.tuning import INSTANCE_IOU_THRESHOLD

CONFIRM_COVERAGE, DENY_COVERAGE = 0.5, 0.3
BOX_MASK_SIZE = 512  # the side length, in cells, of a rasterised box


@dataclass(frozen=True)
class MaskCorrection:
    mask: Bools  # scaled to cover the whole photo
    label: int  # the class; 0 for none
    is_object: bool = False  # `mask` is an object's box


def split_corrections(
    corrections: Sequence[MaskCorrection], photo: RegionBatch
) -> tuple[list[MaskCorrection], dict[int, int]]:
    """Return the region corrections, and a map from each corrected object's row to its class.

    A correction whose object no longer exists applies to the regions in its box.
    """
    region_corrections, object_classes = [], {}
    for correction in corrections:
        if (
            correction.is_object
            and (row := find_matching_object(compute_bounding_box(correction.mask), photo.regions))
            is not None
        ):
            object_classes[row] = correction.label
        else:
            region_corrections.append(correction)
    return region_corrections, object_classes


def resolve_region_corrections(
    probabilities: Floats, pyramid: Pyramid, corrections: Sequence[MaskCorrection]
) -> tuple[Integers, Bools]:
    """Return `corrected_classes` and `denied` for `reduce_labels`. Later corrections win.

    Regions mostly inside a correction's mask take its class. A larger region is denied the class
    that the model predicted there, unless another of its leaves has that prediction too.
    """
    region_count, class_count = probabilities.shape
    corrected = np.full(region_count, UNCORRECTED)
    for correction in corrections:
        coverage, iou = _measure_mask_overlap(pyramid, correction.mask)
        corrected[(coverage > CONFIRM_COVERAGE) | (iou == iou.max())] = correction.label

    predicted = np.zeros((region_count, class_count + 1), bool)
    if class_count:
        predicted[np.arange(region_count), probabilities.argmax(axis=1) + 1] = True
    members = pyramid.members
    leaf_count = members.shape[1]
    is_corrected = (corrected != UNCORRECTED)[:leaf_count]
    in_corrected = (members & is_corrected) @ predicted[:leaf_count]
    in_uncorrected = (members & ~is_corrected) @ predicted[:leaf_count]
    denied = in_corrected & ~in_uncorrected
    denied[:, corrected[corrected > 0]] = False
    return corrected, denied


def build_correction_masks(
    probabilities: Floats,
    photo: RegionBatch,
    labels: Records,
    pyramid: Pyramid,
    object_classes: Mapping[int, int],
) -> CorrectionMasks:
    """Return masks, shaped like `probabilities`, for the corrected regions and objects.

    `labels` marks the corrected regions, and `object_classes` maps corrected object rows to
    classes. A corrected row has its class and no other. The classes that the model predicted there
    are also denied for the rows that largely overlap it.
    """
    regions, row_count = np.flatnonzero(labels["corrected"]), len(photo.regions)
    confirmed, denied = np.zeros((2, len(probabilities) + 1, row_count), bool)
    confirmed[labels["class_id"][regions, 0] * (labels["kept"][regions] > 0), regions] = True
    confirmed[list(object_classes.values()), list(object_classes)] = True
    denied[:, [*regions, *object_classes]] = True

    boxes = unpack_boxes(photo.regions)
    dropped_classes = labels["class_id"] * labels["dropped"] * labels["corrected"][:, None]
    for label in set(dropped_classes.ravel().tolist()) - {0}:
        mask = pyramid.members[(dropped_classes == label).any(axis=1)].any(axis=0)[pyramid.leaves]
        box_coverage = [
            mask[to_grid_slices(box, mask.shape)].mean() for box in boxes[len(labels) :]
        ]
        denied[label] |= (
            np.append(_measure_mask_overlap(pyramid, mask)[0], box_coverage) > DENY_COVERAGE
        )
    for region in regions:
        # A class can match through a region without being its label, and on several levels.
        scores = probabilities[:, [region]]
        overlapping = np.flatnonzero(pyramid.members @ pyramid.members[region])
        is_refuted = (scores >= MATCH_THRESHOLD) & ~confirmed[1:, [region]]
        denied[1:, overlapping] |= is_refuted & (
            probabilities[:, overlapping] <= scores + 1 / PROBABILITY_SCALE
        )
    for row in object_classes:
        inside = compute_iou(boxes, boxes[row]) > INSTANCE_IOU_THRESHOLD
        inside[: len(labels)] = (
            _measure_mask_overlap(pyramid, rasterise_box(boxes[row]))[0] > DENY_COVERAGE
        )
        # Objects that this one suppressed, such as a box around its head, must not replace it.
        is_duplicate = photo.is_object & [is_same_instance(box, boxes[row]) for box in boxes]
        is_suppressed = is_duplicate & (probabilities <= probabilities[:, [row]])
        denied[1:] |= (probabilities[:, [row]] >= MATCH_THRESHOLD) & (inside | is_suppressed)
    return CorrectionMasks(confirmed[1:], denied[1:])


def select_matching_rows(contents: Records, class_id: int, pyramid: Pyramid) -> list[int]:
    """Return the rows to correct so that `class_id` no longer matches, most probable first.

    A region that overlaps an earlier one is omitted: `build_correction_masks` denies both together.
    """
    is_match = (contents["class_id"] == class_id) & (
        contents["probability"] >= MATCH_THRESHOLD * PROBABILITY_SCALE
    )
    members, rows = pyramid.members, []
    covered_leaves = np.zeros(members.shape[1], bool)
    for row in contents["row"][is_match].tolist():
        if row >= len(members):  # an object
            rows.append(row)
        elif not covered_leaves @ members[row]:
            rows.append(row)
            covered_leaves |= members[row]
    return rows


def rasterise_box(box: Floats) -> Bools:
    mask = np.zeros((BOX_MASK_SIZE, BOX_MASK_SIZE), bool)
    mask[to_grid_slices(box, mask.shape)] = True
    return mask


def find_closest_row(regions: PhotoRegions, mask: Bools, is_object: bool) -> int:
    """Return the row of the region or object that a correction with `mask` refers to."""
    row = (
        find_matching_object(compute_bounding_box(mask), regions.batch.regions)
        if is_object
        else None
    )
    return find_closest_region(regions.pyramid, mask) if row is None else row


def find_closest_region(pyramid: Pyramid, mask: Bools) -> int:
    return int(_measure_mask_overlap(pyramid, mask)[1].argmax())


def _measure_mask_overlap(pyramid: Pyramid, mask: Bools) -> tuple[Floats, Floats]:
    """Return the fraction of each region that is inside `mask`, and its IoU with `mask`."""
    cells, leaf_count = pyramid.leaves.ravel(), pyramid.members.shape[1]
    mask = resize_nearest(mask, pyramid.leaves.shape)
    area = pyramid.members @ np.bincount(cells, minlength=leaf_count)
    intersection = pyramid.members @ np.bincount(cells, mask.ravel(), leaf_count)
    return intersection / area, intersection / (area + mask.sum() - intersection)
