"""The segmentation and descriptors of one photo."""

from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Bytes, Records
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.geometry import Geometry
from regio_indexer.segment.pyramid import Pyramid


@dataclass(frozen=True)
class DetectedObjects:
    """Class-agnostic detected objects. Their row indices follow those of the regions."""

    geometry: Records  # of `describe.geometry.REGION_DTYPE`
    descriptors: Bytes  # in the same format as region descriptors
    detections: Bytes  # the detector's output for each object


@dataclass(frozen=True)
class PhotoRegions:
    pyramid: Pyramid
    geometry: Geometry
    descriptors: Bytes
    global_descriptor: Bytes
    objects: DetectedObjects | None = None  # None until the detection stage has run

    @property
    def batch(self) -> RegionBatch:
        regions, global_descriptors = self.geometry.regions, self.global_descriptor[None]
        if not self.objects:
            return RegionBatch(
                np.array([0, len(regions)]), regions, self.descriptors, global_descriptors
            )
        rows = np.concatenate([regions, self.objects.geometry])
        descriptors = np.concatenate([self.descriptors, self.objects.descriptors])
        row_offsets, detections = np.array([0, len(rows)]), self.objects.detections
        return RegionBatch(
            row_offsets, rows, descriptors, global_descriptors, detections=detections
        )
