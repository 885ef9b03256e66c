from regio_api.v1 import duplicates_pb2 as pb
from regio_server.context.request_context import RequestContext
from regio_server.duplicates import listing
from regio_server.transport.handlers.conversions import resolve_page_size, to_image, to_progress

SERVICE = pb.DESCRIPTOR.services_by_name["DuplicateService"]


def list_duplicates(
    context: RequestContext, request: pb.ListDuplicatesRequest
) -> pb.ListDuplicatesResponse:
    page_size = resolve_page_size(request.page_size, 100)
    page = listing.list_duplicate_groups(context, request.collection, page_size, request.page_token)
    return pb.ListDuplicatesResponse(
        groups=[
            pb.ListDuplicatesResponse.Group(images=map(to_image, group)) for group in page.groups
        ],
        next_page_token=page.next_token,
        progress=to_progress(("Comparing photos", *page.progress)) if page.progress else None,
    )
