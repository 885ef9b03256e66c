"""Track requests in progress, so that the page can tell a slow request from a lost one."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

REQUEST_ID_HEADER = "regio-request-id"


def track_requests(app: ASGIApp, active_request_ids: set[str]) -> ASGIApp:
    """ASGI middleware that keeps a request's ID in the set until its response has been sent."""

    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        request_id = Headers(scope=scope).get(REQUEST_ID_HEADER, "")
        active_request_ids.add(request_id)
        try:
            await app(scope, receive, send)
        finally:
            active_request_ids.discard(request_id)

    return handle_request
