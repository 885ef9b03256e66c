"""Bulk deletion, and bulk insertion of near duplicates."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import regio
from bench.harness import measure_seconds
from bench.scale.loading import SyntheticLoader
from bench.scale.synthetic import PhotoSynthesiser
from regio_indexer.store import maintenance
from regio_indexer.store.write import write_photos

WRITE_INTERVAL_SECONDS = 0.5


def measure_write_stall(loader: SyntheticLoader, photos: regio.Collection, size: int) -> float:
    """Delete a third of `photos`, and return the longest write in seconds until it is vacuumed."""
    synthesiser, database = PhotoSynthesiser(loader.source_analyses), loader.context.app.database
    collection_id, numbers = (
        loader.context.load_collection(photos.name).row.id,
        itertools.count(size),
    )

    def delete_and_vacuum() -> None:
        photos.remove(*(f"mixed/{number}" for number in range(0, size, 3)))
        time.sleep(2)  # until PostgreSQL has counted the dead rows
        while needs_vacuum():  # the server may have begun it already
            database.reindex_and_vacuum(collection_id)
            time.sleep(WRITE_INTERVAL_SECONDS)

    def needs_vacuum() -> bool:
        with database.open_session() as session:
            return bool(session.bind_collection(collection_id).fetch_value("needs_vacuum"))

    def add_photo() -> None:
        with loader.context.open_write_transaction(photos.name) as (session, collection):
            write_photos(session, collection, [synthesiser.generate_near_duplicate(next(numbers))])

    add_photo()
    with ThreadPoolExecutor(1) as pool:
        future, max_seconds = pool.submit(delete_and_vacuum), 0.0
        while not future.done():
            max_seconds = max(max_seconds, measure_seconds(add_photo))
            time.sleep(WRITE_INTERVAL_SECONDS)
        future.result()
    return max_seconds


def add_near_duplicates(loader: SyntheticLoader, photos: regio.Collection, count: int) -> None:
    """Insert `count` near duplicates into `photos`, whose indexes are already built."""
    for _ in loader.add_photos(photos, range(count), near_duplicates=True):
        pass
    # Refresh now, or the server's own refresh would change the scores between two measurements.
    with loader.context.open_write_transaction(photos.name) as (session, collection):
        maintenance.refresh_statistics(session, collection, max_drift=0)
