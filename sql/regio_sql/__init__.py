"""The store: migrations, named queries, their execution, and the embedded PostgreSQL server."""
