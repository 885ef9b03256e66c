"""Lifecycle of the HTTP server, which runs in a thread alongside the gRPC server."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from regio_server.context.request_context import ServerState
from regio_server.errors import FailedPreconditionError
from regio_server.transport.dispatch import LISTENER_THREAD_COUNT
from regio_server.transport.network_config import NetworkConfig
from regio_server.web.origin_checks import add_origin_checks
from regio_server.web.routes import build_application

SHUTDOWN_GRACE_SECONDS = 10
IDLE_TIMEOUT_SECONDS = 60  # keeps a connection open while the user views the results


@contextmanager
def serve_http(app: ServerState, network: NetworkConfig) -> Iterator[int]:
    """Serve HTTP in a background thread, and yield the bound port."""
    with (
        _create_listening_socket(network) as listener,
        ThreadPoolExecutor(LISTENER_THREAD_COUNT, "page") as executor,
    ):
        config = uvicorn.Config(
            add_origin_checks(build_application(app, executor, network), network),
            http=_IdleTimeoutProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_TIMEOUT_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_GRACE_SECONDS,
            ssl_certfile=network.certificate,
            ssl_keyfile=network.private_key,
        )
        config.load()  # in this thread, so that errors propagate to the caller
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        port = listener.getsockname()[1]
        thread.start()
        try:
            yield port
        finally:
            server.should_exit = True
            thread.join()


class _IdleTimeoutProtocol(HttpToolsProtocol):
    """Abort idle connections. Uvicorn has no timeout for absent or incomplete request headers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.loop.call_later(IDLE_TIMEOUT_SECONDS, self._abort_if_idle, None)

    def _abort_if_idle(self, previous_cycle: object) -> None:
        completed_cycle = self.cycle if self.cycle and self.cycle.response_complete else None
        if not self.cycle or (completed_cycle and completed_cycle is previous_cycle):
            self.transport.abort()
        elif self in self.connections:
            self.loop.call_later(IDLE_TIMEOUT_SECONDS, self._abort_if_idle, completed_cycle)


def _create_listening_socket(network: NetworkConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in network.host else socket.AF_INET
    try:
        return socket.create_server((network.host, network.http_port), family=family)
    except OSError as error:
        raise FailedPreconditionError(
            f"cannot serve the page on {network.host}, port {network.http_port}; "
            "if that is in use, choose another with --http-port"
        ) from error
