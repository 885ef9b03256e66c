"""Authentication and authorization over TCP, call deadlines and overload."""

import re
import secrets
import subprocess
import threading
from contextlib import closing
from http.client import HTTPConnection

import grpc
import psycopg
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub

import regio
from regio_api.discovery import ServerSettings
from regio_api.v1.annotations_pb2 import AnnotateRequest
from regio_api.v1.annotations_pb2_grpc import AnnotationServiceStub
from regio_api.v1.images_pb2 import DeleteImagesRequest
from regio_api.v1.images_pb2_grpc import ImageServiceStub
from regio_server import healthcheck, web
from regio_server.context.request_context import Permissions
from regio_server.errors import FailedPreconditionError, InvalidArgumentError
from regio_server.lifecycle import serve
from regio_server.transport import dispatch, grpc_server, tokens
from regio_server.transport.network_config import NetworkConfig
from regio_sql.embedded import ensure_program
from tests import worker_tasks
from tests.processes import REGIO_COMMAND, wait_until
from tests.servers import read_server_info, run_server_process
from tests.synthetic_photos import generate_photo

READ_METHOD_PREFIXES = (
    "Get",
    "Sanitize",
    "List",
    "Find",
    "Search",
    "Annotate",
    "Export",
    "Summarise",
)


@pytest.fixture(scope="module")
def address(app):
    with grpc_server.serve_grpc(app, "127.0.0.1:0") as port:
        yield f"127.0.0.1:{port}"


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address) as channel:
        yield channel


@pytest.fixture
def release_workers(app, tmp_path):
    """Block every local worker until the yielded function is called."""
    for _ in range(app.local_workers.concurrency):
        app.local_workers.submit(worker_tasks.block_until_released, tmp_path)
    wait_until(
        lambda: len(worker_tasks.list_blocked_pids(tmp_path)) == app.local_workers.concurrency
    )
    yield (tmp_path / "go").touch
    (tmp_path / "go").touch()


def create_token(client, write=False):
    return client.create_token(secrets.token_hex(4), write=write)


def build_auth_metadata(token):
    return [("authorization", f"Bearer {token}")]


def fetch_status_code(channel, path, metadata):
    """Call `path` with an empty request and return the name of the gRPC status code."""
    try:
        list(channel.stream_stream(path)(iter([b""]), metadata=metadata))
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.mark.parametrize("metadata", [[], build_auth_metadata("wrong"), build_auth_metadata("")])
def test_every_method_needs_a_token(channel, metadata):
    for path, method in dispatch.METHODS.items():
        expected = "UNIMPLEMENTED" if method.is_private else "UNAUTHENTICATED"
        assert fetch_status_code(channel, path, metadata) == expected, path


def test_a_read_only_token_may_only_read(channel, client):
    metadata = build_auth_metadata(create_token(client))
    for path, method in dispatch.METHODS.items():
        if not method.is_private:
            denied = fetch_status_code(channel, path, metadata) == "PERMISSION_DENIED"
            assert denied != method.descriptor.name.startswith(READ_METHOD_PREFIXES), path


def test_revocation_is_immediate_and_tokens_are_not_stored(address, client, photos, sql):
    token = client.create_token(photos.name, write=True)
    with regio.connect(address, token=token) as remote:
        assert remote.collection(photos.name).upload({"a": generate_photo("odd", 1)}).added == 1
        client.revoke_token(photos.name)
        with pytest.raises(regio.AccessError):
            remote.collections()
    assert token not in str(sql.execute("SELECT * FROM regio_store.tokens").fetchall())


def test_cli_creates_uses_and_revokes_token(address, shared_data_directory, photos):
    def run_cli(*arguments):
        return subprocess.run(
            [*REGIO_COMMAND, *arguments, "--data", shared_data_directory],
            capture_output=True,
            text=True,
        )

    token = run_cli("tokens", "create", photos.name).stdout.strip()
    status_arguments = "status", "--server", address, "--token", token
    assert photos.name in run_cli(*status_arguments).stdout
    run_cli("tokens", "revoke", photos.name)
    assert re.search(f"{photos.name} +revoked", run_cli("tokens", "list").stdout)
    assert "needs a valid token" in run_cli(*status_arguments).stderr


