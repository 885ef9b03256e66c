"""The names of revoked tokens, cached so that running calls can check theirs without a query."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from regio_sql.database import Database
from regio_sql.session import Session

REFRESH_INTERVAL_SECONDS = 0.5  # the delay for a token that was revoked through another server


class RevokedTokens:
    def __init__(self) -> None:
        self._names = frozenset[str]()
        self._lock = threading.Lock()  # so that an older result never replaces a newer one

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def reload_names(self, session: Session) -> None:
        with self._lock:
            self._names = frozenset(session.fetch_column("select_revoked_token_names"))

    @contextmanager
    def refresh_in_background(self, database: Database) -> Iterator[None]:
        """Poll, because a replica cannot LISTEN."""
        stopping = threading.Event()

        def poll_revocations() -> None:
            while not stopping.wait(REFRESH_INTERVAL_SECONDS):
                with suppress(psycopg.Error), database.open_session() as session:
                    self.reload_names(session)

        threading.Thread(target=poll_revocations, name="revocations", daemon=True).start()
        try:
            yield
        finally:
            stopping.set()
