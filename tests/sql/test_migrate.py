from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from regio_sql.database import Database
from regio_sql.errors import StoreError
from regio_sql.migrate import MIGRATIONS, VIEWS_SQL


def execute(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_migrations_are_numbered_without_gaps():
    assert [int(file.name[:4]) for file in MIGRATIONS] == list(range(1, len(MIGRATIONS) + 1))


def test_concurrent_migrations_succeed(create_database):
    url = create_database()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: Database(url).close(), range(3)))
    assert execute(url, "SELECT count(*) FROM regio_store.migrations") == [(len(MIGRATIONS),)]


def test_newer_store_is_rejected_unmodified(create_database):
    url = create_database()
    Database(url).close()
    execute(url, "INSERT INTO regio_store.migrations VALUES (999)")
    before = execute(url, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint")
    with pytest.raises(StoreError, match="format 999, from a newer Regio"):
        Database(url)
    changed = f"SELECT count(*) FROM pg_class WHERE xmin::text::bigint >= {before[0][0]}"
    assert execute(url, changed) == [(0,)]


def test_unprivileged_user_needs_preinstalled_pgvector(create_database, sql):
    sql.execute("CREATE ROLE ordinary LOGIN PASSWORD 'own'")
    admin_url = create_database("OWNER ordinary")
    url = f"{admin_url}&user=ordinary&password=own"
    with pytest.raises(StoreError, match="CREATE EXTENSION vector"):
        Database(url)
    execute(admin_url, "CREATE SCHEMA extras; GRANT USAGE ON SCHEMA extras TO ordinary")
    execute(admin_url, "CREATE EXTENSION vector SCHEMA extras")
    database = Database(url)
    with database.open_session() as session:
        assert session.fetch_rows("select_collections", name=None) == []
    database.close()


def test_non_utf8_encoding_is_rejected(create_database):
    url = create_database("TEMPLATE template0 ENCODING 'LATIN1' LOCALE_PROVIDER libc LOCALE 'C'")
    with pytest.raises(StoreError, match="UTF8"):
        Database(url)


@pytest.mark.parametrize("url", ["hunter2", "postgresql://me:hunter2@/db?host=/no/such/folder"])
def test_invalid_url_error_omits_password(url):
    with pytest.raises(StoreError) as raised:
        Database(url)
    assert "database" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_changed_views_are_applied_once_and_keep_user_views(create_database, monkeypatch):
    Database(url := create_database()).close()
    execute(
        url,
        """CREATE VIEW regio.mine AS SELECT key, regio.hellinger(image_id, 1) FROM regio.regions;
        CREATE VIEW public.counted AS SELECT count(*) FROM regio.collections;
        GRANT SELECT ON regio.images TO pg_monitor;
        INSERT INTO regio_store.collections (name, version) VALUES ('one', 'classic:1');
        INSERT INTO regio_store.revisions VALUES (1)""",
    )
    edited = VIEWS_SQL.replace(b"label_records", b"renamed").replace(b"One row a photo.", b"Edited")
    monkeypatch.setattr("regio_sql.migrate.VIEWS_SQL", edited)
    Database(url).close()
    assert execute(url, "SELECT obj_description('regio.images'::regclass)") == [("Edited",)]
    assert execute(url, "SELECT to_regclass('regio_store.label_records')") == [(None,)]
    assert execute(url, "SELECT * FROM regio.mine") == []
    assert execute(url, "SELECT * FROM counted") == [(1,)]
    assert execute(url, "SELECT has_table_privilege('pg_monitor', 'regio.images', 'SELECT')")[0][0]
    oid_query = "SELECT 'regio_store.renamed'::regclass::oid"
    before = execute(url, oid_query)
    Database(url).close()
    assert execute(url, oid_query) == before


def test_user_view_on_private_view_is_reported_and_not_dropped(create_database, monkeypatch):
    Database(url := create_database()).close()
    execute(url, "CREATE VIEW public.prying AS SELECT key FROM regio_store.files")
    monkeypatch.setattr("regio_sql.migrate.VIEWS_SQL", VIEWS_SQL + b"-- edited")
    with pytest.raises(StoreError, match="prying depends on"):
        Database(url)
    assert execute(url, "SELECT * FROM prying") == []
