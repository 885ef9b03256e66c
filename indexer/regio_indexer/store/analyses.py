"""Writes the data derived from a photo's pixels, and adds or removes its index entries."""

from collections.abc import Mapping, Sequence

from pgvector import Bit, Vector

from regio_indexer.analysis import Analysis
from regio_indexer.batch import RegionBatch
from regio_indexer.regions import PhotoRegions
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.index_entries import IndexEntry, IndexEntryBuilder
from regio_indexer.store.labels import write_labels
from regio_indexer.store.read import read_regions, to_png
from regio_sql.session import Session
from regio_sql.vector_index import add_vectors, delete_vectors
from regio_sql.vector_tables import PHOTO_CODES, REGION_CODES, VECTOR_TABLES

PrecomputedEntries = Mapping[int, IndexEntry | None]
"""Index entries that were built before the write transaction began, by image id."""


def write_analyses(
    session: Session,
    collection: CollectionSnapshot,
    photos: Mapping[int, Analysis],
    precomputed: PrecomputedEntries | None = None,
) -> None:
    """Write the analyses, previews and index entries of `photos`, which have none yet."""
    regions = {image_id: analysis.regions for image_id, analysis in photos.items()}
    session.copy_rows(
        "copy_analyses",
        ["int8", "int2", "int2", *["bytea"] * 8, "bool"],
        ((image_id, *_to_analysis_columns(photo)) for image_id, photo in regions.items()),
    )
    session.copy_rows(
        "copy_previews", ["int8", "bytea"], ((i, a.preview) for i, a in photos.items())
    )
    batches = {image_id: photo.batch for image_id, photo in regions.items()}
    _add_to_index(session, collection, batches, precomputed or {})


def remove_from_index(session: Session, image_ids: Sequence[int]) -> None:
    """Delete the labels and recall vectors of `image_ids`, but keep analyses and previews."""
    delete_vectors(session, VECTOR_TABLES, image_ids)
    session.run("delete_labels", ids=list(image_ids))


def restore_to_index(
    session: Session, collection: CollectionSnapshot, image_ids: Sequence[int]
) -> None:
    """Rebuild the index entries of `image_ids` from their stored analyses."""
    if regions := read_regions(session, image_ids):
        _add_to_index(session, collection, {i: photo.batch for i, photo in regions.items()}, {})


def write_detections(
    session: Session,
    collection: CollectionSnapshot,
    photos: Mapping[int, PhotoRegions],
    precomputed: PrecomputedEntries,
) -> None:
    """Replace the stored descriptors of `photos`, add their objects, and relabel them."""
    session.run_many(
        "update_detections",
        (
            {"id": i, "descriptors": photo.descriptors.tobytes()} | _to_object_columns(photo)
            for i, photo in photos.items()
        ),
    )
    delete_vectors(session, [REGION_CODES], list(photos))
    batches = {image_id: photo.batch for image_id, photo in photos.items()}
    entries = _resolve_index_entries(collection, batches, precomputed)
    _write_region_codes(session, entries)
    write_labels(session, collection, batches, {i: entry.labels for i, entry in entries.items()})


def _add_to_index(
    session: Session,
    collection: CollectionSnapshot,
    photos: Mapping[int, RegionBatch],
    precomputed: PrecomputedEntries,
) -> None:
    entries = _resolve_index_entries(collection, photos, precomputed)
    codes = [Bit(entry.photo_code) for entry in entries.values()]
    colours = [Vector(entry.colour_vector) for entry in entries.values()]
    add_vectors(session, PHOTO_CODES, list(entries), codes=codes, colours=colours)
    _write_region_codes(session, entries)
    labels = {image_id: entry.labels for image_id, entry in entries.items()}
    write_labels(session, collection, photos, labels, is_first_write=True)


def _resolve_index_entries(
    collection: CollectionSnapshot,
    photos: Mapping[int, RegionBatch],
    precomputed: PrecomputedEntries,
) -> dict[int, IndexEntry]:
    """Return each photo's entry from `precomputed`, or rebuild it if its revision is stale."""
    builder = IndexEntryBuilder.from_collection(collection)
    current = {
        i: entry for i, entry in precomputed.items() if entry and entry.revision == builder.revision
    }
    return {i: current.get(i) or builder.build_entry(photo) for i, photo in photos.items()}


def _write_region_codes(session: Session, entries: Mapping[int, IndexEntry]) -> None:
    ids = [image_id for image_id, entry in entries.items() for _ in entry.region_codes]
    codes = [Bit(code) for entry in entries.values() for code in entry.region_codes]
    add_vectors(session, REGION_CODES, ids, codes=codes)


def _to_analysis_columns(regions: PhotoRegions) -> tuple[int | bytes, ...]:
    geometry, pyramid = regions.geometry, regions.pyramid
    arrays = geometry.regions, regions.descriptors, regions.global_descriptor, geometry.borders
    packed = *(array.tobytes() for array in arrays), to_png(pyramid.leaves)
    objects: list[int | bytes] = [
        *_to_object_columns(regions).values(),
        regions.objects is not None,
    ]
    return len(geometry.regions), pyramid.partition_level, *packed, *objects


def _to_object_columns(regions: PhotoRegions) -> dict[str, bytes]:
    objects = regions.objects
    return {
        "objects": objects.geometry.tobytes() if objects else b"",
        "object_descriptors": objects.descriptors.tobytes() if objects else b"",
        "detections": objects.detections.tobytes() if objects else b"",
    }
