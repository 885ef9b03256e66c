"""Bearer tokens, which authenticate calls over TCP. Only their digests are stored."""

import hashlib
import os
import secrets
from pathlib import Path

from regio_server.context.request_context import OWNER_PERMISSIONS, Permissions, ServerState
from regio_server.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceNotFoundError,
    UnauthenticatedError,
)
from regio_sql.session import Session

MAX_NAME_LENGTH = 100


def authenticate_token(app: ServerState, secret: str | None) -> tuple[str, Permissions]:
    """Return the name and permissions of the token `secret`, or raise UnauthenticatedError."""
    with app.database.open_session() as session:
        rows = session.fetch_rows("select_token_by_digest", digest=_hash_secret(secret or ""))
    if not rows or rows[0].revoked:
        raise UnauthenticatedError(
            "this needs a valid token; `regio tokens create` makes one on the server's machine"
        )
    (token,) = rows
    if token.disabled:
        raise UnauthenticatedError(
            f"the token {token.name!r} came back from a backup, and is disabled until "
            "`regio tokens enable` is run on the server's machine"
        )
    return token.name, Permissions(token.can_write, token.can_fetch_originals, token.collections)


def parse_bearer_token(authorization: str) -> str:
    """Return the bearer secret in an `authorization` header value, or "" if there is none."""
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def create_token(session: Session, name: str, permissions: Permissions) -> str:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InvalidArgumentError(
            f"a token's name needs 1 to {MAX_NAME_LENGTH} printable characters"
        )
    secret = secrets.token_hex(24)
    permission_values = vars(permissions) | {"collections": sorted(set(permissions.collections))}
    if not session.run("add_token", name=name, digest=_hash_secret(secret), **permission_values):
        raise InvalidArgumentError(f"there is already a token called {name!r}; choose another name")
    return secret


def revoke_token(session: Session, name: str) -> None:
    if not session.run("revoke_token", name=name):
        raise _make_unknown_token_error(name)


def enable_token(session: Session, name: str) -> None:
    if (revoked := session.fetch_value("enable_token", name=name)) is None:
        raise _make_unknown_token_error(name)
    if revoked:
        raise FailedPreconditionError(
            f"the token {name!r} was revoked, which is permanent; create another"
        )


def ensure_owner_token(app: ServerState, token_path: Path) -> str | None:
    """Return the token in `token_path`, creating a new one if it is missing or invalid.

    A replica accepts only its primary's tokens and cannot create one, so it then returns None.
    """
    secret = token_path.read_text("utf-8").strip() if token_path.exists() else None
    try:
        authenticate_token(app, secret)
    except UnauthenticatedError:
        if app.database.is_replica:
            return None
        with app.database.open_session() as session:
            secret = create_token(session, f"owner-{secrets.token_hex(4)}", OWNER_PERMISSIONS)
        token_path.unlink(missing_ok=True)
        try:
            with open(
                token_path, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as stream:
                stream.write(f"{secret}\n".encode())
        except OSError as error:
            error.filename = str(token_path)  # a failed write, unlike a failed open, names no file
            raise
    return secret


def _make_unknown_token_error(name: str) -> ResourceNotFoundError:
    return ResourceNotFoundError(
        f"there is no token {name[:MAX_NAME_LENGTH]!r}; `regio tokens list` shows them"
    )


def _hash_secret(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