def test_health_is_open_and_reflection_needs_a_token(channel, client):
    assert HealthStub(channel).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
    reflect = ServerReflectionStub(channel).ServerReflectionInfo
    request = ServerReflectionRequest(list_services="")
    [response] = reflect(iter([request]), metadata=build_auth_metadata(create_token(client)))
    names = {service.name for service in response.list_services_response.service}
    assert "regio_api.v1.SearchService" in names and "regio_api.v1.AdminService" not in names
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        list(reflect(iter([request])))


def test_http_accepts_same_tokens_and_serves_metrics(app, client, photos):
    def send_request(path, token, body=None):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(
                "GET" if body is None else "POST", path, body, dict(build_auth_metadata(token))
            )
            response = connection.getresponse()
            return response.status, response.read().decode()

    photos.upload({"a": generate_photo("odd", 1)})
    read_token = client.create_token(photos.name)
    delete = "/api/regio_api.v1.ImageService/DeleteImages"
    request = DeleteImagesRequest(collection=photos.name, images=[{"key": "a"}])
    with web.serve_http(app, NetworkConfig("127.0.0.1", 0, 0)) as port:
        assert send_request(delete, read_token, request.SerializeToString())[0] == 403
        _, metrics = send_request("/metrics", read_token)
        client.revoke_token(photos.name)
        assert (send_request("/metrics", read_token)[0], send_request("/healthz", "")[0]) == (
            401,
            200,
        )
        assert healthcheck.is_healthy(port)
    assert not healthcheck.is_healthy(port)
    assert 'regio_calls_total{code="PERMISSION_DENIED",method="DeleteImages"}' in metrics
    assert 'regio_ingested_files_total{outcome="added"}' in metrics


def test_a_second_server_cannot_share_the_port(app, address):
    with (
        pytest.raises(FailedPreconditionError, match="port in use"),
        grpc_server.serve_grpc(app, address),
    ):
        pass


def test_non_loopback_address_requires_tls_or_proxy(tmp_path):
    with (
        pytest.raises(InvalidArgumentError, match=r"--tls-cert.*--behind-proxy"),
        serve.serve_network(ServerSettings(str(tmp_path)), NetworkConfig("0.0.0.0", 0, 0)),
    ):
        pass


