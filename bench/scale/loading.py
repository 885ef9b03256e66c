"""Resumable loading of synthetic collections through the product's bulk write path."""

import multiprocessing
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from threadpoolctl import threadpool_limits

import regio
from bench.harness import BenchmarkConfig
from bench.scale.synthetic import PhotoSynthesiser, build_source_file
from regio_indexer.analysis import Analysis
from regio_indexer.profiles import RuntimeConfig
from regio_indexer.store import maintenance
from regio_indexer.store.collection import CollectionCache
from regio_indexer.store.read import read_analysis
from regio_indexer.store.write import write_photos
from regio_indexer.workers.pool import LocalWorkerPool
from regio_server.context.request_context import RequestContext, ServerState
from regio_sql.database import Database

BATCH_SIZE = 100
QUERY_PHOTO_STRIDE = 7  # every seventh real photo is never mixed in, and serves as a query

_worker_state: tuple[Database, CollectionCache, PhotoSynthesiser]  # set in each worker process


@dataclass(frozen=True)
class SyntheticLoader:
    client: regio.Client
    context: RequestContext  # this process's direct access to the same database
    source_analyses: Sequence[Analysis]
    query_analyses: Sequence[Analysis]

    def load_collection(self, size: int) -> regio.Collection:
        """Load the query photos, as query/N, and `size` mixed ones. Then build the indexes."""
        photos = self.client.collection(f"mixed-{size}", create=True)
        photos.remove(*(image.id for image in photos.images(folder="twin")))
        files = [
            build_source_file(f"query/{number}", -1) for number in range(len(self.query_analyses))
        ]
        with self._hold_ingest_job(photos.name):
            with self.context.open_write_transaction(photos.name) as (session, collection):
                write_photos(
                    session, collection, list(zip(files, self.query_analyses, strict=True))
                )
                rows = session.fetch_rows(
                    "select_images_by_key", keys=[f"mixed/{number}" for number in range(size)]
                )
            stored = {row.key for row in rows}
            for done in self.add_photos(
                photos, [number for number in range(size) if f"mixed/{number}" not in stored]
            ):
                if done % (100 * BATCH_SIZE) == 0:
                    print(f"{photos.name}: {done:,} loaded", file=sys.stderr, flush=True)
        with self.context.open_write_transaction(photos.name) as (session, collection):
            maintenance.refresh_statistics(session, collection)
            maintenance.build_indexes(session)
        return photos

    def add_photos(
        self, photos: regio.Collection, numbers: Sequence[int], near_duplicates: bool = False
    ) -> Iterator[int]:
        """Write the photos `numbers` on all cores. Yield the cumulative count after each batch."""
        batches = [
            numbers[start : start + BATCH_SIZE] for start in range(0, len(numbers), BATCH_SIZE)
        ]
        initargs = self.context.app.database.url, self.source_analyses
        with ProcessPoolExecutor(
            None, multiprocessing.get_context("spawn"), _init_worker, initargs
        ) as pool:
            yield from accumulate(
                pool.map(partial(_load_batch, photos.name, near_duplicates), batches)
            )

    @contextmanager
    def _hold_ingest_job(self, collection_name: str) -> Iterator[None]:
        """Keep an ingest job running, so that the server defers index builds as in a first load."""
        ended = threading.Event()
        with (
            self.context.app.database.open_session() as unbound_session,
            ThreadPoolExecutor(1) as pool,
        ):
            session = unbound_session.bind_collection(
                self.context.load_collection(collection_name).row.id
            )
            job = session.fetch_value("start_job", description="bench", expected=0)

            def keep_alive() -> None:
                while not ended.wait(1):
                    session.run("update_job_progress", id=job, done=0, failed=0, state="running")
                session.run("update_job_progress", id=job, done=0, failed=0, state="finished")

            pool.submit(keep_alive)
            try:
                yield
            finally:
                ended.set()


@contextmanager
def open_request_context(url: str) -> Iterator[RequestContext]:
    threadpool_limits(1)
    with closing(Database(url)) as database, closing(LocalWorkerPool(1)) as workers:
        yield RequestContext(
            ServerState(database, CollectionCache(RuntimeConfig()), workers, workers, True, False),
            "bench",
        )


@contextmanager
def open_loader(config: BenchmarkConfig) -> Iterator[SyntheticLoader]:
    with (
        regio.open(config.cache_directory / "data") as client,
        open_request_context(client.database_url("owner")) as context,
    ):
        coco = config.index_coco(client)
        with context.open_read_transaction(coco.name) as (session, collection):
            images = sorted(coco.images(), key=lambda image: image.key)
            analyses = [
                read_analysis(session, image.id, collection.row.version) for image in images
            ]
        # Previews are excluded from every measurement.
        sources = [
            replace(analysis, preview=b"")
            for index, analysis in enumerate(analyses)
            if index % QUERY_PHOTO_STRIDE
        ]
        yield SyntheticLoader(client, context, sources, analyses[::QUERY_PHOTO_STRIDE])


def _init_worker(url: str, source_analyses: Sequence[Analysis]) -> None:
    global _worker_state
    threadpool_limits(1)
    _worker_state = (
        Database(url),
        CollectionCache(RuntimeConfig()),
        PhotoSynthesiser(source_analyses),
    )


def _load_batch(collection_name: str, near_duplicates: bool, numbers: Sequence[int]) -> int:
    database, cache, synthesiser = _worker_state
    photos = [
        (synthesiser.generate_near_duplicate if near_duplicates else synthesiser.generate_photo)(
            number
        )
        for number in numbers
    ]
    with database.open_session() as session:
        collection = cache.load_collection(session, collection_name)
    assert collection
    with database.open_write_transaction(collection.row.id, shared=True) as session:
        write_photos(session, collection, photos)
    return len(numbers)
