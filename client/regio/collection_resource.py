"""The base class of `Collection`, `Classes` and `Rules`."""

from dataclasses import dataclass

from regio import timeouts
from regio.errors import StateError
from regio.ingest import ProgressCallback
from regio.results import Effect, to_effect
from regio.transport.connection import Connection
from regio_api.v1 import collections_pb2, common_pb2

MIN_POLL_INTERVAL_SECONDS, MAX_POLL_INTERVAL_SECONDS = 0.01, 0.5


@dataclass(frozen=True)
class CollectionResource:
    """Binds a connection to the collection `name`."""

    _connection: Connection
    name: str

    def _fetch_status(self) -> collections_pb2.GetStatusResponse:
        request = collections_pb2.GetStatusRequest(collection=self.name)
        return self._connection.call_unary(self._connection.collections.GetStatus, request)

    def _wait_for_relabelling(self, progress: ProgressCallback | None = None) -> None:
        """Poll until labels reach the current revision; raise StateError on a new failure."""
        request = collections_pb2.GetCollectionRequest(collection=self.name)
        state = self._connection.call_unary(self._connection.collections.GetCollection, request)
        revision, interval, total = state.collection.revision, MIN_POLL_INTERVAL_SECONDS, 0
        # Ignore earlier failures, since their cause may have been fixed.
        initial_attempts = state.relabel_failure.attempts
        while state.collection.labelled_revision < revision:
            if state.relabel_failure.attempts > initial_attempts:
                raise StateError(
                    "the edits are saved, but the photos cannot be relabelled yet: "
                    + state.relabel_failure.reason
                )
            timeouts.sleep_within_deadline(interval)
            interval = min(interval * 1.3, MAX_POLL_INTERVAL_SECONDS)
            state = self._connection.call_unary(self._connection.collections.GetCollection, request)
            if progress and interval == MAX_POLL_INTERVAL_SECONDS:
                pending = self._fetch_status().pending
                total = max(total, pending)
                progress("Relabelling", total - pending, total)

    def _finish_edit(
        self, effect: common_pb2.Effect, dry_run: bool, progress: ProgressCallback | None
    ) -> Effect | None:
        """Return `effect` if `dry_run`; otherwise wait for relabelling and return None."""
        if dry_run:
            return to_effect(effect)
        self._wait_for_relabelling(progress)
        return None
