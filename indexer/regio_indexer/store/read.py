"""Reads stored analyses into arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Any, Self

import cv2
import numpy as np

from regio_indexer.analysis import Analysis
from regio_indexer.arrays import Bools, Bytes, Integers, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.geometry import BORDER_DTYPE, REGION_DTYPE, Geometry
from regio_indexer.label.contents import CONTENTS_DTYPE
from regio_indexer.label.reduction import LABELS_DTYPE
from regio_indexer.regions import DetectedObjects, PhotoRegions
from regio_indexer.segment.pyramid import Pyramid
from regio_sql.session import Session, to_array_literal


class FieldMask(Flag):
    """The optional fields to read, in addition to region geometry and labels."""

    DESCRIPTORS = auto()  # 25 kB per photo, and 35 kB more with objects
    OBJECTS = auto()
    CONTENTS = auto()
    GLOBAL_DESCRIPTOR = auto()  # implied by DESCRIPTORS


@dataclass(frozen=True)
class StoredBatch(RegionBatch):
    """A batch of stored photos. Descriptors that were not read have no columns."""

    ids: Integers  # (photos,)
    labels: Records  # (rows,) of LABELS_DTYPE
    contents: Sequence[bytes]  # each photo's CONTENTS_DTYPE records, if they were read

    def select_rows(self, mask: Bools) -> Self:
        return replace(super().select_rows(mask), labels=self.labels[mask])

    def select_photo(self, photo_index: int) -> "StoredBatch":
        rows, photo_slice = self.get_row_slice(photo_index), slice(photo_index, photo_index + 1)
        object_offset, object_count = (
            int(self.is_object[: rows.start].sum()),
            int(self.is_object[rows].sum()),
        )
        return StoredBatch(
            np.array([0, rows.stop - rows.start]),
            self.regions[rows],
            self.descriptors[rows],
            self.global_descriptors[photo_slice],
            self.ids[photo_slice],
            self.labels[rows],
            self.contents[photo_slice],
            detections=self.detections[object_offset : object_offset + object_count],
        )


def read_batch(
    session: Session, image_ids: Sequence[int], field_mask: FieldMask = FieldMask.DESCRIPTORS
) -> StoredBatch | None:
    """Read the `image_ids` that are in the session's collection, in order; None if none are."""
    field_flags = {name.lower(): flag in field_mask for name, flag in FieldMask.__members__.items()}
    rows_by_id = {
        row.image_id: row
        for row in session.fetch_rows(
            "select_batch", ids=to_array_literal(image_ids), **field_flags
        )
    }
    rows = [rows_by_id[image_id] for image_id in image_ids if image_id in rows_by_id]
    if not rows:
        return None
    counts = [(len(row.regions) + len(row.objects)) // REGION_DTYPE.itemsize for row in rows]
    object_count = sum(len(row.objects) for row in rows) // REGION_DTYPE.itemsize
    labels = (
        row.labels[: count * LABELS_DTYPE.itemsize] for row, count in zip(rows, counts, strict=True)
    )
    return StoredBatch(
        np.cumsum([0, *counts]),
        np.frombuffer(
            b"".join(data for row in rows for data in (row.regions, row.objects)), REGION_DTYPE
        ),
        _to_byte_matrix(
            [data for row in rows for data in (row.descriptors, row.object_descriptors)],
            sum(counts),
        ),
        _to_byte_matrix([row.global_descriptor for row in rows], len(rows)),
        np.array([row.image_id for row in rows]),
        np.frombuffer(b"".join(labels), LABELS_DTYPE),
        [row.contents for row in rows],
        detections=_to_byte_matrix(
            [row.detections for row in rows], object_count * field_flags["descriptors"]
        ),
    )


def read_regions(session: Session, image_ids: Sequence[int]) -> dict[int, PhotoRegions]:
    return {
        row.image_id: _unpack_regions(row)
        for row in session.fetch_rows("select_analyses", ids=list(image_ids))
    }


def read_labels(session: Session, image_ids: Sequence[int]) -> dict[int, tuple[Records, Records]]:
    """Return each photo's LABELS_DTYPE and CONTENTS_DTYPE records, by image id."""
    return {
        row.image_id: (
            np.frombuffer(row.records, LABELS_DTYPE),
            np.frombuffer(row.contents, CONTENTS_DTYPE),
        )
        for row in session.fetch_rows("select_labels", ids=list(image_ids))
    }


def read_analysis(session: Session, image_id: int, version: str) -> Analysis:
    (row,) = session.fetch_rows("select_analysis_source", id=image_id)
    width, height, pixel_hash, preview = row
    regions = read_regions(session, [image_id])[image_id]
    return Analysis(version, width, height, pixel_hash, preview, regions)


def to_png(grid: Bytes) -> bytes:
    return cv2.imencode(".png", grid)[1].tobytes()


def from_png(data: bytes) -> Bytes:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)


def _unpack_regions(row: Any) -> PhotoRegions:
    regions = np.frombuffer(row.regions, REGION_DTYPE)
    spans = np.stack([regions["first_level"], regions["last_level"]], axis=1)
    descriptors, objects = _to_byte_matrix([row.descriptors], len(regions)), None
    if row.detection_done:
        geometry = np.frombuffer(row.objects, REGION_DTYPE)
        object_descriptors = np.frombuffer(row.object_descriptors, np.uint8).reshape(
            -1, descriptors.shape[1]
        )
        objects = DetectedObjects(
            geometry, object_descriptors, _to_byte_matrix([row.detections], len(geometry))
        )
    return PhotoRegions(
        Pyramid(from_png(row.leaves), regions["parent"], spans, row.partition_level),
        Geometry(regions, np.frombuffer(row.borders, BORDER_DTYPE)),
        descriptors,
        np.frombuffer(row.global_descriptor, np.uint8),
        objects,
    )


def _to_byte_matrix(packed: Sequence[bytes], row_count: int) -> Bytes:
    values = np.frombuffer(b"".join(packed), np.uint8)
    return values.reshape(row_count, len(values) // max(row_count, 1))
