"""A photo's binary codes and labels. They dominate write time, but need no database."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regio_indexer.arrays import Floats
from regio_indexer.batch import RegionBatch
from regio_indexer.describe.colours import compute_colour_fractions
from regio_indexer.label.labeller import Labeller
from regio_indexer.profiles.base import BinaryEncoder
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.labels import LabelRow, to_label_row


@dataclass(frozen=True)
class IndexEntry:
    photo_code: bytes
    colour_vector: Floats
    region_codes: Sequence[bytes]
    labels: LabelRow  # if the photo has no corrections
    revision: int  # of the classes and rules that produced `labels`


@dataclass(frozen=True)
class IndexEntryBuilder:
    binary_encoder: BinaryEncoder
    labeller: Labeller
    revision: int

    @classmethod
    def from_collection(cls, collection: CollectionSnapshot) -> "IndexEntryBuilder":
        return cls(collection.profile.binary_encoder, collection.labeller, collection.row.revision)

    def build_entry(self, photo: RegionBatch) -> IndexEntry:
        return IndexEntry(
            self.binary_encoder.encode_photo(photo.global_descriptors[0]).tobytes(),
            np.sqrt(compute_colour_fractions(photo.regions)).astype(np.float32),
            [code.tobytes() for code in self.binary_encoder.compute_index_codes(photo)],
            to_label_row(self.labeller.label_photo(photo), photo),
            self.revision,
        )


def build_index_entries(pickled_builder: bytes, photos: Sequence[RegionBatch]) -> list[IndexEntry]:
    """Run in a worker. An `IndexEntryBuilder` holds closures, so it is pickled by cloudpickle."""
    builder: IndexEntryBuilder = pickle.loads(pickled_builder)
    return [builder.build_entry(photo) for photo in photos]
