"""Database prerequisite checks and schema migration."""

import hashlib
import re
from importlib.resources import files

import psycopg

from regio_sql.errors import StoreError
from regio_sql.session import Connection, Session

MIN_POSTGRESQL_VERSION = 14
MIN_PGVECTOR_VERSION = (0, 8)

MIGRATIONS = sorted((files("regio_sql") / "migrations").iterdir(), key=lambda file: file.name)
"""File names start with the version, from 1. Released tables change only by a new migration."""
VIEWS_SQL = (files("regio_sql") / "views.sql").read_bytes()


def migrate_schema(connection: Connection) -> None:
    """Migrate in one transaction, under the schema lock. Raises StoreError for a newer store."""
    if connection.info.server_version < MIN_POSTGRESQL_VERSION * 10000:
        raise StoreError(
            f"Regio needs PostgreSQL {MIN_POSTGRESQL_VERSION} or later; this one is older"
        )
    if connection.info.parameter_status("server_encoding") != "UTF8":
        raise StoreError("the database's encoding is not UTF8; create one with ENCODING 'UTF8'")
    session = Session(connection)
    try:
        with connection.transaction():
            session.run("lock_schema")
            version = (
                session.fetch_value("select_schema_version")
                if session.fetch_value("has_schema")
                else 0
            )
            if version > len(MIGRATIONS):
                raise StoreError(
                    f"this store has format {version}, from a newer Regio, and this Regio knows "
                    f"formats up to {len(MIGRATIONS)}; upgrade Regio to open it"
                )
            _require_pgvector(session)
            digest = hashlib.sha256(VIEWS_SQL).digest()
            is_outdated = (
                version < len(MIGRATIONS) or session.fetch_value("select_views_digest") != digest
            )
            if is_outdated:
                _apply_migrations(session, version)
                session.run("set_views_digest", digest=digest)
            if is_outdated or session.fetch_value("has_stale_grants"):
                session.run("grant_roles")
                session.run("copy_shared_role_members")
                session.run("revoke_foreign_roles")
    except psycopg.errors.DependentObjectsStillExist as error:
        raise StoreError(
            "the store cannot be upgraded while something of yours is built on the private schema "
            f"regio_store ({error.diag.message_detail}); drop it, or build it on schema regio"
        ) from error
    except psycopg.errors.ReadOnlySqlTransaction as error:
        raise StoreError(
            "this read-only database has no up-to-date store; start Regio on its primary first"
        ) from error
    except psycopg.errors.InsufficientPrivilege as error:
        raise StoreError(
            f"the database user may not set up the store ({error.diag.message_primary}); it needs "
            "CREATE on the database, and a superuser must have run CREATE EXTENSION vector there"
        ) from error


def _require_pgvector(session: Session) -> None:
    rows = session.fetch_rows("select_pgvector_versions")
    requirement = "pgvector {}.{} or later".format(*MIN_PGVECTOR_VERSION)
    if not rows:
        raise StoreError(
            f"this PostgreSQL lacks the extension 'vector'; install {requirement} on it"
        )
    version = rows[0].installed_version or rows[0].default_version
    if tuple(int(part) for part in version.split(".")[:2]) < MIN_PGVECTOR_VERSION:
        raise StoreError(
            f"this PostgreSQL has pgvector {version}; install {requirement}, "
            "then run ALTER EXTENSION vector UPDATE"
        )
    if not rows[0].installed_version:
        session.run("install_pgvector")


def _apply_migrations(session: Session, version: int) -> None:
    if version == 0:
        session.run("create_schema")
    session.run("configure_session")
    _detach_views(session)
    for new_version, file in enumerate(MIGRATIONS[version:], start=version + 1):
        session.connection.execute(file.read_bytes())
        session.run("record_migration", number=new_version)
    session.connection.execute(VIEWS_SQL)


def _detach_views(session: Session) -> None:
    """Remove the views' dependencies on tables, so that migrations can alter them.

    Public views are replaced with stubs: dropping one would also drop users' views and grants.
    """
    public_views = re.findall(
        r"^CREATE OR REPLACE VIEW regio\.(\w+)", VIEWS_SQL.decode(), re.MULTILINE
    )
    for statement in session.fetch_column("generate_view_stubs", names=public_views):
        session.connection.execute(statement)
    session.run("drop_private_views")
