"""HTTP routes. An RPC method has the same request and response messages as over gRPC."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from grpc import StatusCode
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from regio_api.v1.common_pb2 import ImageRef
from regio_api.v1.images_pb2 import GetPreviewRequest
from regio_server.context.request_context import (
    POLL_INTERVAL_SECONDS,
    Permissions,
    RequestContext,
    ServerState,
)
from regio_server.transport.dispatch import (
    LISTENER_THREAD_COUNT,
    METHODS,
    RpcMethod,
    StatusError,
    to_status_error,
)
from regio_server.transport.network_config import NetworkConfig
from regio_server.transport.tokens import authenticate_token, parse_bearer_token
from regio_server.web import downloads
from regio_server.web.active_requests import track_requests
from regio_server.web.encodings import select_encoding
from regio_sql.session import Session

MAX_UNAUTHENTICATED_BYTES = 2**16  # the most that is read before the token is checked
UPLOAD_TIMEOUT_SECONDS = 300
PREVIEW_MAX_AGE_SECONDS = 7 * 24 * 3600

HTTP_METHODS = {
    path: method
    for path, method in METHODS.items()
    if not (method.is_private or method.descriptor.server_streaming)
}
_HTTP_STATUS_BY_CODE = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.FAILED_PRECONDITION: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}

Result = TypeVar("Result")


def build_application(app: ServerState, executor: Executor, network: NetworkConfig) -> Starlette:
    handlers = _RouteHandlers(app, executor, network)
    rpc_routes = [
        Route(f"/api{path}", partial(handlers.handle_rpc, method), methods=["POST"])
        for path, method in HTTP_METHODS.items()
    ]
    routes = [
        *rpc_routes,
        Route("/preview", handlers.handle_preview),
        Route("/original", partial(handlers.handle_download, downloads.download_original)),
        Route("/enlarged", partial(handlers.handle_download, downloads.download_enlarged)),
        Route("/originals.zip", partial(handlers.handle_download, downloads.download_zip)),
        Route("/metrics", handlers.handle_metrics),
        Route("/healthz", handlers.handle_health),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    tracking = Middleware(track_requests, handlers.active_request_ids)
    return Starlette(routes=routes, middleware=[tracking])


class _RouteHandlers:
    def __init__(self, app: ServerState, executor: Executor, network: NetworkConfig) -> None:
        self._app, self._executor = app, executor
        self._thread_semaphore = threading.BoundedSemaphore(LISTENER_THREAD_COUNT)
        self.active_request_ids: set[str] = set()
        # Behind a load balancer, a request that is unknown here may be active on another server.
        self._is_only_server = network.is_loopback and not network.behind_proxy

    async def handle_rpc(self, method: RpcMethod, request: Request) -> Response:
        encoding = select_encoding(request.headers.get("content-type", ""))
        body = await self._read_body(request, encoding.max_bytes)

        def invoke_method(make_context: Callable[[], RequestContext]) -> bytes | str:
            message = encoding.parse_message(body, method.request_type)
            return encoding.serialise(method.invoke_unary(make_context, message))

        return Response(
            await self._run_with_context(request, invoke_method), media_type=encoding.media_type
        )

    async def handle_preview(self, request: Request) -> Response:
        """Serve `?collection=NAME&id=NUMBER&version=TEXT`. `version` makes it cacheable."""
        query = request.query_params
        try:
            image = ImageRef(id=int(query.get("id", "")))
        except ValueError:
            raise HTTPException(400, "give the photo's number as `id`") from None
        message = GetPreviewRequest(collection=query.get("collection", ""), image=image)
        method = METHODS["/regio_api.v1.ImageService/GetPreview"]
        response = await self._run_with_context(
            request, lambda make_context: method.invoke_unary(make_context, message)
        )
        max_age = PREVIEW_MAX_AGE_SECONDS if query.get("version") else 0
        headers = {"cache-control": f"private, max-age={max_age}", "vary": "authorization"}
        return Response(response.jpeg, headers=headers, media_type="image/jpeg")

    async def handle_download(
        self, build_response: Callable[[RequestContext, str, list[int]], Response], request: Request
    ) -> Response:
        """Serve `?collection=NAME&id=NUMBER` with `build_response`. `id` may be repeated."""
        name, ids = request.query_params.get("collection", ""), request.query_params.getlist("id")
        if not ids or not all(value.isdecimal() and len(value) < 19 for value in ids):
            raise HTTPException(400, "give the photo's number as `id`")
        image_ids = list(map(int, ids))
        response: Response = await self._run_with_context(
            request, lambda make_context: build_response(make_context(), name, image_ids)
        )
        return response

    async def handle_metrics(self, request: Request) -> Response:
        await self._run_in_thread(partial(self._authenticate_request, request))
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    async def handle_health(self, request: Request) -> Response:
        """Return 200 if the database responds and `?request=ID`, if given, is active.

        No token is required.
        """
        request_id = request.query_params.get("request")
        if self._is_only_server and request_id and request_id not in self.active_request_ids:
            raise HTTPException(404, "no request with that ID is in progress")

        def ping_database() -> None:
            # Bypass the connection pool, which may be exhausted.
            with self._app.database.open_unpooled_connection() as connection:
                Session(connection).fetch_value("ping_database")

        await self._run_in_thread(ping_database)
        return PlainTextResponse("ok")

    async def _read_body(self, request: Request, max_bytes: int) -> bytes:
        if not (length := request.headers.get("content-length", "")).isdecimal():
            raise HTTPException(411, "the request needs a Content-Length")
        if int(length) > max_bytes:
            raise HTTPException(413, f"a request may have up to {max_bytes >> 20} MiB")
        if int(length) > MAX_UNAUTHENTICATED_BYTES:
            await self._run_in_thread(partial(self._authenticate_request, request))
        try:
            async with asyncio.timeout(UPLOAD_TIMEOUT_SECONDS):
                return await request.body()
        except (ClientDisconnect, TimeoutError):
            raise HTTPException(408, "the request body was incomplete") from None

    async def _run_with_context(
        self, request: Request, function: Callable[[Callable[[], RequestContext]], Any]
    ) -> Any:
        disconnected = threading.Event()

        def make_context() -> RequestContext:
            caller, permissions = self._authenticate_request(request)
            return RequestContext(
                self._app,
                caller,
                permissions,
                is_active=lambda: not disconnected.is_set(),
                uses_token=True,
            )

        task = asyncio.ensure_future(self._run_in_thread(partial(function, make_context)))
        try:
            while not (await asyncio.wait([task], timeout=POLL_INTERVAL_SECONDS))[0]:
                if await request.is_disconnected():
                    disconnected.set()
            return task.result()
        finally:
            disconnected.set()

    def _authenticate_request(self, request: Request) -> tuple[str, Permissions]:
        return authenticate_token(
            self._app, parse_bearer_token(request.headers.get("authorization", ""))
        )

    async def _run_in_thread(self, function: Callable[[], Result]) -> Result:
        if not self._thread_semaphore.acquire(blocking=False):
            raise HTTPException(429, "the server is too busy; try again in a moment")
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, function)
        except Exception as error:
            failure = error if isinstance(error, StatusError) else to_status_error(error)
            status = _HTTP_STATUS_BY_CODE.get(failure.code, 500)
            headers = {"www-authenticate": "Bearer"} if status == 401 else None
            raise HTTPException(status, str(failure), headers) from error
        finally:
            self._thread_semaphore.release()
