"""Manual corrections of the label of a region or an object."""

import numpy as np
import psycopg

from regio_indexer.batch import RegionBatch
from regio_indexer.describe.boxes import unpack_boxes
from regio_indexer.label.corrections import rasterise_box
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.label.reduction import PROBABILITY_SCALE
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.labels import relabel_photos
from regio_indexer.store.read import read_regions, to_png
from regio_server.context.request_context import RequestContext
from regio_server.edit.effects import EditEffect, estimate_effect
from regio_server.errors import ResourceNotFoundError
from regio_server.images.lookup import resolve_image_id, validate_row_index
from regio_server.validation.class_names import require_class


def add_correction(
    context: RequestContext,
    collection_name: str,
    id_or_key: int | str,
    row_index: int,
    label: str,
    teach: bool,
    dry_run: bool,
) -> tuple[int, EditEffect | None]:
    """Set the label of row `row_index`, and return the correction id and its effect.

    The id is 0 for a `dry_run`. The effect covers the other photos, and is None unless `teach` or
    `dry_run` is set.
    """
    with context.open_edit_transaction(collection_name, "lock_for_correction") as (
        session,
        collection,
    ):
        image_id = resolve_image_id(session, id_or_key)
        regions = read_regions(session, [image_id])[image_id]
        photo, vocabulary = regions.batch, collection.vocabulary
        if is_object := bool(photo.is_object[validate_row_index(photo.regions, row_index)]):
            outline = rasterise_box(unpack_boxes(photo.regions[row_index]))
        else:
            outline = regions.pyramid.compute_mask(row_index)
        class_id = require_class(vocabulary, label).class_id if label else None
        mispredicted_ids = (
            _find_mispredicted_classes(collection, photo, row_index, class_id) if teach else []
        )
        correction_id: int = session.fetch_value(
            "add_correction",
            id=image_id,
            outline=to_png(outline.astype(np.uint8)),
            is_object=is_object,
            class_id=class_id,
            taught=photo.descriptors[row_index].tobytes() if teach else None,
            against=mispredicted_ids,
            made_by=context.caller,
        )
        corrected_ids = session.fetch_column("select_corrected_image_ids", id=correction_id)
        effect = (
            estimate_effect(context, session, vocabulary, corrected_ids)
            if teach or dry_run
            else None
        )
        if dry_run:
            raise psycopg.Rollback
        relabel_photos(session, context.load_uncommitted_collection(session), corrected_ids)
    return 0 if dry_run else correction_id, effect


def _find_mispredicted_classes(
    collection: CollectionSnapshot, photo: RegionBatch, row_index: int, class_id: int | None
) -> list[int]:
    """Return the class ids predicted for row `row_index`, except `class_id` and parent classes."""
    labelled, vocabulary = collection.labeller.label_photo(photo), collection.vocabulary
    labels, contents = labelled.labels[row_index], labelled.contents
    matches = (contents["row"] == row_index) & (
        contents["probability"] >= MATCH_THRESHOLD * PROBABILITY_SCALE
    )
    predicted_ids = {
        *labels["class_id"][: labels["kept"]].tolist(),
        *contents["class_id"][matches].tolist(),
    }
    subtrees = {
        predicted_id: vocabulary.collect_subtree_ids(vocabulary.name_by_id[predicted_id])
        for predicted_id in predicted_ids
    }
    # A parent is predicted only through its child, so it disappears together with the child.
    return sorted(
        predicted_id
        for predicted_id, subtree in subtrees.items()
        if subtree & {*predicted_ids, class_id} == {predicted_id} != {class_id}
    )


def delete_correction(context: RequestContext, collection_name: str, correction_id: int) -> None:
    with context.open_edit_transaction(collection_name, "lock_for_correction") as (session, _):
        corrected = session.fetch_column("select_corrected_image_ids", id=correction_id)
        if not session.run("delete_correction", id=correction_id):
            raise ResourceNotFoundError(f"the collection has no correction {correction_id}")
        relabel_photos(session, context.load_uncommitted_collection(session), corrected)
