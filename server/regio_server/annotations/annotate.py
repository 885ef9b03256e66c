"""The labelled regions and objects of stored photos and of files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from regio_indexer.analysis import analyse_all_stages, analyse_photo
from regio_indexer.arrays import Floats, Records
from regio_indexer.errors import ModelError
from regio_indexer.regions import PhotoRegions
from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import read_labels, read_regions
from regio_server.context.request_context import RequestContext
from regio_server.errors import FailedPreconditionError
from regio_server.images.filters import ImageFilter, build_filter_parameters
from regio_server.images.lookup import StoredImage, read_images, resolve_image_id
from regio_sql.session import Session

PAGE_SIZE = 100


@dataclass(frozen=True)
class AnnotatedImage:
    collection: CollectionSnapshot
    image: StoredImage
    regions: PhotoRegions
    labels: Records  # of its regions, and then its objects
    contents: Records
    notes: Sequence[str] = ()

    @property
    def is_detection_pending(self) -> bool:
        return self.collection.row.uses_detection_stage and not self.regions.objects

    def compute_embeddings(self, row_indices: list[int] | None) -> Floats:
        """Return unit vectors for `row_indices`, or for the whole photo if it is None.

        They are not centred on the collection's mean, so they are stable as the collection grows.
        """
        profile, batch = self.collection.profile, self.regions.batch
        if not profile.encode_texts:
            raise FailedPreconditionError(
                f"collection {self.collection.row.name!r} has no model, so no vectors"
            )
        descriptors = (
            batch.global_descriptors if row_indices is None else batch.descriptors[row_indices]
        )
        return profile.metric.to_unit_vectors(descriptors, np.zeros(0, np.float32))


def annotate_file(
    context: RequestContext, collection_name: str, data: bytes
) -> tuple[AnnotatedImage, bytes]:
    """Analyse and label the image file `data`. Return its annotations and its preview."""
    collection, notes = context.load_collection(collection_name), []
    stage = collection.profile.detection_stage if collection.row.uses_detection_stage else None
    try:
        if stage:
            stage.prepare_cache(lambda *_: None)
    except ModelError as error:
        stage, notes = None, [f"This is the first pass alone, with no objects: {error}"]
    analysis = context.run_analysis(
        analyse_all_stages if stage else analyse_photo, collection, data
    )
    taken, camera = analysis.embedded_metadata.taken, analysis.embedded_metadata.camera
    image = StoredImage(0, "", None, analysis.width, analysis.height, taken, camera, "{}", "")
    labelled = collection.labeller.label_photo(analysis.regions.batch)
    photo = AnnotatedImage(
        collection, image, analysis.regions, labelled.labels, labelled.contents, notes
    )
    return photo, analysis.preview


def annotate_stored_image(
    context: RequestContext, collection_name: str, id_or_key: int | str
) -> tuple[AnnotatedImage, bytes]:
    with context.open_read_transaction(collection_name) as (session, collection):
        image_id = resolve_image_id(session, id_or_key)
        return _read_annotated_images(session, collection, [image_id])[0], session.fetch_value(
            "select_preview", id=image_id
        )


def annotate_collection(
    context: RequestContext,
    collection_name: str,
    image_filter: ImageFilter,
    image_ids: Sequence[int],
    after_id: int,
    limit: int,
) -> Iterator[AnnotatedImage]:
    """Yield up to `limit` photos in id order, starting after `after_id`.

    Each page is read completely before it is yielded, so a slow caller holds no transaction open.
    """
    while limit > 0:
        with context.open_read_transaction(collection_name) as (session, collection):
            values = build_filter_parameters(session, collection.vocabulary, image_filter)
            values |= {
                "only": list(image_ids) or None,
                "after": after_id,
                "count": min(limit, PAGE_SIZE),
            }
            ids = session.fetch_column("select_filtered_id_page", **values)
            page = _read_annotated_images(session, collection, ids)
        yield from page
        if len(ids) < PAGE_SIZE:
            return
        after_id, limit = ids[-1], limit - PAGE_SIZE


def _read_annotated_images(
    session: Session, collection: CollectionSnapshot, image_ids: list[int]
) -> list[AnnotatedImage]:
    images, regions = read_images(session, image_ids), read_regions(session, image_ids)
    labels = read_labels(session, image_ids)
    return [
        AnnotatedImage(collection, images[image_id], regions[image_id], *labels[image_id])
        for image_id in image_ids
    ]
