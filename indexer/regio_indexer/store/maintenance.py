"""Maintains a collection's normalisation statistics and HNSW indexes."""

import numpy as np

from regio_indexer.store.collection import CollectionSnapshot
from regio_indexer.store.read import read_batch
from regio_sql.session import Session
from regio_sql.vector_index import create_indexes

SAMPLE_SIZE = 300  # photos that the statistics are fitted to
DEFER_STATISTICS_THRESHOLD = 4096  # above this photo count, refresh only at the end of a load


def refresh_statistics(
    session: Session, collection: CollectionSnapshot, max_drift: float = 0.1
) -> None:
    """Refit the statistics and the image count if over `max_drift` of the sample has changed.

    The sample is selected by photo content, so it reflects insertions, deletions and replacements.
    """
    sample_rows = session.fetch_rows("select_sample_signatures", count=SAMPLE_SIZE)
    old, new = set(session.fetch_value("select_stored_sample")), {row.mark for row in sample_rows}
    if max(len(new - old), len(old - new)) <= max_drift * len(new):
        return
    sample = read_batch(session, [row.id for row in sample_rows])
    statistics = (
        collection.profile.metric.fit_statistics(sample) if sample else collection.statistics
    )
    session.run(
        "set_statistics", statistics=np.asarray(statistics, np.float32).tobytes(), sample=list(new)
    )
    session.run("analyse_codes")
    session.run("analyse_images")


def build_indexes(session: Session) -> None:
    """Create the indexes after the first load: several times faster than row-by-row insertion."""
    if not session.fetch_value("has_indexes") and session.fetch_value("has_images"):
        create_indexes(session)