def test_tls_works_and_no_secret_reaches_the_log(app, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    openssl_arguments = (
        "req -x509 -newkey rsa:2048 -noenc -subj /CN=regio -addext subjectAltName=IP:127.0.0.1"
    )
    files = ["-out", certificate, "-keyout", key]
    subprocess.run(
        [ensure_program("openssl"), *openssl_arguments.split(), *files],
        check=True,
        capture_output=True,
    )
    url, password = app.database.url, app.database.url.rpartition("password=")[2]
    options = ["--tls-cert", certificate, "--tls-key", key, "--database", url]
    with run_server_process(tmp_path / "data", *options) as server:
        with regio.connect(server.address, token=server.token, ca=certificate) as secure:
            secure.collections()
        with server.connect() as plain, pytest.raises(regio.UnavailableError):
            plain.collections()
        assert healthcheck.is_healthy(int(re.search(r"https://[\d.]+:(\d+)", server.banner)[1]))
    assert (server.data_directory / "token").stat().st_mode & 0o777 == 0o600
    outputs = [server.banner, server.log_file.read_text()]
    outputs += [path.read_text() for path in (server.data_directory / "run").rglob("*.*")]
    for invalid_url in (url.replace("/regio?", "/missing?"), f"postgres:/me:{password}@"):
        command = [
            *REGIO_COMMAND,
            "status",
            "--data",
            server.data_directory,
            "--database",
            invalid_url,
        ]
        failed = subprocess.run(command, capture_output=True, text=True)
        assert failed.returncode == 1
        outputs += [
            failed.stderr,
            *(log.read_text() for log in server.data_directory.rglob("*.log")),
        ]
    assert not [text for text in outputs if password in text or server.token in text]


def test_deadline_cancels_queued_query_photo(
    app, shared_data_directory, photos, release_workers, monkeypatch
):
    futures, submit = [], app.local_workers.submit
    monkeypatch.setattr(
        app.local_workers, "submit", lambda *a, **k: futures.append(submit(*a, **k)) or futures[-1]
    )
    request = AnnotateRequest(collection=photos.name, data=generate_photo("odd", 1))
    with grpc.insecure_channel(read_server_info(shared_data_directory)["address"]) as channel:
        while not futures:  # under load, the deadline may expire before the task is submitted
            with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
                AnnotationServiceStub(channel).Annotate(request, timeout=1)
    wait_until(lambda: futures[0].cancelled())


def test_a_deadline_cancels_a_statement(shared_data_directory, photos, sql):
    photos.upload({"a": generate_photo("odd", 1)})
    waiting_locks_query = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with (
        sql.transaction(),
        grpc.insecure_channel(read_server_info(shared_data_directory)["address"]) as channel,
    ):
        sql.execute("SELECT FROM regio_store.images FOR UPDATE")
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            request = DeleteImagesRequest(collection=photos.name, images=[{"key": "a"}])
            ImageServiceStub(channel).DeleteImages(request, timeout=1)
        wait_until(lambda: sql.execute(waiting_locks_query).fetchone() == (0,))
    assert photos.image("a")


def test_overload_is_rejected_not_queued(shared_data_directory, photos, release_workers):
    request = AnnotateRequest(collection=photos.name, data=generate_photo("odd", 1))
    with grpc.insecure_channel(read_server_info(shared_data_directory)["address"]) as channel:
        annotate = AnnotationServiceStub(channel).Annotate
        calls = [annotate.future(request) for _ in range(dispatch.MAX_CONCURRENT_CALLS + 5)]
        wait_until(lambda: sum(call.done() for call in calls) == 5)
        assert HealthStub(channel).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
        release_workers()
        codes = sorted(call.code().name for call in calls)
    assert codes == ["OK"] * dispatch.MAX_CONCURRENT_CALLS + ["RESOURCE_EXHAUSTED"] * 5


def test_shutdown_completes_in_flight_calls(app, client, photos, release_workers):
    request = AnnotateRequest(collection=photos.name, data=generate_photo("odd", 1))
    with grpc_server.serve_grpc(app, "127.0.0.1:0") as port:
        channel = grpc.insecure_channel(f"127.0.0.1:{port}")
        metadata = build_auth_metadata(create_token(client))
        call = AnnotationServiceStub(channel).Annotate.future(request, metadata=metadata)
        health = HealthStub(channel).Watch(HealthCheckRequest())
        assert next(health).status == HealthCheckResponse.SERVING
        threading.Thread(target=lambda: (next(health), health.cancel(), release_workers())).start()
    assert call.result().annotation.regions
    channel.close()


@pytest.mark.parametrize("user", ["postgres", "regio_curator"])
def test_read_only_password_is_invalid_for_other_roles(client, user):
    client.database_url("curator")
    psycopg.connect(url := client.database_url("analyst")).close()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(url, user=user)


def test_collection_token_cannot_access_other_collections(address, channel, client, photos):
    forbidden = client.collection(f"{photos.name}-2", create=True, profile="classic")
    forbidden.upload({"a": generate_photo("odd", 1)})
    photos.upload({"a": generate_photo("odd", 2)})
    token = client.create_token(photos.name, write=True, collections=photos.name)
    for path, method in dispatch.METHODS.items():
        request = method.request_type()
        message = request.start if method.descriptor.client_streaming else request
        field = "name" if path.endswith("/CreateCollection") else "collection"
        if not method.is_private and hasattr(message, field):
            setattr(message, field, forbidden.name)
            call = channel.stream_stream(path)(
                iter([request.SerializeToString()]), metadata=build_auth_metadata(token)
            )
            # Some methods reject an otherwise empty request before loading its collection.
            assert call.code().name in ("PERMISSION_DENIED", "INVALID_ARGUMENT"), path
    with regio.connect(address, token=token) as remote:
        assert [entry.name for entry in remote.collections()] == [photos.name]
        with pytest.raises(regio.AccessError, match="not for the collection"):
            remote.collection(forbidden.name)
        permitted, forbidden_id = remote.collection(photos.name), forbidden.image("a").id
        assert permitted.remove(forbidden_id) == 0
        assert list(permitted.annotations(ids=[forbidden_id])) == []
        for read in (
            permitted.preview,
            permitted.annotate,
            lambda image: permitted.search(like=image),
            lambda image: permitted.search(relevant=[image]),
        ):
            with pytest.raises(regio.NotFoundError):
                read(forbidden_id)


def test_only_owner_token_has_originals_permission_by_default(app, client, tmp_path):
    def get_permissions(secret):
        return tokens.authenticate_token(app, secret)[1]

    assert not get_permissions(create_token(client, write=True)).originals
    assert get_permissions(
        client.create_token(secrets.token_hex(4), originals=True)
    ) == Permissions(False, True, [])
    assert get_permissions(tokens.ensure_owner_token(app, tmp_path / "token")).originals
