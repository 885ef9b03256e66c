"""Analyse query images. An LRU cache serves later pages and feedback rounds."""

import hashlib
import threading
from collections.abc import Hashable

from cachetools import LRUCache, cached

from regio_indexer.analysis import analyse_all_stages, analyse_box, analyse_photo
from regio_indexer.arrays import Box, Bytes
from regio_indexer.batch import RegionBatch
from regio_indexer.store.collection import CollectionSnapshot
from regio_server.context.request_context import RequestContext

CACHE_SIZE = 32


def analyse_query_photo(
    context: RequestContext, collection: CollectionSnapshot, data: bytes, row_index: int = 0
) -> RegionBatch:
    """Analyse image `data`. Run the detection stage only if `row_index` is beyond its regions."""
    photo = _analyse_with_cache(context, collection, data, False)
    return (
        _analyse_with_cache(context, collection, data, True)
        if row_index >= len(photo.regions)
        else photo
    )


def _make_cache_key(
    _: RequestContext, collection: CollectionSnapshot, data: bytes, variant: Hashable
) -> Hashable:
    return collection.profile.version, hashlib.sha256(data).digest(), variant


@cached(LRUCache(CACHE_SIZE), _make_cache_key, threading.Lock())
def _analyse_with_cache(
    context: RequestContext, collection: CollectionSnapshot, data: bytes, use_detection_stage: bool
) -> RegionBatch:
    return context.run_analysis(
        analyse_all_stages if use_detection_stage else analyse_photo, collection, data
    ).regions.batch


@cached(LRUCache(CACHE_SIZE), _make_cache_key, threading.Lock())
def describe_query_box(
    context: RequestContext, collection: CollectionSnapshot, data: bytes, box: Box
) -> Bytes:
    return context.run_analysis(analyse_box, collection, data, box)
