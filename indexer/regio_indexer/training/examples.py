"""Builds a profile's training examples from photo files and their ground truth."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from regio_indexer import profiles
from regio_indexer.analysis import Analysis, analyse_photo, run_detection_stage
from regio_indexer.arrays import Bytes, Floats, Integers
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.weak_supervision import infer_pseudo_labels
from regio_indexer.errors import BadInputError, BadMaskError
from regio_indexer.profiles.base import BoxExample, Profile, RegionExample
from regio_indexer.segment.pyramid import Pyramid
from regio_indexer.segment.resample import resize_nearest
from regio_indexer.training.annotations import (
    ShapeAnnotation,
    assign_object_targets,
    rasterise_shapes,
)

VOID_VALUE = 255  # a mask's value for unlabelled pixels
ASPECT_RATIO_TOLERANCE = 0.02  # a mask may be scaled, but must have the photo's aspect ratio

# A mask file's bytes, the index of a photo-level class, or annotated shapes.
GroundTruth = bytes | int | ShapeAnnotation


@dataclass(frozen=True)
class TrainingPhoto:
    pixel_hash: bytes
    photo: RegionBatch
    class_indices: tuple[int, ...]  # the classes that it shows
    class_fractions: Floats | None  # (regions, classes), if it has a mask
    mask_values: frozenset[int] = frozenset()  # the distinct values in its mask
    void_fractions: Floats | None = None  # (regions,): the fraction with VOID_VALUE
    box_example: BoxExample | None = None  # if it has both annotated shapes and objects


def analyse_training_photo(
    data: bytes,
    ground_truth: GroundTruth,
    class_count: int,
    use_detection_stage: bool,
    version: str,
    runtime: profiles.RuntimeConfig,
) -> TrainingPhoto:
    analysis = analyse_photo(data, version, runtime)
    if use_detection_stage:  # so that the descriptors match those of stored photos
        detect = isinstance(ground_truth, ShapeAnnotation)
        regions = run_detection_stage(analysis.preview, analysis.regions, version, runtime, detect)
        analysis = replace(analysis, regions=regions)
    return build_training_photo(analysis, ground_truth, class_count, use_detection_stage)


def build_training_photo(
    analysis: Analysis, ground_truth: GroundTruth, class_count: int, use_detection_stage: bool
) -> TrainingPhoto:
    batch = analysis.regions.batch.without_objects
    if isinstance(ground_truth, ShapeAnnotation):
        return _build_from_shapes(analysis, ground_truth, class_count, use_detection_stage)
    if isinstance(ground_truth, int):
        return TrainingPhoto(analysis.pixel_hash, batch, (ground_truth,), None)
    mask = _read_mask(ground_truth, analysis.width, analysis.height, class_count)
    value_fractions = compute_class_fractions(analysis.regions.pyramid, mask, VOID_VALUE + 1)
    fractions, void_fractions = (
        value_fractions[:, :class_count].copy(),
        value_fractions[:, VOID_VALUE].copy(),
    )
    values = frozenset(np.flatnonzero(np.bincount(mask.ravel())).tolist())
    return TrainingPhoto(
        analysis.pixel_hash,
        batch,
        list_present_classes(fractions),
        fractions,
        values,
        void_fractions,
    )


def _build_from_shapes(
    analysis: Analysis, annotation: ShapeAnnotation, class_count: int, has_objects: bool
) -> TrainingPhoto:
    annotation = _align_annotation(annotation, analysis.width, analysis.height)
    size = annotation.width, annotation.height
    photo, box_example, fractions = analysis.regions.batch, None, None
    if photo.is_object.any():
        box_example = BoxExample(
            photo, assign_object_targets(annotation.shapes, photo, class_count)
        )
    if outlined := [shape for shape in annotation.shapes if shape.has_outline or not has_objects]:
        fractions = compute_class_fractions(
            analysis.regions.pyramid, rasterise_shapes(outlined, *size, class_count), class_count
        )
    class_indices = () if fractions is None else list_present_classes(fractions)
    return TrainingPhoto(
        analysis.pixel_hash,
        photo.without_objects,
        class_indices,
        fractions,
        box_example=box_example,
    )


def list_present_classes(class_fractions: Floats) -> tuple[int, ...]:
    return tuple(np.flatnonzero(class_fractions.any(axis=0)).tolist())


def compute_class_fractions(pyramid: Pyramid, mask: Bytes | Integers, class_count: int) -> Floats:
    """Return the (regions, classes) fraction of each region that each class covers in `mask`."""
    value_count = max(VOID_VALUE, class_count) + 1
    cells = pyramid.leaves.astype(np.intp) * value_count + resize_nearest(
        mask, pyramid.leaves.shape
    )
    leaf_count = pyramid.members.shape[1]
    leaf_counts = np.bincount(cells.ravel(), minlength=leaf_count * value_count).reshape(
        -1, value_count
    )
    counts = pyramid.members @ leaf_counts
    return np.asarray(counts[:, :class_count] / counts.sum(axis=1, keepdims=True), np.float32)


def build_examples(
    profile: Profile,
    photos: Sequence[TrainingPhoto],
    class_count: int,
    negative_photos: Sequence[RegionBatch],
) -> list[RegionExample]:
    """Return examples from the masks of `photos`, and from pseudo-labels for those without one.

    `negative_photos` are unlabelled photos that the pseudo-labelling uses as negatives.
    """
    masked = [
        RegionExample(photo.photo, photo.class_fractions)
        for photo in photos
        if photo.class_fractions is not None
    ]
    weak = [
        (photo.photo, photo.class_indices[0])
        for photo in photos
        if photo.class_fractions is None and photo.class_indices
    ]
    return masked + infer_pseudo_labels(profile, weak, class_count, negative_photos)


def _align_annotation(annotation: ShapeAnnotation, width: int, height: int) -> ShapeAnnotation:
    """Return `annotation` for an upright photo of `width` x `height`, or raise BadInputError."""
    size = annotation.width, annotation.height
    if not all(size) or _has_aspect_ratio(size, width, height):
        return annotation
    shapes = [
        replace(shape, box=shape.box_if_size_swapped)
        for shape in annotation.shapes
        if shape.box_if_size_swapped
    ]
    if len(shapes) == len(annotation.shapes) and _has_aspect_ratio(size, height, width):
        return replace(annotation, shapes=shapes)
    raise BadInputError(
        f"its labels are for a photo of {size[0]}x{size[1]}, and the upright photo is "
        f"{width}x{height}"
    )


def _has_aspect_ratio(size: tuple[int, int], width: int, height: int) -> bool:
    return abs(size[0] * height / (size[1] * width) - 1) <= ASPECT_RATIO_TOLERANCE


def _read_mask(data: bytes, width: int, height: int, class_count: int) -> Bytes:
    try:
        image = Image.open(io.BytesIO(data), formats=["PNG"])
        if image.mode not in ("1", "L", "P"):
            raise BadMaskError(f"its mask is {image.mode}; save it as 8-bit grey or with a palette")
        mask = np.asarray(image).astype(np.uint8)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadMaskError("its mask is not a readable PNG file") from error
    if not _has_aspect_ratio(image.size, width, height):
        raise BadMaskError(
            f"its mask is {image.width}x{image.height}, and the upright photo is {width}x{height}"
        )
    if (max_value := int(mask.max(where=mask != VOID_VALUE, initial=0))) >= class_count:
        raise BadMaskError(
            f"its mask has the value {max_value}, but the classes are numbered 0 to "
            f"{class_count - 1} (and {VOID_VALUE} is unlabelled)"
        )
    return mask
