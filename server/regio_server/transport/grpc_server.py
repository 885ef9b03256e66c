"""The services over gRPC, with health checks and reflection."""

import getpass
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from regio_api.limits import CHANNEL_OPTIONS
from regio_server.context.request_context import (
    OWNER_PERMISSIONS,
    Permissions,
    RequestContext,
    ServerState,
)
from regio_server.errors import FailedPreconditionError, InvalidArgumentError
from regio_server.transport.dispatch import (
    LISTENER_THREAD_COUNT,
    METHODS,
    RpcMethod,
    StatusError,
    to_status_error,
)
from regio_server.transport.health_service import monitor_database_health, open_health_handler
from regio_server.transport.stream_timeouts import MAX_LONG_WAITS, StreamTimeouts
from regio_server.transport.tokens import authenticate_token, parse_bearer_token

SHUTDOWN_GRACE_SECONDS = 10
NO_DEADLINE_SECONDS = 1e8  # without a deadline, gRPC reports a remaining time above this
SERVER_OPTIONS = [
    *CHANNEL_OPTIONS,
    ("grpc.so_reuseport", 0),  # otherwise two servers could bind the same port
    ("grpc.max_connection_idle_ms", 300_000),  # a client reconnects on its next call
]

Authenticator = Callable[[grpc.ServicerContext], tuple[str, Permissions]]
ContextFactory = Callable[[], RequestContext]


@contextmanager
def serve_grpc(
    app: ServerState, address: str, credentials: grpc.ServerCredentials | None = None
) -> Iterator[int]:
    """Serve at `address`, and yield the port. A Unix socket is owner-only and needs no token."""
    is_private = address.startswith("unix:")
    authenticator = (
        _authenticate_owner
        if is_private
        else lambda context: authenticate_token(app, _read_bearer_token(context))
    )
    methods = {
        path: method for path, method in METHODS.items() if is_private or not method.is_private
    }
    services = sorted({path.split("/")[1] for path in methods})
    stopping, health_servicer = threading.Event(), health.HealthServicer()
    # Calls beyond the thread count queue only briefly, because most calls ahead are being rejected.
    server = grpc.server(ThreadPoolExecutor(LISTENER_THREAD_COUNT, "call"), options=SERVER_OPTIONS)
    try:
        if credentials:
            port = server.add_secure_port(address, credentials)
        else:
            port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise FailedPreconditionError(f"cannot listen at {address}; is the port in use?") from error
    with (
        closing(StreamTimeouts(MAX_LONG_WAITS)) as timeouts,
        open_health_handler(health_servicer) as health_handler,
        monitor_database_health(app, health_servicer, ["", *services]),
    ):
        server.add_generic_rpc_handlers([health_handler])
        for service in services:
            handlers = {
                method.descriptor.name: _build_method_handler(
                    app, method, authenticator, timeouts, stopping
                )
                for path, method in methods.items()
                if path.startswith(f"/{service}/")
            }
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service, handlers)]
            )
        reflected_services = [*services, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection_pb2_grpc.add_ServerReflectionServicer_to_server(
            _AuthenticatedReflection(reflected_services, authenticator, timeouts), server
        )
        server.start()
        try:
            yield port
        finally:
            stopping.set()
            health_servicer.enter_graceful_shutdown()
            server.stop(SHUTDOWN_GRACE_SECONDS).wait()


def _build_method_handler(
    app: ServerState,
    method: RpcMethod,
    authenticator: Authenticator,
    timeouts: StreamTimeouts,
    stopping: threading.Event,
) -> "grpc.RpcMethodHandler[Any, Any]":
    """Build the gRPC handler of `method`.

    Every method is declared as client-streaming, which is identical on the wire. Otherwise gRPC
    would block a thread waiting for the request, with no timeout and before the token is checked.
    """

    def begin_call(
        frames: Iterator[bytes], context: grpc.ServicerContext
    ) -> tuple[ContextFactory, Any]:
        remaining_seconds = context.time_remaining()
        deadline = (
            time.monotonic() + remaining_seconds
            if remaining_seconds < NO_DEADLINE_SECONDS
            else None
        )
        frames, request = timeouts.wrap_requests(frames, context.cancel), method.request_type()

        def make_context() -> RequestContext:
            uses_token = authenticator is not _authenticate_owner
            request_context = RequestContext(
                app, *authenticator(context), deadline, context.is_active, uses_token
            )
            if not method.descriptor.client_streaming:
                _parse_request(next(frames, None), request)
            return request_context

        return make_context, parse_until_shutdown(
            frames
        ) if method.descriptor.client_streaming else request

    def handle_unary(frames: Iterator[bytes], context: grpc.ServicerContext) -> Any:
        with _abort_on_error(context):
            return method.invoke_unary(*begin_call(frames, context))

    def handle_streaming(frames: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[Any]:
        with (
            _abort_on_error(context),
            closing(method.invoke_streaming(*begin_call(frames, context))) as responses,
        ):
            yield from timeouts.wrap_responses(responses, context.cancel)

    def parse_until_shutdown(frames: Iterator[bytes]) -> Iterator[Message]:
        """Parse `frames`. On shutdown, stop reading and tell the client to resend the rest."""
        for frame in frames:
            if stopping.is_set():
                raise CancelledError
            yield _parse_request(frame, method.request_type())

    codecs = None, lambda response: response.SerializeToString()
    if method.descriptor.server_streaming:
        return grpc.stream_stream_rpc_method_handler(handle_streaming, *codecs)
    return grpc.stream_unary_rpc_method_handler(handle_unary, *codecs)


def _parse_request(frame: bytes | None, request: Message) -> Message:
    if frame is not None:
        with suppress(DecodeError):
            request.ParseFromString(frame)
            return request
    raise InvalidArgumentError(f"the call needs a {request.DESCRIPTOR.name} in binary protobuf")


@contextmanager
def _abort_on_error(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except StatusError as error:
        context.abort(error.code, str(error))


def _authenticate_owner(_: grpc.ServicerContext) -> tuple[str, Permissions]:
    try:
        return getpass.getuser(), OWNER_PERMISSIONS
    except (KeyError, OSError):  # a container's user may have no name
        return "owner", OWNER_PERMISSIONS


def _read_bearer_token(context: grpc.ServicerContext) -> str:
    return parse_bearer_token(str(dict(context.invocation_metadata()).get("authorization", "")))


class _AuthenticatedReflection(reflection.ReflectionServicer):  # type: ignore[misc]
    def __init__(
        self, services: list[str], authenticator: Authenticator, timeouts: StreamTimeouts
    ) -> None:
        super().__init__(services)
        self._authenticator, self._timeouts = authenticator, timeouts

    def ServerReflectionInfo(self, requests: Any, context: grpc.ServicerContext) -> Any:
        self._authenticate_caller(context)
        requests = self._timeouts.wrap_requests(requests, context.cancel)
        responses = super().ServerReflectionInfo(requests, context)
        for response in self._timeouts.wrap_responses(responses, context.cancel):
            self._authenticate_caller(context)
            yield response

    def _authenticate_caller(self, context: grpc.ServicerContext) -> None:
        try:
            self._authenticator(context)
        except Exception as error:
            failure = to_status_error(error)
            context.abort(failure.code, str(failure))
