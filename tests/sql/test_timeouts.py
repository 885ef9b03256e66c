"""A managed database's default timeouts do not apply to Regio's own connections."""

import psycopg
import pytest

from regio_sql.backup import dump_store, restore_store
from regio_sql.database import Database
from tests.servers import run_in_process_server
from tests.synthetic_photos import generate_photo

TIMEOUTS = [
    "statement_timeout",
    "lock_timeout",
    "transaction_timeout",
    "idle_in_transaction_session_timeout",
    "idle_session_timeout",
]


@pytest.fixture
def managed_url(create_database, sql):
    url = create_database()
    name = psycopg.conninfo.conninfo_to_dict(url)["dbname"]
    for setting in TIMEOUTS:
        sql.execute(f"ALTER DATABASE {name} SET {setting} = '500ms'")
    return url


def test_timeouts_are_disabled_inside_and_outside_the_pool(managed_url):
    database = Database(managed_url)
    with database.open_session() as session, database.open_unpooled_connection() as unpooled:
        for connection in (session.connection, unpooled):
            values = [connection.execute(f"SHOW {setting}").fetchone()[0] for setting in TIMEOUTS]
            assert values == ["0"] * len(TIMEOUTS)
    database.close()


def test_slow_index_builds_and_restores_complete(managed_url, tmp_path):
    database = Database(managed_url)
    with database.open_session() as session:
        session.connection.execute(
            """CREATE FUNCTION public.delay() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
                IF current_query() LIKE '%CREATE INDEX%acpvs_1_hnsw%' THEN
                    PERFORM pg_sleep(0.6);
                END IF;
            END $$;
            CREATE EVENT TRIGGER delay ON ddl_command_start EXECUTE FUNCTION public.delay()"""
        )
    with run_in_process_server(tmp_path / "data", managed_url) as client:
        collection = client.collection(create=True, profile="classic")
        assert collection.upload({"a": generate_photo("safari", 1)}).added == 1
        dump_store(managed_url, tmp_path / "backup")
        client.delete_collection(collection.name)
        restore_store(managed_url, tmp_path / "backup")
    with database.open_session() as session:
        assert session.bind_collection(1).fetch_value("has_indexes")
    database.close()
