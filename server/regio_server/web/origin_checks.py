"""Protection against cross-site requests and DNS rebinding.

Cookies are not used, because a browser sends them to every port of a host. The token is sent only
in a header, which another site can neither read nor make the browser send.
"""

from dataclasses import replace

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regio_server.transport.network_config import NetworkConfig

SECURITY_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


def add_origin_checks(app: ASGIApp, network: NetworkConfig) -> ASGIApp:
    async def handle_request(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        reason = _find_rejection_reason(scope["method"], Headers(scope=scope), network)
        handler = PlainTextResponse(reason, 403) if reason else app
        await handler(scope, receive, send_with_headers)

    return handle_request


def _find_rejection_reason(method: str, headers: Headers, network: NetworkConfig) -> str | None:
    host, origin, site = (headers.get(name, "") for name in ("host", "origin", "sec-fetch-site"))
    # With TLS, here or at the proxy, a DNS-rebound host name fails certificate verification.
    if not (network.certificate or network.behind_proxy or _is_loopback(host, network)):
        return "this server answers only to localhost; for another name, use TLS or --behind-proxy"
    if method == "GET" and headers.get("sec-fetch-mode") == "navigate":
        return None  # top-level navigation, such as a link from another site
    # A proxy may rewrite the Host header, so behind one, trust the browser's Sec-Fetch-Site.
    is_same_origin = network.behind_proxy and site == "same-origin"
    is_cross_origin = origin and origin.partition("://")[2] != host and not is_same_origin
    if is_cross_origin or site not in ("", "none", "same-origin"):
        return "other sites may not use this server"
    return None


def _is_loopback(host: str, network: NetworkConfig) -> bool:
    name, _, port = host.rpartition(":")
    hostname = name if port.isdecimal() else host
    return replace(network, host=hostname.strip("[]").lower()).is_loopback
