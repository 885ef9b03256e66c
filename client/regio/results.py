"""The client's result types, and their conversion from protobuf messages."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from regio.errors import RegioError
from regio.notebook import (
    ANNOTATION_HEIGHT,
    HIT_HEIGHT,
    MAX_RENDERED_HITS,
    render_figure,
    render_gallery,
)
from regio_api.paths import unescape_path
from regio_api.v1 import annotations_pb2, common_pb2, search_pb2

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from pandas import DataFrame

MATCH_THRESHOLD = 0.5
"""The minimum score at which a photo matches a text query."""

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, as fractions of the upright photo from its top left."""


@dataclass(frozen=True)
class Image:
    """A stored photo. `id` and `key` both identify it within its collection."""

    id: int
    key: str
    path: str | None  # None for an upload
    width: int  # in pixels, after orientation is applied
    height: int
    taken: datetime | None
    camera: str | None
    metadata: dict[str, Any]
    _: KW_ONLY
    taken_source: str | None = None  # sidecar, exif, xmp, iptc, png, raw, takeout or name
    title: str | None = None
    caption: str | None = None
    keywords: list[str] = field(default_factory=list)
    rating: int | None = None  # 1 to 5 stars, or -1 for rejected
    turned_by_sidecar: bool = False  # the orientation comes from a sidecar, not from the file
    sha256: str = ""  # hexadecimal digest of the file as it was indexed


@dataclass(frozen=True)
class MatchedRegion:
    """A region or object that caused a hit."""

    id: int
    box: Box
    labels: list[str]
    term: str  # the query term that it matched; empty for a query by example
    is_object: bool = False


@dataclass(frozen=True)
class Hit(Image):
    """A search result: the fields of `Image`, with a score and the matched regions."""

    score: float  # from 0 to 1
    regions: list[MatchedRegion]
    parts: dict[str, float] = field(default_factory=dict, kw_only=True)  # with `explain`
    copies: list[Image] = field(default_factory=list, kw_only=True)  # collapsed duplicates
    # The metadata fields that contain the query's words: keyword, title, caption or name.
    mentioned_in: list[str] = field(default_factory=list, kw_only=True)


@dataclass(frozen=True)
class Stage:
    """One stage of a search, with its photo count and duration."""

    name: str
    source: str
    photos: int
    seconds: float


class Hits(list[Hit]):
    """A list of `Hit`, best first, with attributes that describe the search."""

    # A slot keeps `_load_preview` out of vars(), copies and pickles.
    __slots__ = ("__dict__", "_load_preview")
    _load_preview: Callable[[int], bytes]

    next_page: str | None = None  # pass it as `page=`, with the same query
    reading: str = ""  # how `typed` or `where` was parsed
    suggestion: str = ""  # the query with corrected spelling, if a word looks misspelt
    notes: tuple[str, ...] = ()
    matches: int | None = None  # the number of photos that score 0.5 or more; None without text
    matches_exact: bool = False  # if False, `matches` is a lower bound
    stages: tuple[Stage, ...] = ()  # with `explain`

    def to_dataframe(self) -> "DataFrame":
        """Return a pandas DataFrame with one row per hit."""
        return to_dataframe(self)

    def _repr_html_(self) -> str | None:
        """Return None, for plain text, if previews are unavailable, as after `Client.close`."""
        if not (self and hasattr(self, "_load_preview")):
            return None
        try:
            figures = [self._render_hit(hit) for hit in self[:MAX_RENDERED_HITS]]
        except RegioError:
            return None
        return render_gallery(figures, omitted_count=len(self) - len(figures))

    def _render_hit(self, hit: Hit) -> str:
        boxes = [(region.box, region.term or " / ".join(region.labels)) for region in hit.regions]
        if self.matches is not None and hit.score < MATCH_THRESHOLD:
            boxes = []
        jpeg, caption = self._load_preview(hit.id), f"{hit.score:.2f} {hit.key}"
        return render_figure(jpeg, hit.width / hit.height, boxes, caption, HIT_HEIGHT)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


@dataclass(frozen=True)
class Candidate:
    """One of a region's three most probable classes."""

    name: str
    probability: float  # after the consistency rules are applied
    prior: float  # before the rules are applied
    dropped: bool  # a rule or a correction removed it from the labels
    against: str | None  # the other class of the rule that lowered its probability
    consistency: float | None  # the value of that rule


