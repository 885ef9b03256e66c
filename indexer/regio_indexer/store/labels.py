"""Labels stored photos, applying their corrections, and writes the labels and derived data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

from pgvector import SparseVector

from regio_indexer.batch import RegionBatch
from regio_indexer.label.acpv import (
    ACPV_DIMENSION,
    UNLABELLED,
    Acpv,
    compute_acpv,
    compute_square_roots,
)
from regio_indexer.label.contents import iter_class_scores
from regio_indexer.label.corrections import MaskCorrection
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.label.labeller import LabellingResult
from regio_indexer.label.reduction import compute_label_mask
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import FieldMask, StoredBatch, from_png, read_batch, read_regions
from regio_sql.session import Session, to_array_literal
from regio_sql.vector_index import add_vectors
from regio_sql.vector_tables import ACPVS

MIN_INDEXED_PROBABILITY = 0.05  # a photo is indexed under each class of at least this probability


@dataclass(frozen=True)
class LabelRow:
    """A photo's stored label data, formatted as query parameters."""

    records: bytes
    contents: bytes
    class_ids: str
    matches: str
    candidates: str
    scored: str  # the class ids of `scores` and `counts`
    scores: str
    counts: str
    root: str  # the square root of the ACPV


def label_photos(
    session: Session, collection: CollectionSnapshot, photos: Mapping[int, RegionBatch]
) -> dict[int, LabellingResult]:
    corrected = _label_corrected_photos(session, collection, photos)
    return {
        i: corrected.get(i) or collection.labeller.label_photo(photo) for i, photo in photos.items()
    }


def to_label_row(result: LabellingResult, photo: RegionBatch) -> LabelRow:
    labels, scores = (
        result.labels,
        list(iter_class_scores(result.contents, MIN_INDEXED_PROBABILITY)),
    )
    return LabelRow(
        records=labels.tobytes(),
        contents=result.contents.tobytes(),
        class_ids=format_class_ids(labels["class_id"][compute_label_mask(labels)].tolist()),
        matches=format_class_ids(
            class_id for class_id, score, _ in scores if score >= MATCH_THRESHOLD
        ),
        candidates=format_class_ids(result.candidate_class_ids.tolist()),
        scored=to_array_literal(class_id for class_id, _, _ in scores),
        scores=to_array_literal(score for _, score, _ in scores),
        counts=to_array_literal(count for _, _, count in scores),
        root=to_sqrt_vector(compute_acpv(labels, photo.regions["counted"])).to_text(),
    )


def write_labels(
    session: Session,
    collection: CollectionSnapshot,
    photos: Mapping[int, RegionBatch],
    uncorrected: Mapping[int, LabelRow],
    is_first_write: bool = False,
) -> None:
    """Write the labels of `photos`.

    `uncorrected` has each photo's labels at the current revision, computed without corrections.
    """
    corrected = _label_corrected_photos(session, collection, photos)
    rows = {**uncorrected} | {i: to_label_row(result, photos[i]) for i, result in corrected.items()}
    _write_label_rows(session, collection, rows, is_first_write)


def relabel_photos(
    session: Session, collection: CollectionSnapshot, image_ids: Sequence[int]
) -> None:
    if photos := read_photos(session, image_ids):
        labelled = label_photos(session, collection, photos)
        _write_label_rows(
            session, collection, {i: to_label_row(labelled[i], photos[i]) for i in photos}
        )


def _label_corrected_photos(
    session: Session, collection: CollectionSnapshot, photos: Mapping[int, RegionBatch]
) -> dict[int, LabellingResult]:
    """Label only those of `photos` that have corrections."""
    corrections: dict[int, list[MaskCorrection]] = defaultdict(list)
    for row in session.fetch_rows("select_applicable_corrections", ids=list(photos)):
        outline = from_png(row.outline) > 0
        corrections[row.image_id].append(
            MaskCorrection(outline, row.class_id or UNLABELLED, row.is_object)
        )
    regions = read_regions(session, list(corrections)) if corrections else {}
    return {
        image_id: collection.labeller.label_photo(
            photos[image_id], photo_regions.pyramid, corrections[image_id]
        )
        for image_id, photo_regions in regions.items()
    }


def _write_label_rows(
    session: Session,
    collection: CollectionSnapshot,
    rows: Mapping[int, LabelRow],
    is_first_write: bool = False,
) -> None:
    values = {f.name: [getattr(row, f.name) for row in rows.values()] for f in fields(LabelRow)}
    for query in "set_labels", "add_class_scores" if is_first_write else "set_class_scores":
        session.run(query, revision=collection.row.revision, ids=list(rows), **values)
    add_vectors(session, ACPVS, list(rows), root=values["root"])


def read_photos(session: Session, image_ids: Sequence[int]) -> dict[int, StoredBatch]:
    """Read each of `image_ids` as a batch of one, with all fields and its current labels."""
    stored = read_batch(session, image_ids, ~FieldMask(0))
    return (
        {image_id: stored.select_photo(index) for index, image_id in enumerate(stored.ids.tolist())}
        if stored
        else {}
    )


def to_sqrt_vector(acpv: Acpv) -> SparseVector:
    return SparseVector(compute_square_roots(acpv), ACPV_DIMENSION)


def format_class_ids(class_ids: Iterable[int]) -> str:
    return to_array_literal(sorted(set(class_ids) - {UNLABELLED}))
