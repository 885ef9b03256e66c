"""Dispatch of RPCs for every transport: authorisation, admission, error mapping and metrics."""

import logging
import re
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import psycopg
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc import RpcError, StatusCode

from regio_indexer.errors import BadInputError, ClusterError, IndexerError, is_out_of_space
from regio_server import errors
from regio_server.context.metrics import CALL_COUNTER, CALL_DURATION_HISTOGRAM
from regio_server.context.request_context import RequestContext
from regio_server.transport.handlers import (
    admin,
    annotations,
    classes,
    collections,
    duplicates,
    images,
    ingest,
    rules,
    search,
)
from regio_sql.errors import StoreError

MAX_CONCURRENT_CALLS = 48  # further calls are rejected, not queued
LISTENER_THREAD_COUNT = MAX_CONCURRENT_CALLS + 16  # per listener; the extra threads send rejections

_STATUS_BY_ERROR: dict[type[BaseException], StatusCode] = {
    errors.InvalidArgumentError: StatusCode.INVALID_ARGUMENT,
    errors.ResourceNotFoundError: StatusCode.NOT_FOUND,
    errors.FailedPreconditionError: StatusCode.FAILED_PRECONDITION,
    errors.UnauthenticatedError: StatusCode.UNAUTHENTICATED,
    errors.PermissionDeniedError: StatusCode.PERMISSION_DENIED,
    errors.ResourceExhaustedError: StatusCode.RESOURCE_EXHAUSTED,
    errors.ServiceUnavailableError: StatusCode.UNAVAILABLE,
    errors.DeadlineExceededError: StatusCode.DEADLINE_EXCEEDED,
    BadInputError: StatusCode.INVALID_ARGUMENT,
    ClusterError: StatusCode.UNAVAILABLE,
    IndexerError: StatusCode.FAILED_PRECONDITION,
    StoreError: StatusCode.FAILED_PRECONDITION,
    psycopg.DataError: StatusCode.INVALID_ARGUMENT,
    psycopg.errors.CheckViolation: StatusCode.INVALID_ARGUMENT,
}
_STATUS_AND_MESSAGE_BY_ERROR: dict[type[BaseException], tuple[StatusCode, str]] = {
    psycopg.errors.DiskFull: (StatusCode.RESOURCE_EXHAUSTED, "the database's disk is full"),
    psycopg.errors.QueryCanceled: (StatusCode.DEADLINE_EXCEEDED, "the call ran past its deadline"),
    psycopg.errors.LockNotAvailable: (
        StatusCode.FAILED_PRECONDITION,
        "a backup, or a transaction left open in SQL, is in the way; try again when it has ended",
    ),
    psycopg.errors.UniqueViolation: (
        StatusCode.INVALID_ARGUMENT,
        "the database holds that name already, perhaps in another letter case",
    ),
    psycopg.errors.ReadOnlySqlTransaction: (
        StatusCode.FAILED_PRECONDITION,
        "this server's database is read-only; use the primary's server",
    ),
    psycopg.OperationalError: (StatusCode.UNAVAILABLE, "the database does not answer; try again"),
    CancelledError: (StatusCode.UNAVAILABLE, "the server is stopping; try again"),
    RpcError: (StatusCode.CANCELLED, "the client disconnected"),
}

_admission_semaphore = threading.BoundedSemaphore(MAX_CONCURRENT_CALLS)
log = logging.getLogger(__name__)


class StatusError(Exception):
    """A failed call's status code, with a message that is safe to send to the caller."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class RpcMethod:
    descriptor: MethodDescriptor
    handler: Callable[[RequestContext, Any], Any]
    is_private: bool  # served only on the data directory's Unix socket

    @property
    def request_type(self) -> type[Message]:
        return GetMessageClass(self.descriptor.input_type)

    def invoke_unary(self, make_context: Callable[[], RequestContext], request: Message) -> Message:
        """Invoke a method with one response. Raise StatusError, also if `make_context` fails."""
        with self._admit_call(make_context) as context:
            response: Message = self.handler(context, request)
            return response

    def invoke_streaming(
        self, make_context: Callable[[], RequestContext], requests: Any
    ) -> Generator[Message, None, None]:
        with self._admit_call(make_context) as context:
            if self.descriptor.client_streaming:
                requests = context.iterate_until_revoked(requests)
            with closing(self.handler(context, requests)) as responses:
                yield from context.iterate_until_revoked(responses)

    @contextmanager
    def _admit_call(self, make_context: Callable[[], RequestContext]) -> Iterator[RequestContext]:
        start_time, code = time.perf_counter(), StatusCode.CANCELLED
        admitted = _admission_semaphore.acquire(blocking=False)
        try:
            if not admitted:
                raise errors.ResourceExhaustedError("the server is too busy; try again in a moment")
            context = make_context()
            self._authorise_call(context)
            yield context
            code = StatusCode.OK
        except Exception as error:
            failure = to_status_error(error)
            code = failure.code
            raise failure from error
        finally:
            if admitted:
                _admission_semaphore.release()
            CALL_COUNTER.labels(self.descriptor.name, code.name).inc()
            CALL_DURATION_HISTOGRAM.labels(self.descriptor.name).observe(
                time.perf_counter() - start_time
            )

    def _authorise_call(self, context: RequestContext) -> None:
        level = self.descriptor.GetOptions().idempotency_level
        if self.is_private or level == MethodOptions.NO_SIDE_EFFECTS:
            return
        if not context.permissions.write:
            raise errors.PermissionDeniedError("this token is read-only")
        if context.app.is_search_only:
            raise errors.FailedPreconditionError(
                "this server only searches; send changes to another"
            )


def to_status_error(error: BaseException) -> StatusError:
    if isinstance(error, OSError) and is_out_of_space(error):
        # The server's other writes name their file, or report their own errors.
        target = error.filename or f"a temporary file in {tempfile.gettempdir()} (TMPDIR)"
        message = f"the disk is full: the server cannot write {target}: {error.strerror}"
        return StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
    for error_type in type(error).__mro__:
        if error_type in _STATUS_AND_MESSAGE_BY_ERROR:
            return StatusError(*_STATUS_AND_MESSAGE_BY_ERROR[error_type])
        if error_type in _STATUS_BY_ERROR:
            # The status message is sent in a header, whose size is limited.
            return StatusError(
                _STATUS_BY_ERROR[error_type], str(error).partition("\nCONTEXT:")[0][:2000]
            )
    log.error("A call failed", exc_info=error)
    return StatusError(
        StatusCode.INTERNAL, f"the server failed with {type(error).__name__}; see its log"
    )


def _iter_service_methods(module: ModuleType) -> Iterator[tuple[str, RpcMethod]]:
    """Yield the path and `RpcMethod` for each method of `module.SERVICE`.

    The handler is the function in `module` that has the method's name in snake case.
    """
    for descriptor in module.SERVICE.methods:
        handler = getattr(module, re.sub(r"(?<=.)([A-Z])", r"_\1", descriptor.name).lower())
        path = f"/{module.SERVICE.full_name}/{descriptor.name}"
        yield path, RpcMethod(descriptor, handler, is_private=module is admin)


METHODS = {
    path: method
    for module in (
        admin,
        annotations,
        classes,
        collections,
        duplicates,
        images,
        ingest,
        rules,
        search,
    )
    for path, method in _iter_service_methods(module)
}
"""Keyed by gRPC path, such as /regio_api.v1.SearchService/Search."""