@dataclass(frozen=True)
class Region:
    """A segment of a photo, with its labels and its mask."""

    id: int
    labels: list[str]  # best first; empty if the region is unlabelled
    candidates: list[Candidate]  # its labels come first
    corrected: bool
    box: Box
    area: float
    parent: int | None
    levels: tuple[int, int]  # the finest and the coarsest pyramid level that contain it
    _encoded_mask: common_pb2.Mask = field(repr=False, compare=False)
    _image_size: tuple[int, int] = field(repr=False, compare=False)

    @cached_property
    def mask(self) -> "NDArray[np.bool_]":
        """The boolean mask, with the (height, width) of the upright photo. Requires NumPy."""
        return self.mask_at(*self._image_size)

    @property
    def grid_size(self) -> tuple[int, int]:
        """The (width, height), in cells, of the grid on which the mask is stored."""
        return self._encoded_mask.width, self._encoded_mask.height

    def mask_at(self, width: int, height: int) -> "NDArray[np.bool_]":
        """Return the boolean mask resampled to shape (`height`, `width`). Requires NumPy."""
        import numpy as np

        grid = self._encoded_mask
        cells = np.repeat(np.arange(len(grid.runs)) % 2 == 1, np.array(grid.runs, np.intp))
        rows = (2 * np.arange(height) + 1) * grid.height // (2 * height)
        columns = (2 * np.arange(width) + 1) * grid.width // (2 * width)
        return cells.reshape(grid.height, grid.width)[:, columns][rows]


@dataclass(frozen=True)
class Object:
    """A detected object. Its `id` is accepted wherever a region id is."""

    id: int
    label: str
    score: float  # 0.5 or more
    box: Box
    corrected: bool


@dataclass(frozen=True)
class Match:
    """A class that a photo shows."""

    label: str
    score: float  # 0.5 or more
    count: int
    # The objects and regions, on any level, that cause the match. Correct them to remove it.
    region_ids: list[int] = field(default_factory=list, compare=False)


@dataclass(frozen=True)
class Annotation:
    """The labelled regions, objects and matching classes of one photo."""

    image: Image
    regions: list[Region]
    acpv: dict[str | None, float]  # the share of each class; the key None is for unlabelled area
    partition_level: int
    borders: list[tuple[int, int, float]]  # two region ids, and border length in photo sides
    preview: bytes = field(repr=False)  # JPEG
    objects: list[Object]  # highest score first
    contents: list[Match]  # highest score first
    notes: tuple[str, ...] = ()
    awaits_closer_look: bool = False  # detection has not run, so its objects are unknown

    def to_dataframe(self) -> "DataFrame":
        """Return a pandas DataFrame with one row per object and per region label."""
        return to_dataframe([self])

    def _repr_html_(self) -> str | None:
        """Render the preview with the objects or, if there are none, the labelled regions."""
        if not self.preview:
            return None
        boxes = [(item.box, f"{item.label} {item.score:.2f}") for item in self.objects]
        boxes = boxes or [(r.box, " / ".join(r.labels)) for r in self.regions if r.labels]
        aspect_ratio = self.image.width / self.image.height
        return render_figure(self.preview, aspect_ratio, boxes, self.image.key, ANNOTATION_HEIGHT)


@dataclass(frozen=True)
class Correction:
    """A manual label for a region or object."""

    id: int
    image_id: int | None  # None if its photo has been removed
    key: str
    label: str | None
    teaches: bool
    orphaned: bool


@dataclass(frozen=True)
class Change:
    """A photo that starts or stops matching a class."""

    image_id: int
    key: str
    label: str


@dataclass(frozen=True)
class Effect:
    """The changes that an edit causes."""

    photos: int
    labels: int  # of regions and objects
    estimated: bool
    gained: int = 0  # the number of (photo, class) pairs that start matching
    lost: int = 0
    gains: tuple[Change, ...] = ()  # only the largest changes
    losses: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Taught:
    """The result of `Collection.teach`."""

    correction_id: int | None  # None in a dry run
    effect: Effect  # on the other photos


@dataclass(frozen=True)
class Token:
    """The name and permissions of an access token, without its secret."""

    name: str
    can_write: bool
    revoked: bool
    disabled: bool  # by a restore, until it is enabled
    can_fetch_originals: bool
    collections: list[str]  # the collections that it may access; empty means all


@dataclass(frozen=True)
class ExportLabel:
    """One label of a region or object: a row of an export or a DataFrame."""

    target: Region | Object
    name: str
    score: float
    rank: int = 1  # a region may have a second label

    @property
    def source(self) -> str:
        return "correction" if self.target.corrected else "model"


BOX_COLUMNS = "x0", "y0", "x1", "y1"
LABEL_COLUMNS = "image_id", "key", "path", "kind", "id", "label", "score", "corrected", *BOX_COLUMNS
HIT_COLUMNS = [hit_field.name for hit_field in fields(Hit)]


