"""Disk-backed storage of analysed training photos, and bounded stratified sampling of them."""

import heapq
import pickle
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np

from regio_indexer.errors import BadMaskError
from regio_indexer.profiles.base import BoxExample
from regio_indexer.training.examples import VOID_VALUE, TrainingPhoto, list_present_classes

MAX_SAMPLE_SIZE = 1000  # photos, which have about `linear_probe.MAX_ROWS` regions
MIN_PHOTOS_PER_CLASS = 30  # keeps rare classes in the sample

T = TypeVar("T")


class TrainingPhotoSpool:
    """A temporary file of photos. Add all photos first; it can then be iterated repeatedly."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._photo_count, self._mask_values = 0, set[int]()

    def __len__(self) -> int:
        return self._photo_count

    def __iter__(self) -> Iterator[TrainingPhoto]:
        offset = 0
        for _ in range(self._photo_count):
            self._file.seek(offset)
            photo, offset = pickle.load(self._file), self._file.tell()
            yield _convert_binary_mask(photo) if self._has_binary_masks else photo

    def add_photo(self, photo: TrainingPhoto) -> None:
        pickle.dump(photo, self._file)
        self._photo_count += 1
        self._mask_values |= photo.mask_values

    def validate_masks(self, class_names: Sequence[str], may_have_title: bool) -> None:
        """Raise BadMaskError if the values of all masks together do not fit `class_names`."""
        if self._has_binary_masks:
            if len(class_names) != 2:
                raise BadMaskError(
                    f"the masks hold only 0 and {VOID_VALUE}, so they need two classes, one for "
                    f"black and then one for white; the list has {len(class_names)}"
                )
        elif may_have_title and self._mask_values and len(class_names) - 1 not in self._mask_values:
            raise BadMaskError(
                f"no mask has the value {len(class_names) - 1}, for {class_names[-1]!r}, so the "
                f"class list's first line, {class_names[0]!r}, may be a title that would shift "
                "every class. If it is, delete it; if not, start each line with its number, from 0"
            )

    def close(self) -> None:
        self._file.close()

    @property
    def _has_binary_masks(self) -> bool:
        return self._mask_values == {0, VOID_VALUE}


def sample_region_photos(photos: Iterable[TrainingPhoto]) -> list[TrainingPhoto]:
    """Return a stratified sample of the `photos` that have a mask or a photo-level class."""
    return _sample_stratified(
        (replace(photo, box_example=None), photo.class_indices)
        for photo in photos
        if photo.class_fractions is not None or photo.class_indices
    )


def sample_box_examples(photos: Iterable[TrainingPhoto]) -> list[BoxExample]:
    """Return a stratified sample of the box examples of `photos`."""
    return _sample_stratified(
        (photo.box_example, list_present_classes(photo.box_example.targets == 1))
        for photo in photos
        if photo.box_example
    )


def _sample_stratified(photos: Iterable[tuple[T, tuple[int, ...]]]) -> list[T]:
    """Sample MAX_SAMPLE_SIZE of the (photo, class indices) pairs in `photos`, preserving order.

    Adds photos so that each class has at least MIN_PHOTOS_PER_CLASS, if that many exist.
    """
    rng = random.Random(0)
    heaps = defaultdict[int | None, list[tuple[float, int, T]]](list)
    for index, (photo, class_indices) in enumerate(photos):
        entry = rng.random(), index, photo
        for stratum in (None, *class_indices):
            heapq.heappush(heaps[stratum], entry)
            if len(heaps[stratum]) > (MAX_SAMPLE_SIZE if stratum is None else MIN_PHOTOS_PER_CLASS):
                heapq.heappop(heaps[stratum])
    kept = {index: photo for heap in heaps.values() for _, index, photo in heap}
    return [kept[index] for index in sorted(kept)]


def _convert_binary_mask(photo: TrainingPhoto) -> TrainingPhoto:
    if photo.class_fractions is None or photo.void_fractions is None:
        return photo
    fractions = np.column_stack([photo.class_fractions[:, 0], photo.void_fractions])
    return replace(photo, class_fractions=fractions, class_indices=list_present_classes(fractions))
