"""regio serve."""

import logging
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from regio.cli.index import ExcludeOption, watch_with_retry
from regio.cli.options import CommandContext, ProfileOption
from regio.cli.output import print_line
from regio.errors import RegioError, StateError


def serve(
    context: CommandContext,
    folders: Annotated[list[str] | None, typer.Argument(help="To index and watch.")] = None,
    profile: ProfileOption = None,
    exclude: ExcludeOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="For gRPC; 0 for any.")] = 7340,
    http_port: Annotated[int, typer.Option(min=0, max=65535, help="For the page.")] = 7341,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy provides TLS and checks the host name.")
    ] = False,
    search_only: Annotated[
        bool, typer.Option("--search-only", help="Read-only mode; implied on a replica.")
    ] = False,
) -> None:
    """Run the database, gRPC and the web page, and index the directories."""
    from regio_server.lifecycle.serve import serve_network
    from regio_server.transport.dispatch import to_status_error
    from regio_server.transport.network_config import NetworkConfig

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    network = NetworkConfig(host, port, http_port, tls_cert, tls_key, behind_proxy)
    try:
        with (
            serve_network(context.settings, network, search_only, folders or ()) as server,
            suppress(KeyboardInterrupt),
        ):
            print_line(f"gRPC: {server.grpc_address}")
            # Redirected output is usually logged, so print the token only to a terminal.
            if server.token and sys.stdout.isatty():
                print_line(f"Page: {server.page_url}#token={server.token}")
            else:
                print_line(
                    f"Page: {server.page_url} (the token is in {context.settings.token_file})"
                )
            if folders:
                watch_with_retry(context, folders, profile, exclude or ())
            threading.Event().wait()
    except (RegioError, OSError):
        raise
    except Exception as error:
        raise StateError(str(to_status_error(error))) from error
