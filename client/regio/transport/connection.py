"""The connection to a server: gRPC stubs, retries, and translation of status codes to errors."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, cast

import grpc
from google.protobuf.message import Message

from regio import errors
from regio.timeouts import deadline, get_remaining_seconds, sleep_within_deadline
from regio_api.limits import CHANNEL_OPTIONS, MAX_MESSAGE_BYTES
from regio_api.proxies import select_proxy_options
from regio_api.v1.admin_pb2_grpc import AdminServiceStub
from regio_api.v1.annotations_pb2_grpc import AnnotationServiceStub
from regio_api.v1.classes_pb2_grpc import ClassServiceStub
from regio_api.v1.collections_pb2_grpc import CollectionServiceStub
from regio_api.v1.duplicates_pb2_grpc import DuplicateServiceStub
from regio_api.v1.images_pb2_grpc import ImageServiceStub
from regio_api.v1.ingest_pb2_grpc import IngestServiceStub
from regio_api.v1.rules_pb2_grpc import RuleServiceStub
from regio_api.v1.search_pb2_grpc import SearchServiceStub

RETRY_TIMEOUT_SECONDS = 15  # for a server that has responded before and may be restarting
MAX_BACKOFF_SECONDS = 1
CLIENT_CHANNEL_OPTIONS = [
    *CHANNEL_OPTIONS,
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]

_ERRORS_BY_STATUS_CODE = {
    grpc.StatusCode.INVALID_ARGUMENT: errors.InvalidError,
    grpc.StatusCode.NOT_FOUND: errors.NotFoundError,
    grpc.StatusCode.FAILED_PRECONDITION: errors.StateError,
    grpc.StatusCode.UNAUTHENTICATED: errors.AccessError,
    grpc.StatusCode.PERMISSION_DENIED: errors.AccessError,
    grpc.StatusCode.UNAVAILABLE: errors.UnavailableError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.UnavailableError,
    grpc.StatusCode.DEADLINE_EXCEEDED: errors.UnavailableError,
    grpc.StatusCode.CANCELLED: errors.UnavailableError,
}

Request = TypeVar("Request", bound=Message)
Response = TypeVar("Response")


@contextmanager
def _translate_rpc_errors() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        message = " ".join((error.details() or error.code().name).split())
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            message = "the server does not offer this over TCP; run it on the server's machine"
        elif error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
            message = "the call ran past its timeout"
        elif error.code() == grpc.StatusCode.CANCELLED:
            message = "the call was cancelled; the server does that if its client keeps it waiting"
        elif message.startswith("failed to connect"):
            message = f"cannot reach the server: {message.partition('last error: ')[2]}"
        raise _ERRORS_BY_STATUS_CODE.get(error.code(), errors.RegioError)(message) from None


class Connection:
    def __init__(
        self,
        resolve_address: Callable[[], str],
        token: str | None = None,
        credentials: grpc.ChannelCredentials | None = None,
        timeout: float | None = None,
    ) -> None:
        """`resolve_address` returns the address, which may change when a local server restarts.

        `timeout` is in seconds, for each unary request that has no deadline of its own.
        """
        self._timeout = timeout
        self._channel = _ResolvingChannel(resolve_address, token, credentials)
        channel = cast(grpc.Channel, self._channel)
        self.admin = AdminServiceStub(channel)
        self.annotations = AnnotationServiceStub(channel)
        self.classes = ClassServiceStub(channel)
        self.collections = CollectionServiceStub(channel)
        self.duplicates = DuplicateServiceStub(channel)
        self.images = ImageServiceStub(channel)
        self.ingest = IngestServiceStub(channel)
        self.rules = RuleServiceStub(channel)
        self.search = SearchServiceStub(channel)
        self._has_connected = False

    def call_unary(
        self, method: Callable[[Request], Response], request: Request, timeout: float | None = None
    ) -> Response:
        """Call `method` with retries. Without `timeout` or a deadline, use the default timeout."""
        if timeout is None and get_remaining_seconds() is None:
            timeout = self._timeout
        if request.ByteSize() > MAX_MESSAGE_BYTES:
            raise errors.InvalidError(f"a query may be up to {MAX_MESSAGE_BYTES // 2**20} MiB")
        with deadline(timeout):
            return self.call_with_retry(partial(method, request), RETRY_TIMEOUT_SECONDS)

    def call_with_retry(
        self,
        operation: Callable[[], Response],
        timeout_seconds: float,
        count_progress: Callable[[], int] = int,
    ) -> Response:
        """Retry `operation` on UNAVAILABLE: a dropped connection, or a server or database restart.

        Retries stop after `timeout_seconds` without a change in `count_progress()`. There are none
        if the server has never responded.
        """
        last_progress, stalled_at = None, 0.0
        with _translate_rpc_errors():
            while True:
                try:
                    response = operation()
                except grpc.RpcError as error:
                    if count_progress() != last_progress:
                        last_progress, stalled_at = count_progress(), time.monotonic()
                    elapsed = time.monotonic() - stalled_at
                    may_retry = self._has_connected and elapsed < timeout_seconds
                    if not (may_retry and error.code() == grpc.StatusCode.UNAVAILABLE):
                        raise
                    sleep_within_deadline(min(0.1 + elapsed / 4, MAX_BACKOFF_SECONDS))
                else:
                    self._has_connected = True
                    return response

    def read_stream(self, responses: Iterator[Response]) -> Iterator[Response]:
        """Yield `responses` and translate errors. Closing the generator cancels the call."""
        with _translate_rpc_errors():
            try:
                yield from responses
            finally:
                cast(grpc.RpcContext, responses).cancel()

    def close(self) -> None:
        self._channel.close()


class _ResolvingChannel:
    """A minimal channel for the stubs. Each call resolves the address and sends the token."""

    def __init__(
        self,
        resolve_address: Callable[[], str],
        token: str | None,
        credentials: grpc.ChannelCredentials | None,
    ) -> None:
        self._resolve_address, self._credentials = resolve_address, credentials
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._channels: dict[str, grpc.Channel] = {}
        self._lock, self._is_closed = threading.Lock(), False

    def __getattr__(self, rpc_type: str) -> Callable[..., Any]:
        """Stand in for the channel methods unary_unary, unary_stream and stream_stream."""
        return lambda *args, **options: partial(self._invoke_rpc, rpc_type, args, options)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for channel in self._channels.values():
                channel.close()

    def _invoke_rpc(
        self, rpc_type: str, args: Any, options: Any, request: Any, **kwargs: Any
    ) -> Any:
        method = getattr(self._resolve_channel(), rpc_type)(*args, **options)
        return method(request, metadata=self._metadata, timeout=get_remaining_seconds(), **kwargs)

    def _resolve_channel(self) -> grpc.Channel:
        with self._lock:
            if self._is_closed:
                raise errors.StateError("the client is closed")
            if (address := self._resolve_address()) not in self._channels:
                options = [*CLIENT_CHANNEL_OPTIONS, *select_proxy_options(address)]
                self._channels[address] = (
                    grpc.secure_channel(address, self._credentials, options)
                    if self._credentials
                    else grpc.insecure_channel(address, options)
                )
            return self._channels[address]
