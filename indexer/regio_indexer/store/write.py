"""Bulk writes of analysed photos. The caller's transaction makes them atomic."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from regio_indexer.analysis import Analysis
from regio_indexer.decode import DECODER_VERSION
from regio_indexer.decode.orientation import compute_relative_orientation
from regio_indexer.errors import VersionError
from regio_indexer.metadata.normalisation import (
    normalise_filename,
    normalise_keyword,
    normalise_text,
)
from regio_indexer.metadata.sidecars import ExternalMetadata
from regio_indexer.regions import PhotoRegions
from regio_indexer.store.analyses import (
    PrecomputedEntries,
    remove_from_index,
    restore_to_index,
    write_analyses,
)
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.correction_transfer import (
    adopt_orphaned_corrections,
    transfer_corrections,
    update_example_descriptors,
)
from regio_indexer.store.identity import ImageRow, WriteOutcome, resolve_file_identity
from regio_indexer.store.index_entries import IndexEntry
from regio_indexer.store.labels import relabel_photos
from regio_sql.session import Session

MAX_FILENAME_LENGTH = 255  # characters; normalisation can expand a name past the B-tree entry limit


@dataclass(frozen=True)
class SourceFile:
    key: str
    size: int
    content_hash: bytes
    root: str | None = None  # None for an upload
    version: str = ""
    metadata: str | None = None  # JSON; None keeps what is stored
    moved_from: Sequence[str] = ()
    stamp: str = ""
    outside: ExternalMetadata = field(default_factory=ExternalMetadata)

    @property
    def orientation(self) -> int | None:
        """The orientation from the file's sidecar, if any."""
        return self.outside.overrides.orientation or None


def write_photos(
    session: Session,
    collection: CollectionSnapshot,
    photos: Sequence[tuple[SourceFile, Analysis]],
    precomputed: Sequence[IndexEntry | None] = (),
) -> list[tuple[int, WriteOutcome]]:
    """Write `photos`, and return each one's id and outcome, as if they were written sequentially.

    `precomputed` has the index entries that were already built for `photos`, in the same order.
    """
    if ids := insert_if_new(session, collection, photos):
        analyses = {i: analysis for i, (_, analysis) in zip(ids, photos, strict=True)}
        write_analyses(session, collection, analyses, dict(zip(ids, precomputed, strict=False)))
        return [(image_id, WriteOutcome.ADDED) for image_id in ids]
    writer = _BatchWriter(session)
    results = []
    for file, analysis in photos:
        image_id, outcome = writer.write_row(file, analysis)
        writer.transferred_correction_ids += adopt_orphaned_corrections(session, image_id, analysis)
        writer.regions_by_id[image_id] = analysis.regions
        results.append((image_id, outcome))
    written = zip(results, photos, precomputed, strict=False)  # an id may occur twice
    writer.flush_analyses(
        collection,
        {
            i: entry
            for (i, _), (_, analysis), entry in written
            if writer.new_analyses.get(i) is analysis
        },
    )
    return results


def insert_if_new(
    session: Session, collection: CollectionSnapshot, photos: Sequence[tuple[SourceFile, Analysis]]
) -> list[int]:
    """Insert image rows for `photos` and return their ids. `write_analyses` must be called next.

    Writes nothing and returns [] if any file may match a stored photo or another file in `photos`.
    """
    for file, analysis in photos:
        if analysis.version != collection.row.version:
            raise VersionError(
                f"{file.key} was analysed with {analysis.version}, but collection "
                f"{collection.row.name!r} has {collection.row.version}; index it again"
            )
    keys = [file.key for file, _ in photos]
    if len(set(keys)) < len(keys) or any(file.moved_from for file, _ in photos):
        return []
    if session.fetch_value(
        "count_related_rows",
        keys=keys,
        content_hashes=[file.content_hash for file, _ in photos],
        pixel_hashes=[digest for _, analysis in photos for digest in analysis.pixel_hashes],
    ):
        return []
    return _insert_images(session, [_build_query_parameters(*photo) for photo in photos])


