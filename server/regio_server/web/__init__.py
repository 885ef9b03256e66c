"""The web page and the HTTP API that it uses."""

from regio_server.web.server import serve_http

__all__ = ["serve_http"]
