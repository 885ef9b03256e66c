"""The page's HTTP server, tested without a browser."""

import base64
import json
import re
import secrets
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from regio_api.limits import MAX_MESSAGE_BYTES
from regio_api.v1.annotations_pb2 import AnnotateRequest, AnnotateResponse
from regio_api.v1.rules_pb2 import EditRulesRequest
from regio_api.v1.search_pb2 import SearchRequest, SearchResponse
from regio_server import web
from regio_server.transport.network_config import NetworkConfig
from regio_server.web.routes import HTTP_METHODS
from tests.synthetic_photos import generate_photo
from tests.web.page_driver import WebEndpoint

LIST_PATH = "/api/regio_api.v1.CollectionService/ListCollections"
SEARCH_PATH = "/api/regio_api.v1.SearchService/Search"


def send_request(site, path, body=None, **headers):
    """GET `path`, or POST `body` to it. Return the response, with its body in `data`."""
    headers = {"authorization": f"Bearer {site.token}"} | headers
    http_headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
    with closing(HTTPConnection(urlsplit(site.address).netloc)) as connection:
        connection.request("GET" if body is None else "POST", path, body, http_headers)
        response = connection.getresponse()
        response.data = response.read()
    return response


def test_search_and_preview_match_grpc(site, shared_collection):
    request = SearchRequest(collection=shared_collection.name, typed="bus below sky")
    response = SearchResponse.FromString(
        send_request(site, SEARCH_PATH, request.SerializeToString()).data
    )
    hits = shared_collection.search(where="bus below sky")
    assert [(hit.image.id, hit.score) for hit in response.hits] == [(h.id, h.score) for h in hits]
    preview = send_request(
        site, f"/preview?collection={shared_collection.name}&id={hits[0].id}&version=1"
    )
    assert preview.data == shared_collection.preview(hits[0].id)
    assert preview.headers["cache-control"].startswith("private")


def test_json_search_matches_grpc_with_default_fields_and_numeric_ids(site, shared_collection):
    data = generate_photo("street", 900)
    request = {
        "collection": shared_collection.name,
        "example": {"data": base64.b64encode(data).decode()},
    }
    response = send_request(
        site, SEARCH_PATH, json.dumps(request), content_type="application/json; charset=utf-8"
    )
    assert response.headers["content-type"] == "application/json"
    body, hits = json.loads(response.data), shared_collection.search(image=data)
    assert [(hit["image"]["id"], hit["score"]) for hit in body["hits"]] == [
        (hit.id, hit.score) for hit in hits
    ]
    assert (body["nextPageToken"], body["notes"]) == ("", [])


def test_annotate_returns_only_requested_regions(site, shared_collection):
    image = shared_collection.image("album/street/0.png")
    region_ids = [
        region.id for region in shared_collection.annotate(image.id, all_levels=True).regions
    ]
    request = AnnotateRequest(
        collection=shared_collection.name, image={"id": image.id}, without_preview=True
    )
    request.region_ids.extend([region_ids[-1], region_ids[0], 2**32 - 1])
    path = "/api/regio_api.v1.AnnotationService/Annotate"
    response = AnnotateResponse.FromString(
        send_request(site, path, request.SerializeToString()).data
    )
    assert [region.id for region in response.annotation.regions] == [region_ids[0], region_ids[-1]]
    assert response.preview == b""


@pytest.mark.parametrize("authorization", [None, "Bearer", "Bearer wrong", "Basic {}"])
def test_data_endpoints_require_token(site, shared_collection, authorization):
    header = authorization and authorization.format(site.token)
    for path in HTTP_METHODS:
        assert send_request(site, f"/api{path}", b"", authorization=header).status == 401
    for path in (
        f"/preview?collection={shared_collection.name}&id=1&token={site.token}",
        "/metrics",
    ):
        assert send_request(site, path, authorization=header).status == 401
    assert send_request(site, "/", authorization=header).status == 200
    assert send_request(site, "/healthz", authorization=header).data == b"ok"


