"""Bypass HTTP proxies for a server on this machine, since a proxy would see the token."""

import ipaddress
import re
import socket

_DIRECT_OPTIONS = [
    ("grpc.enable_http_proxy", 0),  # grpc_proxy, https_proxy and http_proxy
    ("grpc.address_http_proxy_enabled_addresses", ""),  # GRPC_ADDRESS_HTTP_PROXY
]
_RESOLVER_PREFIX = re.compile(r"^(dns|ipv4|ipv6):(//[^/]*/|/)?")


def select_proxy_options(target: str) -> list[tuple[str, object]]:
    """Channel options that disable proxies if the gRPC `target` is a loopback address or name."""
    if target.startswith("unix:"):  # gRPC never sends a Unix socket to a proxy
        return []
    endpoints = _RESOLVER_PREFIX.sub("", target).split(",")
    return [*_DIRECT_OPTIONS] if any(_is_loopback(_parse_host(e)) for e in endpoints) else []


def _parse_host(endpoint: str) -> str:
    if endpoint.startswith("["):
        return endpoint[1:].partition("]")[0]
    return endpoint.partition(":")[0] if endpoint.count(":") == 1 else endpoint


def _is_loopback(host: str) -> bool:
    if host.lower().rstrip(".").rpartition(".")[2] == "localhost":  # RFC 6761, section 6.3
        return True
    try:
        addresses = [ipaddress.ip_address(info[4][0]) for info in socket.getaddrinfo(host, None)]
    except (OSError, ValueError):  # perhaps only the proxy can resolve it
        return False
    unmapped = [getattr(address, "ipv4_mapped", None) or address for address in addresses]
    # Connecting to 0.0.0.0 or :: reaches this machine, and `regio serve` may print either.
    return any(address.is_loopback or address.is_unspecified for address in unmapped)
