"""Revoking a token ends the streams that it has open."""

import queue
import secrets
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection, IncompleteRead

import grpc
import pytest

from regio_api.v1.annotations_pb2 import ExportAnnotationsRequest
from regio_api.v1.ingest_pb2 import IngestRequest
from regio_api.v1.ingest_pb2_grpc import IngestServiceStub
from regio_server import web
from regio_server.context.request_context import RequestContext
from regio_server.images import originals
from regio_server.transport import grpc_server
from regio_server.transport.dispatch import METHODS, StatusError
from regio_server.transport.network_config import NetworkConfig
from tests.synthetic_photos import generate_photo

EXPORT = METHODS["/regio_api.v1.AnnotationService/ExportAnnotations"]


@pytest.fixture
def token_name():
    return secrets.token_hex(4)


@pytest.mark.parametrize("is_same_server", [True, False])
def test_an_ingest_stream_ends_and_stores_nothing_more(
    app, client, photos, sql, token_name, is_same_server
):
    def send_photo(key):
        data = generate_photo("odd", len(key))
        requests.put(IngestRequest(header={"key": key, "size": len(data)}))
        requests.put(IngestRequest(chunk=data))

    metadata = [("authorization", f"Bearer {client.create_token(token_name, write=True)}")]
    requests = queue.SimpleQueue()
    requests.put(IngestRequest(start={"collection": photos.name}))
    with (
        grpc_server.serve_grpc(app, "127.0.0.1:0") as port,
        grpc.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):
        stream = IngestServiceStub(channel).Ingest(iter(requests.get, None), metadata=metadata)
        send_photo("before")
        assert next(stream).key == "before"
        if is_same_server:
            client.revoke_token(token_name)
            send_photo("after")
        else:  # and the stream is idle
            sql.execute(
                "UPDATE regio_store.tokens SET revoked = true WHERE name = %s", [token_name]
            )
        assert stream.code() == grpc.StatusCode.UNAUTHENTICATED
        requests.put(None)
    assert [image.key for image in photos.images()] == ["before"]


def test_revocation_aborts_export_except_for_same_named_local_user(app, client, photos, token_name):
    photos.upload({"a": generate_photo("odd", 1), "b": generate_photo("odd", 2)})
    client.create_token(token_name)
    request = ExportAnnotationsRequest(collection=photos.name)
    remote = EXPORT.invoke_streaming(
        lambda: RequestContext(app, token_name, uses_token=True), request
    )
    local = EXPORT.invoke_streaming(lambda: RequestContext(app, token_name), request)
    next(remote), next(local)
    client.revoke_token(token_name)
    with pytest.raises(StatusError, match="was revoked"):
        next(remote)
    assert len(list(local)) == 1


@pytest.mark.parametrize("route", ["original", "originals.zip"])
def test_a_download_is_aborted(app, client, photos, token_name, tmp_path, route):
    (tmp_path / "a.png").write_bytes(
        generate_photo("odd", 1) + bytes(2**25)
    )  # exceeds the socket buffers
    photos.index(tmp_path)
    (image,) = photos.images()
    headers = {"authorization": f"Bearer {client.create_token(token_name, originals=True)}"}
    served = replace(app, served_directories=originals.resolve_served_directories([str(tmp_path)]))
    with (
        web.serve_http(served, NetworkConfig("127.0.0.1", 0, 0)) as port,
        closing(HTTPConnection("127.0.0.1", port)) as connection,
    ):
        connection.request("GET", f"/{route}?collection={photos.name}&id={image.id}", None, headers)
        response = connection.getresponse()
        assert response.status == 200
        client.revoke_token(token_name)
        with pytest.raises(IncompleteRead):
            response.read()
