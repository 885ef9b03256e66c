import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from regio_api.v1 import annotations_pb2 as pb
from regio_api.v1.common_pb2 import Box, Mask
from regio_indexer.arrays import Bools
from regio_indexer.describe.boxes import compute_bounding_box
from regio_indexer.describe.geometry import BORDER_LENGTH_SCALE, COORDINATE_SCALE
from regio_indexer.label.acpv import compute_acpv
from regio_indexer.label.contents import iter_class_scores
from regio_indexer.label.corrections import select_matching_rows
from regio_indexer.label.instances import MATCH_THRESHOLD
from regio_indexer.label.reduction import PROBABILITY_SCALE
from regio_indexer.segment.pyramid import NO_PARENT
from regio_indexer.store.read import from_png
from regio_server.annotations.annotate import (
    AnnotatedImage,
    annotate_collection,
    annotate_file,
    annotate_stored_image,
)
from regio_server.annotations.taught_labels import find_taught_rows
from regio_server.context.request_context import RequestContext
from regio_server.edit import corrections
from regio_server.errors import InvalidArgumentError
from regio_server.transport.handlers.conversions import (
    from_filter,
    from_image_ref,
    to_box,
    to_effect,
    to_image,
)

SERVICE = pb.DESCRIPTOR.services_by_name["AnnotationService"]


def annotate(context: RequestContext, request: pb.AnnotateRequest) -> pb.AnnotateResponse:
    if request.HasField("data"):
        annotated, preview = annotate_file(context, request.collection, request.data)
    else:
        annotated, preview = annotate_stored_image(
            context, request.collection, from_image_ref(request.image)
        )
    annotation = _to_annotation(
        annotated, request.all_levels, with_masks=True, region_ids=list(request.region_ids)
    )
    preview = b"" if request.without_preview else preview
    return pb.AnnotateResponse(annotation=annotation, preview=preview, notes=annotated.notes)


def export_annotations(
    context: RequestContext, request: pb.ExportAnnotationsRequest
) -> Iterator[pb.ExportAnnotationsResponse]:
    for annotated in _iter_requested_images(context, request):
        annotation = _to_annotation(
            annotated, all_levels=False, with_masks=not request.without_masks
        )
        yield pb.ExportAnnotationsResponse(annotation=annotation)


def export_vectors(
    context: RequestContext, request: pb.ExportVectorsRequest
) -> Iterator[pb.ExportVectorsResponse]:
    for annotated in _iter_requested_images(context, request):
        object_ids = (
            [detected.id for detected in _to_objects(annotated)] if request.objects else None
        )
        vectors = annotated.compute_embeddings(object_ids)
        yield pb.ExportVectorsResponse(
            image_id=annotated.image.id,
            object_ids=object_ids,
            dimensions=vectors.shape[1],
            values=vectors.astype("<f4").tobytes(),
        )


def _iter_requested_images(
    context: RequestContext, request: pb.ExportAnnotationsRequest | pb.ExportVectorsRequest
) -> Iterator[AnnotatedImage]:
    image_filter, limit = from_filter(request.filter), request.limit or sys.maxsize
    return annotate_collection(
        context, request.collection, image_filter, request.image_ids, request.after_id, limit
    )


def correct_label(
    context: RequestContext, request: pb.CorrectLabelRequest
) -> pb.CorrectLabelResponse:
    if not request.HasField("region_id"):
        raise InvalidArgumentError("name the region to correct")
    image, region, label = from_image_ref(request.image), request.region_id, request.label.strip()
    correction_id, effect = corrections.add_correction(
        context, request.collection, image, region, label, request.teach, request.dry_run
    )
    return pb.CorrectLabelResponse(correction_id=correction_id, effect=to_effect(effect))


def list_corrections(
    context: RequestContext, request: pb.ListCorrectionsRequest
) -> pb.ListCorrectionsResponse:
    image_id = request.image_id if request.HasField("image_id") else None
    with context.open_read_transaction(request.collection) as (session, _):
        rows = session.fetch_rows("select_corrections", id=image_id)
    return pb.ListCorrectionsResponse(corrections=[_to_correction(**row._asdict()) for row in rows])


def _to_correction(outline: bytes, **fields: Any) -> pb.Correction:
    x0, y0, x1, y1 = compute_bounding_box(from_png(outline) > 0).tolist()
    return pb.Correction(**fields, box=Box(x0=x0, y0=y0, x1=x1, y1=y1))


def list_taught(context: RequestContext, request: pb.ListTaughtRequest) -> pb.ListTaughtResponse:
    rows = find_taught_rows(context, request.collection, from_image_ref(request.image))
    return pb.ListTaughtResponse(region_ids=rows)


