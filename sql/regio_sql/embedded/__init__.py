"""A private PostgreSQL with pgvector, installed on first use."""

from regio_sql.embedded.install import ensure_program
from regio_sql.embedded.server import run_postgres

__all__ = ["ensure_program", "run_postgres"]
