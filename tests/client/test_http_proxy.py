"""Calls to a server on this machine bypass HTTP proxies."""

import secrets
from contextlib import closing

import pytest

import regio
from regio_api.proxies import select_proxy_options
from regio_server.transport import grpc_server
from tests.proxy import TcpProxy


@pytest.mark.parametrize(
    "variable", ["http_proxy", "https_proxy", "grpc_proxy", "GRPC_ADDRESS_HTTP_PROXY"]
)
def test_the_proxy_gets_no_connection_for_loopback(app, client, monkeypatch, variable):
    token = client.create_token(secrets.token_hex(4))
    with grpc_server.serve_grpc(app, "127.0.0.1:0") as port, closing(TcpProxy(port)) as proxy:
        for name in ("no_proxy", "no_grpc_proxy", "https_proxy", "grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(
            variable, f"http://{proxy.address}" if variable.islower() else proxy.address
        )
        monkeypatch.setenv("GRPC_ADDRESS_HTTP_PROXY_ENABLED_ADDRESSES", "127.0.0.0/8")
        for host in ("127.0.0.1", "localhost"):
            with regio.connect(f"{host}:{port}", token=token, timeout=30) as remote:
                assert len(remote.collections()) == len(client.collections())
        assert proxy.connection_count == 0


@pytest.mark.parametrize(
    "target",
    [
        *("127.8.9.1:7340", "127.1:7340", "0.0.0.0:7340", "[::1]:7340", "[::]:7340", "::1"),
        *(
            "[::ffff:127.0.0.1]:7340",
            "LOCALHOST.:7340",
            "photos.localhost",
            "dns:///localhost:7340",
        ),
        *("dns:localhost:7340", "ipv4:192.0.2.1:7340,127.0.0.1:7340", "ipv6:[::1]:7340"),
    ],
)
def test_all_loopback_forms_disable_proxies(target):
    assert ("grpc.enable_http_proxy", 0) in select_proxy_options(target)


@pytest.mark.parametrize("target", ["192.0.2.1:7340", "[2001:db8::1]:7340", "dns:///192.0.2.1"])
def test_other_addresses_keep_their_proxy(target):
    assert select_proxy_options(target) == []