def delete_correction(
    context: RequestContext, request: pb.DeleteCorrectionRequest
) -> pb.DeleteCorrectionResponse:
    corrections.delete_correction(context, request.collection, request.correction_id)
    return pb.DeleteCorrectionResponse()


def _to_annotation(
    annotated: AnnotatedImage, all_levels: bool, with_masks: bool, region_ids: Sequence[int] = ()
) -> pb.Annotation:
    pyramid, geometry = annotated.regions.pyramid, annotated.regions.geometry
    counted, names = geometry.regions["counted"], annotated.collection.vocabulary.name_by_id
    annotation = pb.Annotation(
        image=to_image(annotated.image),
        levels=int(pyramid.level_ranges.max()) + 1,
        partition_level=pyramid.partition_level,
        awaits_closer_look=annotated.is_detection_pending,
    )
    is_included = (
        np.isin(np.arange(len(counted)), region_ids) if region_ids else counted | all_levels
    )
    for region_index in np.flatnonzero(is_included).tolist():
        annotation.regions.append(_to_region(annotated, region_index))
        if with_masks:
            annotation.regions[-1].mask.CopyFrom(_encode_mask(pyramid.compute_mask(region_index)))
    for class_id, share in sorted(
        compute_acpv(annotated.labels, counted).items(), key=lambda item: -item[1]
    ):
        annotation.acpv.add(label=names.get(class_id, ""), share=share)
    for a, b, length in geometry.borders.tolist():
        if is_included[a] and is_included[b]:
            annotation.borders.add(region_a=a, region_b=b, length=length / BORDER_LENGTH_SCALE)
    annotation.objects.extend(sorted(_to_objects(annotated), key=lambda item: -item.score))
    for class_id, score, count in sorted(
        iter_class_scores(annotated.contents, MATCH_THRESHOLD), key=lambda item: -item[1]
    ):
        if class_id in names:
            rows = select_matching_rows(annotated.contents, class_id, pyramid)
            annotation.contents.add(
                label=names[class_id], score=score, count=count, region_ids=rows
            )
    return annotation


def _to_objects(annotated: AnnotatedImage) -> Iterator[pb.Object]:
    names, objects = annotated.collection.vocabulary.name_by_id, annotated.regions.objects
    for row_index in np.flatnonzero(annotated.labels["kept"]).tolist() if objects else ():
        object_index, label = (
            row_index - len(annotated.regions.descriptors),
            annotated.labels[row_index],
        )
        if objects and object_index >= 0 and (class_id := int(label["class_id"][0])) in names:
            yield pb.Object(
                id=row_index,
                label=names[class_id],
                score=int(label["probability"][0]) / PROBABILITY_SCALE,
                box=to_box(objects.geometry["box"][object_index].tolist()),
                corrected=bool(label["corrected"]),
            )


def _to_region(annotated: AnnotatedImage, region_index: int) -> pb.Region:
    shape, labels = annotated.regions.geometry.regions[region_index], annotated.labels[region_index]
    parent, (x, y) = int(shape["parent"]), shape["centre"].tolist()
    region = pb.Region(
        id=region_index,
        parent_id=None if parent == NO_PARENT else parent,
        first_level=int(shape["first_level"]),
        last_level=int(shape["last_level"]),
        box=to_box(shape["box"].tolist()),
        area=int(shape["area"]) / COORDINATE_SCALE,
        centre_x=x / COORDINATE_SCALE,
        centre_y=y / COORDINATE_SCALE,
        corrected=bool(labels["corrected"]),
    )
    names, rules = annotated.collection.vocabulary.name_by_id, annotated.collection.rules
    fields = "class_id", "probability", "prior", "dropped", "against"
    candidates = zip(*(labels[field].tolist() for field in fields), strict=True)
    for rank, (class_id, probability, prior, dropped, against) in enumerate(candidates):
        if class_id in names:
            (region.labels if rank < labels["kept"] else region.runners_up).add(
                name=names[class_id],
                probability=probability / PROBABILITY_SCALE,
                prior=prior / PROBABILITY_SCALE,
                dropped=dropped,
                against=names.get(against),
                consistency=rules.get((min(class_id, against), max(class_id, against))),
            )
    return region


def _encode_mask(cells: Bools) -> Mask:
    flat = cells.ravel()
    edges = np.flatnonzero(np.diff(flat, prepend=False))
    runs = np.diff(edges, prepend=0, append=flat.size)
    return Mask(width=cells.shape[1], height=cells.shape[0], runs=runs.tolist())