class _BatchWriter:
    """Writes image rows one at a time, and the data derived from their pixels in bulk."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.new_analyses: dict[int, Analysis] = {}  # photos with new pixels
        self.was_missing: dict[int, bool] = {}  # the prior `missing` flag of each updated photo
        self.missing_ids: set[int] = set()
        self.transferred_correction_ids: list[int] = []
        self.regions_by_id: dict[int, PhotoRegions] = {}  # of every photo written

    def write_row(self, file: SourceFile, analysis: Analysis) -> tuple[int, WriteOutcome]:
        """Execute the decision of `resolve_file_identity`, and return the image id and outcome."""
        values, pixel_hashes = _build_query_parameters(file, analysis), analysis.pixel_hashes
        rows = self.session.fetch_objects(
            ImageRow, "select_identity_candidates", pixel_hashes=pixel_hashes, **values
        )
        decision = resolve_file_identity(file.key, file.root, file.content_hash, pixel_hashes, rows)
        if not (row := decision.row):
            (image_id,) = _insert_images(self.session, [values])
            self.new_analyses[image_id] = analysis
            return image_id, decision.outcome

        if displaced_row := decision.displaced_row:
            self.session.run("mark_image_missing", id=displaced_row.id)
            self.was_missing.setdefault(displaced_row.id, False)
            self.missing_ids.add(displaced_row.id)
        self.was_missing.setdefault(row.id, row.missing)
        self.missing_ids.discard(row.id)

        same_bytes = row.content_hash == file.content_hash
        same_pixels = row.pixel_hash == analysis.pixel_hash
        if decision.keeps_root:
            if same_bytes:  # an upload has no sidecars, so only its metadata can be new
                self.session.run("update_upload", id=row.id, **values)
                return row.id, decision.outcome
            values["root"] = row.root  # its version makes the next scan read the file again
        self.session.run("update_file", id=row.id, files=_to_json([values]))
        same_decoding = (row.decoder, row.orientation) == (DECODER_VERSION, file.orientation)
        if not (same_bytes and same_pixels and same_decoding):
            self.session.run("update_content", id=row.id, **values)
        if not same_pixels:
            self.new_analyses[row.id] = analysis
            orientation = (
                compute_relative_orientation(row.turn, analysis.applied_orientation)
                if same_bytes
                else analysis.orientation_hashes.get(row.pixel_hash)
            )
            if orientation:
                self.transferred_correction_ids += transfer_corrections(
                    self.session, row.id, row.pixel_hash, analysis.pixel_hash, orientation
                )
        return row.id, decision.outcome

    def flush_analyses(
        self, collection: CollectionSnapshot, precomputed: PrecomputedEntries
    ) -> None:
        if replaced := self.new_analyses.keys() & self.was_missing.keys():
            self.session.run("delete_analyses", ids=list(replaced))
        if self.new_analyses:
            write_analyses(self.session, collection, self.new_analyses, precomputed)
        if self.missing_ids:
            remove_from_index(self.session, list(self.missing_ids))
        returned = {
            image_id for image_id, missing in self.was_missing.items() if missing
        } - self.missing_ids
        if returned := returned - self.new_analyses.keys():
            restore_to_index(self.session, collection, list(returned))
        update_example_descriptors(self.session, self.regions_by_id, only_pending=True)
        corrected = {
            i
            for correction_id in self.transferred_correction_ids
            for i in self.session.fetch_column("select_corrected_image_ids", id=correction_id)
        }
        if (
            other_ids := corrected - self.new_analyses.keys()
        ):  # photos that had the new pixels already
            relabel_photos(self.session, collection, list(other_ids))


def _insert_images(session: Session, rows: Sequence[dict[str, Any]]) -> list[int]:
    ids = dict(session.fetch_rows("insert_images", files=_to_json(rows)))
    return [ids[row["key"]] for row in rows]


def _to_json(rows: Sequence[dict[str, Any]]) -> str:
    return json.dumps(rows, ensure_ascii=False, default=_to_text)


def _to_text(value: datetime | bytes) -> str:
    return value.isoformat() if isinstance(value, datetime) else value.hex()


def _build_query_parameters(file: SourceFile, analysis: Analysis) -> dict[str, Any]:
    """Return the query parameters that describe the image row of `file`."""
    metadata, name = (
        file.outside.merge_embedded(analysis.embedded_metadata),
        file.key.rpartition("/")[2],
    )
    keywords = list(metadata.keywords or ())
    return (
        {column: value for column, value in vars(file).items() if column != "outside"}
        | vars(metadata)
        | {
            "width": analysis.width,
            "height": analysis.height,
            "pixel_hash": analysis.pixel_hash,
            "turn": analysis.applied_orientation,
            "moved_from": list(file.moved_from),
            "decoder": DECODER_VERSION,
            "orientation": file.orientation,
            "embedded": analysis.embedded_metadata.to_json(),
            "keywords": keywords,
            "folded_keywords": [normalise_keyword(keyword) for keyword in keywords],
            "folded_name": normalise_filename(name)[:MAX_FILENAME_LENGTH],
            "texts": [
                normalise_text(text or "")
                for text in (" ".join(keywords), metadata.title, metadata.caption, name)
            ],
        }
    )
