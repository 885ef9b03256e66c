"""`regio serve`: the server of a data directory, with TCP ports for gRPC and HTTP."""

import ssl
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import grpc

from regio_api.discovery import RuntimeDirectory, ServerSettings
from regio_server import web
from regio_server.errors import InvalidArgumentError
from regio_server.images.originals import resolve_served_directories
from regio_server.lifecycle.process import run_server
from regio_server.transport import grpc_server
from regio_server.transport.network_config import NetworkConfig
from regio_server.transport.tokens import ensure_owner_token


@dataclass(frozen=True)
class ServerEndpoints:
    grpc_address: str  # host:port
    page_url: str  # does not contain the token
    token: str | None


@contextmanager
def serve_network(
    settings: ServerSettings,
    network: NetworkConfig,
    search_only: bool = False,
    served_directories: Iterable[str] = (),
) -> Iterator[ServerEndpoints]:
    credentials = _load_tls_credentials(network)
    host = f"[{network.host}]" if ":" in network.host else network.host
    with ExitStack() as stack:
        with RuntimeDirectory(settings).hold_start_lock():
            app = stack.enter_context(
                run_server(settings, on_demand=False, search_only=search_only)
            )
        app = replace(app, served_directories=resolve_served_directories(served_directories))
        app.detection_state.schedules_all = True
        token = ensure_owner_token(app, settings.token_file)
        address = f"{host}:{network.grpc_port}"
        grpc_port = stack.enter_context(grpc_server.serve_grpc(app, address, credentials))
        http_port = stack.enter_context(web.serve_http(app, network))
        scheme = "https" if credentials else "http"
        yield ServerEndpoints(f"{host}:{grpc_port}", f"{scheme}://{host}:{http_port}/", token)


def _load_tls_credentials(network: NetworkConfig) -> grpc.ServerCredentials | None:
    certificate, key = network.certificate, network.private_key
    if not (certificate or key):
        if network.is_loopback or network.behind_proxy:
            return None
        raise InvalidArgumentError(
            f"on {network.host}, tokens and photos would cross the network unencrypted; "
            "give --tls-cert and --tls-key, or --behind-proxy if a proxy provides TLS"
        )
    if not (certificate and key):
        raise InvalidArgumentError("TLS needs both --tls-cert and --tls-key")
    try:
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH).load_cert_chain(certificate, key)
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot use {certificate} with {key} for TLS: {error}"
        ) from error
    return grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])
