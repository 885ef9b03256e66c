"""The interface of a query for similar regions, built from an example or from relevance marks."""

from dataclasses import dataclass
from typing import Protocol

from regio_indexer.arrays import Bools, Bytes, Floats, Integers
from regio_indexer.batch import RegionBatch
from regio_server.search.recall.budgets import CandidateBudget
from regio_server.search.recall.sources import CandidateSource


@dataclass(frozen=True)
class RegionSample:
    """One region, object or box."""

    descriptor: Bytes  # (1, width)
    detection: Bytes | None = None  # (1, width); only for an object


@dataclass(frozen=True)
class MarkedPhotos:
    """Photos with relevance marks."""

    photos: RegionBatch
    is_relevant: Bools  # (photos,)
    rows: Integers  # (photos, ROWS_PER_MARK): the regions and objects that each mark refers to
    example: RegionSample | None  # the query's example region, if any

    @property
    def example_descriptors(self) -> Bytes:
        """The example's descriptors, with shape (0 or 1, width)."""
        return self.example.descriptor if self.example else self.photos.descriptors[:0]


class RegionQuery(Protocol):
    def build_sources(self, budget: CandidateBudget) -> list[CandidateSource]: ...

    def compute_similarity(self, batch: RegionBatch) -> Floats:
        """Return (rows,) similarities, in standard deviations above that of a random region."""

    def compute_context_score(self, batch: RegionBatch, similarity: Floats) -> Floats:
        """Return (photos,) scores to add to the `similarity` of each photo's best row."""
