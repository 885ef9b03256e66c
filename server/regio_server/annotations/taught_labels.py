"""Find the labels that result from teaching, by labelling a photo with and without it."""

from dataclasses import replace

import numpy as np

from regio_indexer.arrays import Integers, Records
from regio_indexer.store.read import read_labels, read_regions
from regio_server.context.request_context import RequestContext
from regio_server.images.lookup import resolve_image_id


def find_taught_rows(
    context: RequestContext, collection_name: str, id_or_key: int | str
) -> list[int]:
    """Return the row indices whose stored label the model predicts only because of teaching."""
    with context.open_read_transaction(collection_name) as (session, collection):
        image_id = resolve_image_id(session, id_or_key)
        if not any(row.taught or row.refuted for row in collection.vocabulary.classes):
            return []
        photo = read_regions(session, [image_id])[image_id].batch
        stored, _ = read_labels(session, [image_id])[image_id]
    untaught = replace(collection, classes=collection.classes.without_examples)
    # Both omit the photo's own corrections, so that they differ only by the teaching.
    taught_ids, untaught_ids = (
        _select_top_class_ids(snapshot.labeller.label_photo(photo).labels)
        for snapshot in (collection, untaught)
    )
    is_taught = (
        (taught_ids > 0)
        & (taught_ids != untaught_ids)
        & (taught_ids == _select_top_class_ids(stored))
        & (stored["corrected"] == 0)
    )
    return np.flatnonzero(is_taught).tolist()


def _select_top_class_ids(labels: Records) -> Integers:
    """Return each row's top class id, or 0 if it has no label."""
    return np.where(labels["kept"] > 0, labels["class_id"][:, 0], 0)
