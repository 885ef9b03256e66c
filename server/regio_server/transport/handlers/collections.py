from collections.abc import Iterator

from regio_api.v1 import collections_pb2 as pb
from regio_api.v1.common_pb2 import Failure
from regio_indexer.store.collection import CollectionRow
from regio_server.annotations.summary import summarise_collection
from regio_server.background import detection
from regio_server.context.request_context import RequestContext
from regio_server.edit import collections
from regio_server.transport.handlers.conversions import to_progress
from regio_sql.session import Session

SERVICE = pb.DESCRIPTOR.services_by_name["CollectionService"]


def prepare_profile(
    context: RequestContext, request: pb.PrepareProfileRequest
) -> Iterator[pb.PrepareProfileResponse]:
    for progress in collections.prepare_profile(context, request.profile):
        yield pb.PrepareProfileResponse(progress=to_progress(progress))


def create_collection(
    context: RequestContext, request: pb.CreateCollectionRequest
) -> pb.CreateCollectionResponse:
    collection = collections.get_or_create_collection(
        context, request.name, request.profile, request.classes, not request.without_closer_look
    )
    return pb.CreateCollectionResponse(collection=_to_collection(collection.row))


def get_collection(
    context: RequestContext, request: pb.GetCollectionRequest
) -> pb.GetCollectionResponse:
    with context.open_read_transaction(request.collection) as (session, collection):
        failure = _load_relabel_failure(context, session, collection.row)
    return pb.GetCollectionResponse(
        collection=_to_collection(collection.row), relabel_failure=failure
    )


def list_collections(
    context: RequestContext, _: pb.ListCollectionsRequest
) -> pb.ListCollectionsResponse:
    with context.app.database.open_session() as session:
        rows = session.fetch_objects(CollectionRow, "select_collections", name=None)
    rows = [row for row in rows if context.permissions.allows_collection(row.name)]
    can_write = context.permissions.write and not context.app.is_search_only
    originals = context.permissions.originals and bool(context.app.served_directories)
    return pb.ListCollectionsResponse(
        collections=map(_to_collection, rows), can_write=can_write, originals=originals
    )


def get_status(context: RequestContext, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
    with context.open_read_transaction(request.collection) as (session, collection):
        (counts,), jobs = session.fetch_rows("select_status"), session.fetch_rows("select_jobs")
        failures = [Failure(**row._asdict()) for row in session.fetch_rows("select_failures")]
        relabel_failure = _load_relabel_failure(context, session, collection.row)
    response = pb.GetStatusResponse(
        collection=_to_collection(collection.row),
        failures=failures,
        relabel_failure=relabel_failure,
        closer_look=_build_detection_status(context, collection.row),
        **counts._asdict(),
    )
    for job in jobs:
        texts = {"state": f"STATE_{job.state.upper()}", "started": job.started.isoformat()}
        response.jobs.add(**job._asdict() | texts)
    return response


def summarise(context: RequestContext, request: pb.SummariseRequest) -> pb.SummariseResponse:
    summary, response = summarise_collection(context, request.collection), pb.SummariseResponse()
    response.images = summary.image_count
    for label, images, area in summary.frequencies:
        response.frequencies.add(label=label, images=images, area=area)
    for (a, b), images in summary.pairs:
        response.pairs.add(label_a=a, label_b=b, images=images)
    return response


def reanalyse(
    context: RequestContext, request: pb.ReanalyseRequest
) -> Iterator[pb.ReanalyseResponse]:
    for progress in collections.reanalyse_collection(context, request.collection, request.force):
        yield pb.ReanalyseResponse(progress=to_progress(progress))


def look_closer(
    context: RequestContext, request: pb.LookCloserRequest
) -> Iterator[pb.LookCloserResponse]:
    if request.in_background:
        context.app.detection_state.scheduled_ids.add(
            context.load_collection(request.collection).row.id
        )
        return
    for progress in detection.run_detection(context, request.collection):
        yield pb.LookCloserResponse(progress=to_progress(progress))


def delete_collection(
    context: RequestContext, request: pb.DeleteCollectionRequest
) -> pb.DeleteCollectionResponse:
    collections.delete_collection(context, request.collection)
    return pb.DeleteCollectionResponse()


def _build_detection_status(context: RequestContext, row: CollectionRow) -> pb.CloserLook | None:
    if (pending_count := detection.count_pending_images(context, row.name)) is None:
        return None
    progress = context.app.detection_state.get_progress(row.id)
    return pb.CloserLook(
        waiting=pending_count,
        running=progress.lock.locked(),
        seconds_left=progress.estimate_seconds(pending_count),
        failure=progress.failure if pending_count else "",
    )


def _load_relabel_failure(
    context: RequestContext, session: Session, row: CollectionRow
) -> pb.RelabelFailure | None:
    """Combine the failures in the database with those that this server could not record there."""
    failures: list[tuple[str, int]] = session.fetch_rows("select_relabel_failure")
    unrecorded = context.app.unrecorded_relabel_failures.get(row.id)
    if unrecorded and row.labelled_revision < row.revision:
        failures.append(unrecorded)
    if not failures:
        return None
    return pb.RelabelFailure(reason=failures[-1][0], attempts=sum(count for _, count in failures))


def _to_collection(row: CollectionRow) -> pb.Collection:
    return pb.Collection(
        name=row.name,
        profile=row.profile_name,
        version=row.version,
        revision=row.revision,
        labelled_revision=row.labelled_revision,
    )
