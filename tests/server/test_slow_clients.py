"""Slow or idle clients do not block other clients."""

import secrets
import socket
import threading
from contextlib import ExitStack

import grpc
import psycopg
import pytest

import regio
from regio.transport import pagination
from regio_api.v1.annotations_pb2 import ExportAnnotationsRequest
from regio_api.v1.annotations_pb2_grpc import AnnotationServiceStub
from regio_server import web
from regio_server.annotations import annotate
from regio_server.transport import dispatch, grpc_server, stream_timeouts
from regio_server.transport.handlers import annotations
from regio_server.transport.network_config import NetworkConfig
from regio_sql.database import MAX_CONNECTIONS
from tests.processes import wait_until
from tests.synthetic_photos import generate_photo

SEARCH, TRAIN = "/regio_api.v1.SearchService/Search", "/regio_api.v1.ClassService/Train"
HEALTH = "/grpc.health.v1.Health"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
IDLE_CALL_COUNT = dispatch.LISTENER_THREAD_COUNT + 6


@pytest.fixture(scope="module")
def address(app):
    with grpc_server.serve_grpc(app, "127.0.0.1:0") as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
def token(client):
    return client.create_token(secrets.token_hex(4), write=True)


@pytest.fixture
def open_idle_calls(address, monkeypatch):
    """Yield a function that opens IDLE_CALL_COUNT calls that never send a request."""

    def withhold_request():
        finished.wait()
        yield from ()

    def start(path, token=""):
        method, metadata = channel.stream_stream(path), [("authorization", f"Bearer {token}")]
        return [method(withhold_request(), metadata=metadata) for _ in range(IDLE_CALL_COUNT)]

    monkeypatch.setattr(stream_timeouts, "SHORT_TIMEOUT_SECONDS", 0.3)
    finished = threading.Event()
    with grpc.insecure_channel(address) as channel:
        yield start
    finished.set()


def count_open_calls(calls):
    return sum(not call.done() for call in calls)


def is_responsive(address, token):
    with regio.connect(address, token=token) as remote:
        return isinstance(remote.collections(), list)


@pytest.mark.parametrize("path", [SEARCH, REFLECTION, f"{HEALTH}/Check", f"{HEALTH}/Watch"])
def test_unauthenticated_idle_calls_are_closed(open_idle_calls, address, token, path):
    calls = open_idle_calls(path)
    wait_until(lambda: not count_open_calls(calls))
    assert is_responsive(address, token)


@pytest.mark.parametrize("path", [SEARCH, TRAIN, REFLECTION])
def test_idle_calls_are_limited_and_time_out(open_idle_calls, address, token, path, monkeypatch):
    calls = open_idle_calls(path, token)
    wait_until(lambda: count_open_calls(calls) == stream_timeouts.MAX_LONG_WAITS)
    assert is_responsive(address, token)
    monkeypatch.setattr(stream_timeouts, "LONG_TIMEOUT_SECONDS", 0.3)
    wait_until(lambda: not count_open_calls(calls))


def test_paused_readers_hold_no_call_slot_and_resume(photos, monkeypatch):
    photos.upload({f"{seed}": generate_photo("odd", seed) for seed in range(3)})
    monkeypatch.setattr(pagination, "PAGE_SIZE", 2)
    readers = [photos.annotations() for _ in range(dispatch.MAX_CONCURRENT_CALLS + 1)]
    assert {next(reader).image.key for reader in readers} == {"0"}
    assert photos.search(like=photos.image("1").id)
    assert [annotation.image.key for annotation in readers[0]] == ["1", "2"]
    ids = [photos.image(key).id for key in "2102"]
    assert [annotation.image.key for annotation in photos.annotations(ids=ids)] == ["0", "1", "2"]
    assert [annotation.image.key for annotation in photos.annotations(folder="none")] == []


def test_a_stream_that_is_not_read_holds_no_connection(address, token, photos, sql, monkeypatch):
    def repeat_first_annotation(*arguments):
        page = annotate.annotate_collection(*arguments)
        first = next(page)
        try:
            while True:
                yield first
        finally:
            ended.append(page)

    ended = []
    photos.upload({"a": generate_photo("odd", 1)}, metadata={"a": {"notes": "x" * 60_000}})
    monkeypatch.setattr(annotations, "annotate_collection", repeat_first_annotation)
    request, metadata = (
        ExportAnnotationsRequest(collection=photos.name),
        [("authorization", f"Bearer {token}")],
    )
    with grpc.insecure_channel(address, [("grpc.http2.bdp_probe", 0)]) as channel:
        export = AnnotationServiceStub(channel).ExportAnnotations
        monkeypatch.setattr(stream_timeouts, "SHORT_TIMEOUT_SECONDS", 60)
        streams = [export(request, metadata=metadata) for _ in range(MAX_CONNECTIONS)]
        assert all(next(stream).annotation.image.key == "a" for stream in streams)
        assert photos.status().images == 1
        for limit in ("LONG_TIMEOUT_SECONDS", "SHORT_TIMEOUT_SECONDS"):
            monkeypatch.setattr(stream_timeouts, limit, 0.3)
        wait_until(lambda: len(ended) == len(streams))


def test_idle_http_connection_is_closed(app, monkeypatch):
    monkeypatch.setattr(web.server, "IDLE_TIMEOUT_SECONDS", 0.3)
    with web.serve_http(app, NetworkConfig("127.0.0.1", 0, 0)) as port, ExitStack() as stack:
        for request_bytes in (b"", b"GET / HTTP/1.1\r\nHost: localhost"):
            peer = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
            peer.sendall(request_bytes)
            assert peer.recv(1) == b""


def test_open_sql_transaction_does_not_block_reads(client, photos):
    to_delete = client.collection(f"{photos.name}-2", create=True, profile="classic")
    with psycopg.connect(client.database_url("analyst")) as notebook:
        notebook.execute("SELECT FROM regio.acpvs, regio.annotations LIMIT 1")
        with pytest.raises(regio.StateError, match="left open in SQL"):
            client.delete_collection(to_delete.name)
        assert photos.status().images == 0
    client.delete_collection(to_delete.name)
