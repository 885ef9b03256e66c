"""Seeded random queries, and their recall against exhaustive scoring."""

import multiprocessing
import random
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

import regio
from bench.scale.loading import open_request_context
from regio.requests import to_box
from regio_api.v1.search_pb2 import Example, SearchRequest
from regio_indexer.arrays import Floats, Integers
from regio_indexer.describe.colours import COLOUR_NAMES
from regio_indexer.store.read import FieldMask, StoredBatch, read_batch
from regio_server.context.request_context import RequestContext
from regio_server.search.plan import SearchPlan, build_plan
from regio_server.transport.handlers.search import from_request

RECALL_DEPTH = 20
TIE_TOLERANCE = 1e-5
CHUNK_SIZE = 120
RELATIONS = ("left of", "above", "below", "near", "on")
ADJECTIVES = (  # noqa: SIM905
    "white dark old small wet red new large yellow dirty shiny green striped distant tall black"
).split()
# Things that are neither default classes nor words of the vocabulary. None was used in tuning.
OUT_OF_VOCABULARY_NOUNS = (  # noqa: SIM905
    "mustard, helmet strap, shoelace, doorknob, lampshade, windowsill, tablecloth, straw hat, "
    "bow tie, handrail, antenna, headlight, steering wheel, park gate, awning, manhole, "
    "clothesline, birdhouse, watering can, saucepan, ladle, colander, spatula, waffle, pretzel, "
    "radish, mango, celery, mitten, hoodie, earring, keyring, clipboard, stapler, calendar, "
    "power socket, cable, tripod, scoreboard, oar"
).split(", ")
# A "name" query is a class name. A "phrase" contains one, and "rare words" contain none. A "colour"
# query, such as "red bus", is parsed as in the page's search box.
QUERY_TYPES = ("example", "name", "phrase", "colour", "rare words", "sentence", "box", "spatial")

SearchArguments = dict[str, Any]  # arguments of Collection.search

# Set in each worker process.
_worker_state: tuple[RequestContext, str, Mapping[str, Sequence[SearchPlan]]]
_worker_resources = ExitStack()  # open until the worker process exits


def sample_queries(
    photos: regio.Collection, count: int, seed: int = 1
) -> dict[str, list[SearchArguments]]:
    """Return `count` queries of each type, from the held-out photos, their boxes and labels."""
    rng, queries = (
        random.Random(seed),
        dict[str, list[SearchArguments]]({kind: [] for kind in QUERY_TYPES}),
    )
    images = list(photos.images(folder="query"))
    for image in rng.sample(images, len(images)):
        if len(queries["example"]) == count:
            break
        regions = [region for region in photos.annotate(image.id).regions if region.labels]
        names = sorted({region.labels[0] for region in regions})
        if len(names) > 1:
            a, b = rng.sample(names, 2)
            queries["example"].append({"like": image.id})
            queries["name"].append({"text": a})
            queries["phrase"].append({"text": f"{rng.choice(ADJECTIVES)} {a}"})
            queries["colour"].append({"typed": f"{rng.choice(COLOUR_NAMES)} {b}"})
            rare = f"{rng.choice(ADJECTIVES)} {rng.choice(OUT_OF_VOCABULARY_NOUNS)}"
            queries["rare words"].append({"text": rare})
            queries["sentence"].append({"text": f"a photo of a {a} next to a {b}"})
            queries["box"].append({"like": image.id, "box": rng.choice(regions).box})
            queries["spatial"].append({"where": f'"{a}" {rng.choice(RELATIONS)} "{b}"'})
    return queries


@dataclass(frozen=True)
class ExactScores:
    ids: Integers
    scores: Mapping[str, Floats]  # by kind: (queries, photos)


def compute_exact_scores(
    context: RequestContext, collection_name: str, queries: Mapping[str, Sequence[SearchArguments]]
) -> ExactScores:
    """Score every photo for every query, with the same code that scores a search's candidates."""
    with context.open_read_transaction(collection_name) as (session, _):
        ids = session.fetch_column("select_id_page", after=0, count=None)
    chunks = (ids[start : start + CHUNK_SIZE] for start in range(0, len(ids), CHUNK_SIZE))
    initargs = context.app.database.url, collection_name, queries
    with ProcessPoolExecutor(
        None, multiprocessing.get_context("spawn"), _init_worker, initargs
    ) as pool:
        parts = list(pool.map(_score_chunk, chunks))
    return ExactScores(
        np.array(ids), {kind: np.hstack([part[kind] for part in parts]) for kind in queries}
    )


def compute_recalls(
    photos: regio.Collection,
    queries: Mapping[str, Sequence[SearchArguments]],
    exact_scores: ExactScores,
    metadata: Mapping[str, int] | None = None,
) -> Iterator[tuple[str, float]]:
    """Yield each query type's recall. A hit counts if its exact score is in the top 20."""
    allowed = np.ones(len(exact_scores.ids), bool)
    if metadata:
        allowed = np.isin(
            exact_scores.ids, [image.id for image in photos.images(metadata=metadata)]
        )
    for kind, kind_queries in queries.items():
        hit_count = expected_count = 0
        for query, scores in zip(kind_queries, exact_scores.scores[kind], strict=True):
            best = np.sort(scores[allowed & (scores > 0)])[-RECALL_DEPTH:]
            hits = photos.search(limit=RECALL_DEPTH, metadata=metadata, **query)
            indices = np.searchsorted(exact_scores.ids, [hit.id for hit in hits])
            expected_count += len(best)
            hit_count += (
                int((scores[indices] >= best[0] * (1 - TIE_TOLERANCE)).sum()) if len(best) else 0
            )
        yield kind, hit_count / max(expected_count, 1)


def iterate_batches(context: RequestContext, collection_name: str) -> Iterator[StoredBatch]:
    with context.open_read_transaction(collection_name) as (session, _):
        ids = session.fetch_column("select_id_page", after=0, count=None)
    for start in range(0, len(ids), CHUNK_SIZE):
        yield _read_chunk(context, collection_name, ids[start : start + CHUNK_SIZE]).without_objects


def _init_worker(
    url: str, collection_name: str, queries: Mapping[str, Sequence[SearchArguments]]
) -> None:
    global _worker_state
    context = _worker_resources.enter_context(open_request_context(url))
    with context.open_read_transaction(collection_name) as (session, collection):
        plans = {
            kind: [
                build_plan(context, session, collection, _build_search(query), [])
                for query in kind_queries
            ]
            for kind, kind_queries in queries.items()
        }
    _worker_state = context, collection_name, plans


def _score_chunk(ids: Sequence[int]) -> dict[str, Floats]:
    context, name, plans = _worker_state
    photos = _read_chunk(context, name, ids)
    return {
        kind: np.array([plan.score_photos(photos).scores for plan in kind_plans], "f4")
        for kind, kind_plans in plans.items()
    }


def _read_chunk(context: RequestContext, collection_name: str, ids: Sequence[int]) -> StoredBatch:
    with context.open_read_transaction(collection_name) as (session, _):
        photos = read_batch(session, ids, ~FieldMask(0))
    assert photos
    return photos


def _build_search(query: SearchArguments) -> Any:
    box = to_box(query["box"]) if "box" in query else None
    example = Example(image_id=query["like"], box=box) if "like" in query else None
    texts = {field: query.get(field) for field in ("text", "typed", "where")}
    return from_request(SearchRequest(example=example, **texts))
