"""Check whether a file's key or content is already stored, so its analysis may be reusable."""

import numpy as np

from regio_indexer.store.write import SourceFile
from regio_server.ingest.collection_handle import CollectionHandle

BLOOM_FILTER_SIZE = 2**22


class ExistingFileFilter:
    """Skips the database query for files not in a Bloom filter, if the collection started empty.

    It then misses files that other streams store concurrently. That costs a redundant analysis,
    and does not change the result.
    """

    def __init__(self, handle: CollectionHandle) -> None:
        self._handle = handle
        with handle.open_read_transaction() as (session, _):
            self._is_first_load: bool = session.fetch_value("is_collection_empty")
        self._bloom_filter = np.zeros(BLOOM_FILTER_SIZE, bool)

    def is_stored(self, file: SourceFile) -> bool:
        """Return whether the key or content hash of `file` is stored. Call once per file."""
        if self._is_first_load:
            indices = [hash(value) % BLOOM_FILTER_SIZE for value in (file.key, file.content_hash)]
            may_be_seen, self._bloom_filter[indices] = self._bloom_filter[indices].any(), True
            if not may_be_seen:
                return False
        with self._handle.context.app.database.open_session() as unbound:
            session = unbound.bind_collection(self._handle.id)
            return bool(
                session.fetch_value("count_existing_files", key=file.key, hash=file.content_hash)
            )