def iterate_labels(annotation: Annotation, objects: bool) -> Iterator[ExportLabel]:
    """Yield the labels of the regions of `annotation` or, with `objects`, of its objects."""
    if objects:
        yield from (ExportLabel(item, item.label, item.score) for item in annotation.objects)
        return
    for region in annotation.regions:
        for rank, label in enumerate(region.candidates[: len(region.labels)], start=1):
            yield ExportLabel(region, label.name, label.probability, rank)


def to_dataframe(results: Iterable[Image] | Iterable[Annotation]) -> "DataFrame":
    """Return `results` as a pandas DataFrame.

    Hits and photos give one row each. An annotation gives one per object and per region label.
    """
    from pandas import DataFrame

    rows: list[dict[str, Any]] = []
    for result in results:
        rows += _iterate_label_rows(result) if isinstance(result, Annotation) else [asdict(result)]
    if not rows:  # keep the columns, so that selecting one does not fail on an empty result
        return DataFrame(columns=HIT_COLUMNS if isinstance(results, Hits) else list(LABEL_COLUMNS))
    return DataFrame(rows)


def _iterate_label_rows(annotation: Annotation) -> Iterator[dict[str, Any]]:
    photo = annotation.image.id, annotation.image.key, annotation.image.path
    for kind in ("object", "region"):
        for label in iterate_labels(annotation, objects=kind == "object"):
            values = kind, label.target.id, label.name, label.score, label.target.corrected
            yield dict(zip(LABEL_COLUMNS, (*photo, *values, *label.target.box), strict=True))


def unfolded(hits: Iterable[Hit]) -> list[Hit]:
    """Expand `hits` to one hit per file: each copy follows its hit, with its score and regions."""
    files = (replace(hit, **vars(image)) for hit in hits for image in (hit, *hit.copies))
    return [replace(file, copies=[]) for file in files]


def to_image(image: common_pb2.Image) -> Image:
    return Image(
        image.id,
        image.key,
        unescape_path(image.path) or None,
        image.width,
        image.height,
        datetime.fromisoformat(image.taken) if image.taken else None,
        image.camera or None,
        json.loads(image.metadata_json),
        taken_source=image.taken_source or None,
        title=image.title or None,
        caption=image.caption or None,
        keywords=list(image.keywords),
        rating=image.rating or None,
        turned_by_sidecar=image.turned_by_sidecar,
        sha256=image.sha256,
    )


def to_hit(hit: search_pb2.Hit) -> Hit:
    regions = [
        MatchedRegion(
            region.region_id,
            _to_box(region.box),
            list(region.labels),
            region.term,
            region.is_object,
        )
        for region in hit.regions
    ]
    parts = {part.clause: part.score for part in hit.parts}
    copies = list(map(to_image, hit.copies))
    return Hit(
        **vars(to_image(hit.image)),
        score=hit.score,
        regions=regions,
        parts=parts,
        copies=copies,
        mentioned_in=list(hit.mentioned_in),
    )


def to_effect(effect: common_pb2.Effect) -> Effect:
    gains, losses = (
        tuple(Change(change.image_id, change.key, change.label) for change in changes)
        for changes in (effect.gains, effect.losses)
    )
    counts = effect.photos, effect.labels, effect.estimated, effect.gained, effect.lost
    return Effect(*counts, gains, losses)


def to_annotation(
    message: annotations_pb2.Annotation, preview: bytes = b"", notes: Iterable[str] = ()
) -> Annotation:
    image = to_image(message.image)
    regions = [
        Region(
            region.id,
            [label.name for label in region.labels],
            _to_candidates([*region.labels, *region.runners_up]),
            region.corrected,
            _to_box(region.box),
            region.area,
            region.parent_id if region.HasField("parent_id") else None,
            (region.first_level, region.last_level),
            region.mask,
            (image.width, image.height),
        )
        for region in message.regions
    ]
    acpv = {entry.label or None: entry.share for entry in message.acpv}
    borders = [(border.region_a, border.region_b, border.length) for border in message.borders]
    objects = [Object(o.id, o.label, o.score, _to_box(o.box), o.corrected) for o in message.objects]
    contents = [Match(m.label, m.score, m.count, list(m.region_ids)) for m in message.contents]
    level = message.partition_level
    return Annotation(
        image,
        regions,
        acpv,
        level,
        borders,
        preview,
        objects,
        contents,
        tuple(notes),
        message.awaits_closer_look,
    )


def _to_candidates(labels: Iterable[annotations_pb2.Label]) -> list[Candidate]:
    return [
        Candidate(
            label.name,
            label.probability,
            label.prior,
            label.dropped,
            label.against or None,
            label.consistency if label.HasField("consistency") else None,
        )
        for label in labels
    ]


def _to_box(box: common_pb2.Box) -> Box:
    return box.x0, box.y0, box.x1, box.y1
