"""The client's entry points: open a local data directory, or connect to a server."""

from collections.abc import Callable, Sequence
from typing import Literal, Self

import grpc

from regio.collection import Collection
from regio.errors import InvalidError, NotFoundError
from regio.files import read_file
from regio.ingest import ProgressCallback
from regio.requests import to_sequence
from regio.results import Token
from regio.settings import AnyPath, resolve_settings
from regio.transport.connection import Connection
from regio.transport.local_server import LocalServerLease
from regio_api.v1 import admin_pb2, collections_pb2

__all__ = ["Client", "Collection", "connect", "open"]


def open(
    data: AnyPath | None = None,
    *,
    database: str | None = None,
    model: AnyPath | None = None,
    detector: AnyPath | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
) -> "Client":
    """Return a client for a local data directory, and start its server if none is running.

    - `data`: the data directory; by default $REGIO_DATA, or else the user's data directory.
    - `database`: a PostgreSQL URL, instead of the embedded database; by default $REGIO_DATABASE.
    - `model`, `detector`: checkpoint directories, instead of downloads from the model hub; by
      default $REGIO_MODEL and $REGIO_DETECTOR.
    - `device`: the device that runs the models.
    - `scheduler`: the address of a Dask scheduler, instead of local workers.
    - `workers`: the number of local workers; by default as many as cores and memory allow.
    - `timeout`: as in `connect`.
    """
    lease = LocalServerLease(
        resolve_settings(data, database, model, device, scheduler, workers, detector)
    )
    client = Client(Connection(lease.resolve_address, timeout=timeout), lease.close)
    try:
        client.collections()
    except BaseException:
        client.close()
        raise
    return client


def connect(
    address: str,
    *,
    token: str | None = None,
    tls: bool = False,
    ca: AnyPath | None = None,
    timeout: float | None = None,
) -> "Client":
    """Return a client for the server at `address` (host:port), authenticated by `token`.

    `tls` encrypts the connection. `ca` is the path of a certificate to trust, and implies `tls`.
    `timeout` is in seconds per request; it does not apply to long-running jobs such as indexing.
    """
    if token and not (token.isascii() and token.strip().isprintable()):
        raise InvalidError("the token has characters that no token has")
    credentials = grpc.ssl_channel_credentials(read_file(ca) if ca else None) if tls or ca else None
    return Client(
        Connection(lambda: address, token and token.strip(), credentials, timeout), lambda: None
    )


class Client:
    """A thread-safe connection to a server, from `open` or `connect`. It is a context manager.

    The token methods and `database_url` work only through `open`.
    """

    def __init__(self, connection: Connection, on_close: Callable[[], None]) -> None:
        self._connection, self._on_close = connection, on_close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connection. A server that was started on demand exits after its last client."""
        self._connection.close()
        self._on_close()

    def collection(
        self,
        name: str = "photos",
        *,
        create: bool = False,
        profile: str | None = None,
        classes: Sequence[str] = (),
        closer_look: bool = True,
        progress: ProgressCallback | None = None,
    ) -> Collection:
        """Return the collection `name`. If it does not exist, `create` creates it.

        `profile` (`learned` or `classic`), `classes` (class names) and `closer_look` (whether it
        has a detection stage) configure a new collection, and `progress` receives updates while
        its models are prepared. An existing collection must have `profile`, if that is given.
        """
        if isinstance(classes, str):
            raise InvalidError("classes is a list of names, not one string")
        connection, service = self._connection, self._connection.collections
        try:
            get_request = collections_pb2.GetCollectionRequest(collection=name)
            existing = connection.call_unary(service.GetCollection, get_request).collection
            if profile in (None, existing.profile):
                return Collection(connection, name, existing.profile)
        except NotFoundError:
            if not create:
                raise
            prepare_request = collections_pb2.PrepareProfileRequest(profile=profile)
            for update in connection.read_stream(service.PrepareProfile(prepare_request)):
                if progress:
                    progress(update.progress.step, update.progress.done, update.progress.total)
        create_request = collections_pb2.CreateCollectionRequest(
            name=name, profile=profile, classes=classes, without_closer_look=not closer_look
        )
        return Collection(
            connection,
            name,
            connection.call_unary(service.CreateCollection, create_request).collection.profile,
        )

    def collections(self) -> list[Collection]:
        """Return all collections that this client may access."""
        request = collections_pb2.ListCollectionsRequest()
        messages = self._connection.call_unary(
            self._connection.collections.ListCollections, request
        ).collections
        return [Collection(self._connection, message.name, message.profile) for message in messages]

    def delete_collection(self, name: str) -> None:
        """Delete the collection `name` and all its stored data. Photo files are not touched."""
        request = collections_pb2.DeleteCollectionRequest(collection=name)
        self._connection.call_unary(self._connection.collections.DeleteCollection, request)

    # The methods below work only through `open`: the server does not expose them over TCP.

    def create_token(
        self,
        name: str,
        *,
        write: bool = False,
        originals: bool = False,
        collections: str | Sequence[str] = (),
    ) -> str:
        """Create the access token `name`, and return its secret.

        `write` permits changes, and `originals` permits downloading original files. `collections`
        restricts the token to those collections; by default it may access all.
        """
        token = admin_pb2.Token(
            name=name,
            can_write=write,
            can_fetch_originals=originals,
            collections=to_sequence(collections),
        )
        request = admin_pb2.CreateTokenRequest(token=token)
        return self._connection.call_unary(self._connection.admin.CreateToken, request).secret

    def tokens(self) -> list[Token]:
        """Return all access tokens, without their secrets."""
        messages = self._connection.call_unary(
            self._connection.admin.ListTokens, admin_pb2.ListTokensRequest()
        ).tokens
        return [
            Token(
                t.name, t.can_write, t.revoked, t.disabled, t.can_fetch_originals, [*t.collections]
            )
            for t in messages
        ]

    def enable_token(self, name: str) -> None:
        """Enable the token `name` after a restore, which disables every token."""
        self._connection.call_unary(
            self._connection.admin.EnableToken, admin_pb2.EnableTokenRequest(name=name)
        )

    def revoke_token(self, name: str) -> None:
        """Revoke the token `name`."""
        self._connection.call_unary(
            self._connection.admin.RevokeToken, admin_pb2.RevokeTokenRequest(name=name)
        )

    def database_url(self, role: Literal["analyst", "curator", "owner"] = "analyst") -> str:
        """Return a PostgreSQL URL that logs in as `role`. It is valid while the server runs."""
        request = admin_pb2.GetDatabaseUrlRequest()
        request.role = request.Role.Value(f"ROLE_{role.upper()}")
        return self._connection.call_unary(self._connection.admin.GetDatabaseUrl, request).url
