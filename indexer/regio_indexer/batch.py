"""The concatenated regions and objects of several photos, for vectorised matching."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from regio_indexer.arrays import Bools, Bytes, Floats, Integers, Records
from regio_indexer.describe.geometry import is_object

NO_DETECTIONS = np.zeros((0, 0), np.uint8)


@dataclass(frozen=True)
class RegionBatch:
    """Each photo's rows are its regions, followed by its objects, if any."""

    row_offsets: Integers  # (photos + 1,): photo i has rows row_offsets[i]:row_offsets[i + 1]
    regions: Records  # (rows,) of `describe.geometry.REGION_DTYPE`
    descriptors: Bytes  # (rows, the profile's descriptor size)
    global_descriptors: Bytes  # (photos, the profile's global descriptor size)
    # (objects, detection size): the detector's output for each object row
    detections: Bytes = field(default_factory=lambda: NO_DETECTIONS, kw_only=True)

    def __len__(self) -> int:
        return len(self.row_offsets) - 1

    @cached_property
    def photo_indices(self) -> Integers:
        """(rows,): the index of each row's photo."""
        return np.repeat(np.arange(len(self)), np.diff(self.row_offsets))

    @cached_property
    def is_object(self) -> Bools:
        return is_object(self.regions)

    @cached_property
    def has_objects(self) -> Bools:
        """(photos,) mask. Checks each photo's last row, because objects follow regions."""
        return self.is_object[self.row_offsets[1:] - 1]

    @cached_property
    def without_objects(self) -> Self:
        return self.select_rows(~self.is_object) if self.is_object.any() else self

    def get_row_slice(self, photo_index: int) -> slice:
        return slice(self.row_offsets[photo_index], self.row_offsets[photo_index + 1])

    def select_rows(self, mask: Bools) -> Self:
        """Return a batch of the same photos with only the rows where `mask` is true."""
        return replace(
            self,
            row_offsets=np.append(0, np.cumsum(mask))[self.row_offsets],
            regions=self.regions[mask],
            descriptors=self.descriptors[mask],
            detections=self.detections[mask[self.is_object][: len(self.detections)]],
        )

    def reduce_max(self, values: Floats) -> Floats:
        """Return the (..., photos) per-photo maxima of the (..., rows) `values`."""
        return np.asarray(np.maximum.reduceat(values, self.row_offsets[:-1], axis=-1))

    def find_best_rows(self, values: Floats) -> tuple[Floats, Integers]:
        """Return the per-photo maxima of `values`, and their row indices within each photo."""
        padded = self.pad_rows(values, -np.inf)
        return padded.max(axis=-1), padded.argmax(axis=-1)

    def pad_rows(self, values: Floats, fill_value: float) -> Floats:
        """Reshape (..., rows) `values` to (..., photos, max rows), padded with `fill_value`."""
        local_rows = np.arange(len(self.photo_indices)) - self.row_offsets[self.photo_indices]
        shape = (*values.shape[:-1], len(self), int(local_rows.max(initial=0)) + 1)
        padded = np.full(shape, fill_value, values.dtype)
        padded[..., self.photo_indices, local_rows] = values
        return padded


def concatenate_batches(batches: Sequence[RegionBatch]) -> RegionBatch:
    detections = [batch.detections for batch in batches if len(batch.detections)]
    return RegionBatch(
        np.cumsum([0, *(count for batch in batches for count in np.diff(batch.row_offsets))]),
        np.concatenate([batch.regions for batch in batches]),
        np.concatenate([batch.descriptors for batch in batches]),
        np.concatenate([batch.global_descriptors for batch in batches]),
        detections=np.concatenate(detections or [NO_DETECTIONS]),
    )
