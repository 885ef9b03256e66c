from contextlib import suppress

from regio_api.v1 import images_pb2 as pb
from regio_indexer.errors import VersionError
from regio_indexer.store import maintenance
from regio_server.context.request_context import RequestContext
from regio_server.images.filters import build_filter_parameters, count_undated_images
from regio_server.images.listing import list_images_by_date, list_images_by_id, make_month_token
from regio_server.images.lookup import delete_stored_images, read_images, resolve_image_id
from regio_server.images.originals import sanitize_original
from regio_server.transport.handlers.conversions import (
    from_filter,
    from_image_ref,
    resolve_page_size,
    to_image,
)
from regio_server.validation.metadata import validate_metadata

SERVICE = pb.DESCRIPTOR.services_by_name["ImageService"]
MAX_LISTED_DIRECTORIES = 5000


def get_image(context: RequestContext, request: pb.GetImageRequest) -> pb.GetImageResponse:
    with context.open_read_transaction(request.collection) as (session, _):
        image_id = resolve_image_id(session, from_image_ref(request.image))
        return pb.GetImageResponse(image=to_image(read_images(session, [image_id])[image_id]))


def list_images(context: RequestContext, request: pb.ListImagesRequest) -> pb.ListImagesResponse:
    page_size, list_page = (
        resolve_page_size(request.page_size, 100),
        list_images_by_date if request.newest_first else list_images_by_id,
    )
    token = request.page_token
    if request.newest_first and request.HasField("start_month") and not token:
        token = make_month_token(request.start_month)
    with context.open_read_transaction(request.collection) as (session, collection):
        values = build_filter_parameters(
            session, collection.vocabulary, from_filter(request.filter)
        )
        page, token = list_page(session, values, page_size, token)
        undated_count = 0 if request.page_token else count_undated_images(session, values)
    return pb.ListImagesResponse(
        images=map(to_image, page), next_page_token=token, undated=undated_count
    )


def list_months(context: RequestContext, request: pb.ListMonthsRequest) -> pb.ListMonthsResponse:
    with context.open_read_transaction(request.collection) as (session, collection):
        values = build_filter_parameters(
            session, collection.vocabulary, from_filter(request.filter)
        )
        rows = session.fetch_rows("count_images_by_month", **values)
    return pb.ListMonthsResponse(
        months=[pb.ListMonthsResponse.Month(**row._asdict()) for row in rows]
    )


def list_folders(context: RequestContext, request: pb.ListFoldersRequest) -> pb.ListFoldersResponse:
    prefix = request.parent and f"{request.parent}/"
    with context.open_read_transaction(request.collection) as (session, collection):
        values = build_filter_parameters(
            session, collection.vocabulary, from_filter(request.filter)
        )
        rows = session.fetch_rows(
            "select_subdirectories", prefix=prefix, count=MAX_LISTED_DIRECTORIES, **values
        )
    folders = [pb.ListFoldersResponse.Folder(**row._asdict()) for row in rows]
    return pb.ListFoldersResponse(folders=folders)


def get_preview(context: RequestContext, request: pb.GetPreviewRequest) -> pb.GetPreviewResponse:
    with context.open_read_transaction(request.collection) as (session, _):
        image_id = resolve_image_id(session, from_image_ref(request.image))
        return pb.GetPreviewResponse(jpeg=session.fetch_value("select_preview", id=image_id))


def sanitize_image(
    context: RequestContext, request: pb.SanitizeImageRequest
) -> pb.SanitizeImageResponse:
    data = sanitize_original(
        context, request.collection, from_image_ref(request.image), request.data
    )
    return pb.SanitizeImageResponse(data=data)


def set_metadata(context: RequestContext, request: pb.SetMetadataRequest) -> pb.SetMetadataResponse:
    metadata = validate_metadata(request.metadata_json)
    with context.open_write_transaction(request.collection) as (session, _):
        image_id = resolve_image_id(session, from_image_ref(request.image))
        session.run("set_metadata", id=image_id, metadata=metadata)
    return pb.SetMetadataResponse()


def delete_images(
    context: RequestContext, request: pb.DeleteImagesRequest
) -> pb.DeleteImagesResponse:
    refs = [from_image_ref(ref) for ref in request.images]
    ids = [ref for ref in refs if isinstance(ref, int)]
    keys = [ref for ref in refs if isinstance(ref, str)]
    deleted = delete_stored_images(context, request.collection, ids, keys)
    # Ignore VersionError: deletion must succeed even if the collection's model is unavailable.
    with (
        context.open_write_transaction(request.collection) as (session, collection),
        suppress(VersionError),
    ):
        maintenance.refresh_statistics(session, collection)
    return pb.DeleteImagesResponse(deleted=deleted)
