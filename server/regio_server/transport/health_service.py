"""The standard gRPC health service: SERVING while the database responds. It needs no token."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

import grpc
import psycopg
from grpc_health.v1.health import SERVICE_NAME, HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2 import HealthCheckResponse as Health

from regio_server.context.request_context import ServerState
from regio_server.transport.stream_timeouts import StreamTimeouts
from regio_sql.session import Session

PING_INTERVAL_SECONDS = 0.5
STATUS_INTERVAL_SECONDS = 0.1
PING_TIMEOUT_SECONDS = 5  # an unresponsive database counts as down
THREAD_COUNT = 32


@contextmanager
def open_health_handler(servicer: HealthServicer) -> Iterator[grpc.GenericRpcHandler]:
    """Yield the health handler. It needs no token, so it has its own threads and short timeouts."""

    def receive_request(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        return next(timeouts.wrap_requests(requests, context.cancel), HealthCheckRequest())

    def handle_check(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        return servicer.Check(receive_request(requests, context), context)

    def handle_watch(requests: Iterator[Any], context: grpc.ServicerContext, send: Any) -> None:
        servicer.Watch(receive_request(requests, context), context, send)

    with (
        ThreadPoolExecutor(THREAD_COUNT, "health") as executor,
        closing(StreamTimeouts(0)) as timeouts,
    ):
        vars(handle_check).update(experimental_thread_pool=executor)
        vars(handle_watch).update(experimental_thread_pool=executor, experimental_non_blocking=True)
        codecs = HealthCheckRequest.FromString, Health.SerializeToString
        handlers = {
            "Check": grpc.stream_unary_rpc_method_handler(handle_check, *codecs),
            "Watch": grpc.stream_stream_rpc_method_handler(handle_watch, *codecs),
        }
        yield grpc.method_handlers_generic_handler(SERVICE_NAME, handlers)


@contextmanager
def monitor_database_health(
    app: ServerState, servicer: HealthServicer, services: Sequence[str]
) -> Iterator[None]:
    stopping, healthy_until = threading.Event(), time.monotonic() + PING_TIMEOUT_SECONDS

    def ping_database() -> None:
        nonlocal healthy_until
        while not stopping.is_set():
            try:
                # Bypass the connection pool, which may be exhausted.
                with app.database.open_unpooled_connection() as connection:
                    while (
                        Session(connection).fetch_value("ping_database") and not stopping.is_set()
                    ):
                        healthy_until = time.monotonic() + PING_TIMEOUT_SECONDS
                        stopping.wait(PING_INTERVAL_SECONDS)
            except psycopg.Error:
                healthy_until = 0
                stopping.wait(PING_INTERVAL_SECONDS)

    def set_status(is_serving: bool) -> None:
        for service in services:
            servicer.set(service, Health.SERVING if is_serving else Health.NOT_SERVING)

    def track_status() -> None:
        is_healthy = True
        while not stopping.wait(STATUS_INTERVAL_SECONDS):
            if is_healthy != (is_healthy := time.monotonic() < healthy_until):
                set_status(is_healthy)

    set_status(True)
    for target in (ping_database, track_status):
        threading.Thread(target=target, name="health", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