def test_read_only_token_cannot_edit_and_create_token_is_not_exposed(
    site, client, shared_collection
):
    guest = WebEndpoint(site.address, client.create_token(f"guest-{secrets.token_hex(4)}"))
    rule = {"class_a": "sky", "class_b": "bus", "consistency": 0}
    edit = EditRulesRequest(collection=shared_collection.name, set=[rule]).SerializeToString()
    assert send_request(guest, LIST_PATH, b"").status == 200
    assert send_request(guest, "/api/regio_api.v1.RuleService/EditRules", edit).status == 403
    assert list(shared_collection.rules) == []
    assert send_request(site, "/api/regio_api.v1.AdminService/CreateToken", b"").status == 405


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "[::1]:1", "sec_fetch_site": "same-origin"}, 200),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "127.0.0.1.rebound.example:1"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:2"}, 403),
        ({"origin": "null"}, 403),
        ({"sec_fetch_site": "same-site"}, 403),
        ({"sec_fetch_site": "cross-site", "sec_fetch_mode": "navigate"}, 403),
    ],
)
def test_only_same_origin_requests_are_allowed(site, headers, status):
    response = send_request(site, LIST_PATH, b"", **headers)
    assert response.status == status
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert "access-control-allow-origin" not in response.headers


def test_cross_site_navigation_loads_page(site):
    link = {"sec_fetch_site": "cross-site", "sec_fetch_mode": "navigate"}
    assert send_request(site, "/", **link).status == 200
    assert send_request(site, "/", **link, host="rebound.example").status == 403


def test_behind_proxy_allows_any_host_but_rejects_cross_site(app, site):
    with web.serve_http(app, NetworkConfig("127.0.0.1", 0, 0, behind_proxy=True)) as port:
        proxied = WebEndpoint(f"http://127.0.0.1:{port}/", site.token)
        headers = {"host": "backend", "origin": "https://photos.example"}
        assert (
            send_request(proxied, LIST_PATH, b"", **headers, sec_fetch_site="same-origin").status
            == 200
        )
        assert (
            send_request(proxied, LIST_PATH, b"", **headers, sec_fetch_site="cross-site").status
            == 403
        )
        assert send_request(proxied, LIST_PATH, b"", **headers).status == 403


def test_invalid_requests_are_rejected_with_message(site, shared_collection):
    assert b"not a SearchRequest" in send_request(site, SEARCH_PATH, b"\xff\xff").data
    for body in (b"{", b"\xff", b'{"limit": -1}', b'{"tpyed": "bus"}', b"[" * 10_000):
        response = send_request(site, SEARCH_PATH, body, content_type="application/json")
        assert (response.status, b"not a SearchRequest" in response.data) == (400, True)
    assert (
        send_request(site, SEARCH_PATH, b"", content_length=str(MAX_MESSAGE_BYTES + 1)).status
        == 413
    )
    assert (
        send_request(site, SEARCH_PATH, b"", content_length="1000000", authorization=None).status
        == 401
    )
    for image, status in (("x", 400), (2**70, 400), (2**40, 404)):
        assert (
            send_request(site, f"/preview?collection={shared_collection.name}&id={image}").status
            == status
        )
    assert send_request(site, "/../routes.py").status == 404


def test_typescript_fields_exist_in_proto():
    files = {method.descriptor.containing_service.file for method in HTTP_METHODS.values()}
    files |= {imported for file in files for imported in file.dependencies}
    fields = {
        name: {field.json_name for field in outer.fields}
        for file in files
        for message in file.message_types_by_name.values()
        for name, outer in [(message.name, message), *message.nested_types_by_name.items()]
        if name != "Example" or outer is message  # training has an Example of its own
    }
    types = Path(web.__file__).with_name("static").joinpath("js/api/types.d.ts").read_text()
    interfaces = re.findall(r"^export interface (\w+) \{(.*?)^\}", types, re.M | re.S)
    assert len(interfaces) > 20
    for name, body in interfaces:
        message = name.removeprefix("Photo")  # JavaScript has an Object of its own
        assert set(re.findall(r"^  (\w+)", body, re.M)) <= fields[message], name
