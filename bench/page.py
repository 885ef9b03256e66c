"""The page: HTTP latency against gRPC, the grid's scrolling, and feature latencies.

The long grids use small crops in `classic`. They take minutes to index; --keep caches them.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from typing import Any

import grpc
from google.protobuf.json_format import MessageToJson, ParseDict

import regio
from bench import browser, processes
from bench.crops import SMALL_SIZE, CropGenerator
from bench.harness import BenchmarkConfig, Measurement, measure_median_ms, measure_seconds
from regio_api.proxies import select_proxy_options
from regio_api.v1.search_pb2 import Example, SearchRequest, SearchResponse
from regio_api.v1.search_pb2_grpc import SearchServiceStub

SEARCH_PATH = "/api/regio_api.v1.SearchService/Search"
TEXT_QUERIES = ("dog", "red bus", "kitchen", "a child playing outside", "boat")
SPATIAL_QUERIES = ("dog on sofa", "person near horse", "sky above water", "cup on table")
PAGE_SIZE = 40  # the page's own limit
ROUND_COUNT = 50
MONTH_COUNT, PHOTOS_PER_MONTH = 100, 100  # of crops
FIRST_YEAR = 2015


def run_benchmark(config: BenchmarkConfig) -> Iterator[Measurement]:
    data_directory = config.cache_directory / "data"
    with processes.run_server(data_directory) as (grpc_address, http_address):
        with regio.open(data_directory) as client:
            coco = config.index_coco(client)
            ids = [image.id for image in coco.images()]
            crops = _index_crops(client, config)
            example = next(iter(crops.images())).id
        token = (data_directory / "token").read_text().strip()
        yield from _compare_http_with_grpc(
            grpc_address, http_address, f"Bearer {token}", coco.name, ids
        )
        with browser.open_tab(f"http://{http_address}/", token) as tab:
            yield from _measure_features(tab, coco.name, crops.name)
            for name, collection, query in (
                ("10,000 photos", crops.name, {}),
                ("10,000 results", crops.name, {"like": example}),
                ("COCO's people, with boxes", coco.name, {"q": "person"}),
            ):
                tab.open_view(collection, **query)
                yield Measurement(f"{name}, loading all", measure_seconds(tab.load_all_tiles), "s")
                if collection == crops.name and "10,000" not in (
                    footer := tab.page.inner_text(".foot")
                ):
                    raise RuntimeError(f"the grid of {name} ends with {footer!r}")
                yield from tab.measure_scrolling(name)


def _index_crops(client: regio.Client, config: BenchmarkConfig) -> regio.Collection:
    """Index crops that are in a directory per year and month, and dated by their file names."""
    photos = client.collection("page-crops", create=True, profile="classic")
    if photos.status().images < MONTH_COUNT * PHOTOS_PER_MONTH:
        crops, root = (
            CropGenerator(config.photo_directory / "coco" / "images"),
            config.cache_directory / "page-crops",
        )
        shutil.rmtree(root, ignore_errors=True)
        for index in range(MONTH_COUNT):
            year, month = FIRST_YEAR + index // 12, index % 12 + 1
            directory = crops.write_crops(
                root / str(year) / f"{month:02}", PHOTOS_PER_MONTH, SMALL_SIZE
            )
            for file in sorted(directory.iterdir()):
                file.rename(directory / f"{file.stem} of {year}-{month:02}-15.jpg")
        photos.index(root)
    return photos


def _measure_features(
    tab: browser.BrowserTab, coco_name: str, crops_name: str
) -> Iterator[Measurement]:
    page = tab.page
    yield tab.time_grid_load("open 10,000 photos", partial(tab.open_view, crops_name))
    jump = partial(page.get_by_label("Jump to a month").select_option, f"{FIRST_YEAR + 1}-06")
    yield tab.time_grid_load("jump to a month", jump)
    tab.open_view(crops_name)
    directory_link = page.get_by_role("navigation", name="Folders").get_by_role("link").first
    directory_link.wait_for()
    yield tab.time_grid_load("open a folder", directory_link.click)

    tab.open_view(coco_name, q="person")
    yield tab.time_grid_load("search for a word", partial(tab.open_view, coco_name, q="dog"))
    yield tab.time_until_selector(
        "open a photo", page.locator(".tile a").first.click, ".viewer .parts"
    )
    page.evaluate("document.querySelector('.viewer .panel').classList.add('last')")
    step = partial(page.keyboard.press, "ArrowRight")
    yield tab.time_until_selector(
        "step to the next photo", step, ".viewer .panel:not(.last) .parts"
    )
    yield tab.time_until_selector(
        "draw the charts", partial(tab.open_view, coco_name, "collection"), ".matrix"
    )
    selector = ".duplicates li, .duplicates + .foot h2"
    for name in ("find COCO's duplicates", "list them again"):
        tab.open_view(coco_name, q="dog")
        page.wait_for_selector(".tile")
        yield tab.time_until_selector(
            name, partial(tab.open_view, coco_name, "collection", tab="duplicates"), selector
        )


def _compare_http_with_grpc(
    grpc_address: str, http_address: str, authorization: str, collection_name: str, ids: list[int]
) -> Iterator[Measurement]:
    """Measure search latency over HTTP and gRPC.

    Both use a token on a persistent TCP connection, and both times include encoding the request
    and decoding the response.
    """
    build_request = partial(SearchRequest, collection=collection_name, limit=PAGE_SIZE)
    requests_by_kind = {
        "words": [
            build_request(typed=TEXT_QUERIES[index % len(TEXT_QUERIES)])
            for index in range(ROUND_COUNT)
        ],
        "arrangement": [
            build_request(typed=SPATIAL_QUERIES[index % len(SPATIAL_QUERIES)])
            for index in range(ROUND_COUNT)
        ],
        "example": [
            build_request(example=Example(image_id=ids[index % len(ids)]))
            for index in range(ROUND_COUNT)
        ],
    }
    with (
        grpc.insecure_channel(grpc_address, select_proxy_options(grpc_address)) as channel,
        closing(HTTPConnection(http_address)) as connection,
    ):
        search = SearchServiceStub(channel).Search
        transports = (
            partial(search, metadata=(("authorization", authorization),)),
            partial(_post_search, connection, authorization),
        )
        for kind, requests in requests_by_kind.items():
            for request in requests:  # also warms the caches for both transports
                if transports[0](request) != ParseDict(transports[1](request), SearchResponse()):
                    raise RuntimeError(f"the gRPC and HTTP responses differ for {request}")
            grpc_ms, http_ms = measure_median_ms(
                *([partial(send, request) for request in requests] for send in transports)
            )
            yield Measurement(f"{kind}, gRPC", grpc_ms, "ms")
            yield Measurement(f"{kind}, page", http_ms, "ms")
            yield Measurement(f"{kind}, page / gRPC", http_ms / grpc_ms, "x", max_value=1.3)


def _post_search(connection: HTTPConnection, authorization: str, request: SearchRequest) -> Any:
    headers = {"authorization": authorization, "content-type": "application/json"}
    connection.request("POST", SEARCH_PATH, MessageToJson(request), headers)
    response = connection.getresponse()
    body = response.read()
    if response.status != 200:
        raise RuntimeError(f"HTTP search failed with status {response.status}: {body.decode()}")
    return json.loads(body)
