"""The parameters of a search request."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from regio_indexer.arrays import Box
from regio_server.images.filters import ImageFilter
from regio_server.search.match.regions import MatchingRule
from regio_server.search.spatial import SpatialQuery

SearchMethod = Literal["combined", "acpv", "regions", "global"]


@dataclass(frozen=True)
class ExampleImage:
    photo: bytes | int  # file contents, or a stored photo's id
    part: Box | int | None = None  # a box, or the row index of a region or object


@dataclass(frozen=True)
class RelevanceMark:
    image_id: int
    row_index: int | None = None


@dataclass(frozen=True)
class MatchingOptions:
    rule: MatchingRule
    layout_weight: float
    appearance_weight: float = 1.0
    colour_weight: float = 0.0
    shape_weight: float = 0.0


@dataclass(frozen=True)
class SearchSpec:
    matching: MatchingOptions
    limit: int
    text: str = ""
    typed: str = ""
    where: SpatialQuery | None = None
    sketch: SpatialQuery | None = None
    example: ExampleImage | None = None
    avoid: Sequence[str] = ()
    filter: ImageFilter = field(default_factory=ImageFilter)
    method: SearchMethod = "combined"
    relevant: Sequence[RelevanceMark] = ()
    irrelevant: Sequence[RelevanceMark] = ()
    min_score: float = 0.0
    seen_ids: frozenset[int] = frozenset()  # returned on earlier pages

    @property
    def is_listing(self) -> bool:
        """Whether the request has no clause that scores photos."""
        return not (self.has_text_clause or self.example or self.relevant)

    @property
    def has_text_clause(self) -> bool:
        """Whether a clause decides which photos match. With an `example`, labels only filter."""
        has_labels = self.filter.labels and not self.example
        return bool(self.text or self.typed or self.where or self.sketch or has_labels)
