import os
import subprocess
import sys

import psutil
import psycopg
import pytest

import regio
from regio_api.discovery import ServerSettings
from regio_server.errors import UnauthenticatedError
from regio_server.lifecycle.process import run_server
from regio_server.transport.tokens import authenticate_token
from regio_sql.backup import dump_store, restore_store
from regio_sql.database import Database
from regio_sql.errors import StoreError
from regio_sql.programs import build_command_line
from tests.processes import REGIO_COMMAND, has_exited, wait_until
from tests.servers import run_in_process_server
from tests.synthetic_photos import generate_photo, read_labels


@pytest.fixture
def empty_store_url(create_database):
    Database(url := create_database()).close()
    return url


def fetch_rows(url, query):
    with psycopg.connect(url) as connection:
        return connection.execute(query).fetchall()


def test_backup_restore_round_trip(
    trained_collection, shared_data_directory, album_directory, tmp_path
):
    trained_collection.rules.set("elephant", "snow", 0)
    first = next(trained_collection.images())
    trained_collection.correct(first.id, trained_collection.annotate(first.id).regions[0].id, "bus")
    file, new_directory = tmp_path / "store é.backup", tmp_path / "new"
    subprocess.run([*REGIO_COMMAND, "backup", file, "--data", shared_data_directory], check=True)
    assert file.stat().st_mode & 0o077 == 0
    with run_in_process_server(new_directory) as client:
        subprocess.run([*REGIO_COMMAND, "restore", file, "--data", new_directory], check=True)
        copy = client.collection(trained_collection.name)
        for read_state in (
            read_labels,
            lambda c: (list(c.images()), list(c.rules), c.corrections()),
        ):
            assert read_state(copy) == read_state(trained_collection)
        assert copy.search(like=first.id)[0].id == trained_collection.search(like=first.id)[0].id
        assert copy.index(album_directory).unchanged == len(read_labels(trained_collection))
        copy.upload({"new": generate_photo("odd", 9)})
        assert copy.image("new").id > max(image.id for image in trained_collection.images())
        copy.rules.remove("elephant", "snow")
        assert fetch_rows(client.database_url("analyst"), "SELECT FROM regio.annotations LIMIT 1")


def test_a_restore_never_overwrites_collections(app, photos, empty_store_url, tmp_path):
    dump_store(empty_store_url, tmp_path / "backup")
    with pytest.raises(StoreError, match="has collections already"):
        restore_store(app.database.url, tmp_path / "backup")
    assert photos.status().images == 0


def test_a_damaged_backup_restores_nothing(app, trained_collection, empty_store_url, tmp_path):
    dump_store(app.database.url, file := tmp_path / "backup")
    os.truncate(file, file.stat().st_size - 2000)
    with pytest.raises(StoreError, match="is damaged"):
        restore_store(empty_store_url, file)
    assert fetch_rows(empty_store_url, "SELECT FROM regio_store.collections") == []


def test_foreign_and_newer_files_are_rejected(empty_store_url, create_database, tmp_path):
    (text_file := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(StoreError, match="is not a backup"):
        dump_store(empty_store_url, text_file)
    command, environment = build_command_line("pg_dump", create_database())
    subprocess.run([*command, "-Fc", "-f", tmp_path / "other"], env=environment, check=True)
    for file in (text_file, tmp_path / "other"):
        with pytest.raises(StoreError, match="not made by `regio backup`"):
            restore_store(empty_store_url, file)
    fetch_rows(empty_store_url, "INSERT INTO regio_store.migrations VALUES (999) RETURNING 1")
    dump_store(empty_store_url, tmp_path / "newer")
    with pytest.raises(StoreError, match="from a newer Regio"):
        restore_store(empty_store_url, tmp_path / "newer")


def test_failed_backup_keeps_previous_file(empty_store_url, tmp_path):
    dump_store(empty_store_url, file := tmp_path / "backup")
    previous_backup = file.read_bytes()
    with pytest.raises(StoreError, match=r"the backup failed.*does not exist"):
        dump_store(empty_store_url.replace("/test_", "/missing_"), file)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (previous_backup, [file])


def test_a_killed_backup_leaves_no_process_and_no_file(empty_store_url, tmp_path):
    script = "import sys, pathlib, regio_sql.backup as b; "
    script += "b.dump_store(sys.argv[1], pathlib.Path(sys.argv[2]))"
    blocked_query = "SELECT FROM pg_locks WHERE NOT granted"
    with psycopg.connect(empty_store_url) as lock_holder:
        lock_holder.execute("LOCK regio_store.images")
        with subprocess.Popen(
            [sys.executable, "-c", script, empty_store_url, tmp_path / "file"]
        ) as backup:
            wait_until(lambda: fetch_rows(empty_store_url, blocked_query))
            (dump,), (_,) = psutil.Process(backup.pid).children(), tmp_path.iterdir()
            backup.kill()
        wait_until(lambda: has_exited(dump.pid) and not any(tmp_path.iterdir()))


def test_restored_tokens_are_disabled_until_enabled(empty_store_url, create_database, tmp_path):
    with run_in_process_server(tmp_path / "old", empty_store_url) as client:
        secret, _ = client.create_token("gallery"), client.create_token("stolen")
        client.revoke_token("stolen")
        dump_store(empty_store_url, file := tmp_path / "backup")
    settings = ServerSettings(str(tmp_path / "new"), create_database())
    store_options = ["--data", settings.data, "--database", settings.database]
    with run_server(settings, on_demand=False) as app, regio.open(**vars(settings)) as client:
        output = subprocess.check_output(
            [*REGIO_COMMAND, "restore", file, *store_options], text=True
        )
        assert "disabled, as any may have been revoked since: gallery." in output
        with pytest.raises(UnauthenticatedError, match="tokens enable"):
            authenticate_token(app, secret)
        subprocess.run([*REGIO_COMMAND, "tokens", "enable", "gallery", *store_options], check=True)
        assert authenticate_token(app, secret)[0] == "gallery"
        with pytest.raises(regio.StateError, match="revoked"):
            client.enable_token("stolen")


@pytest.mark.parametrize(
    ("source_schema", "target_schema"), [("extensions", "public"), ("public", '"My ""Extensions"')]
)
def test_a_backup_is_restored_with_pgvector_in_another_schema(
    create_database, tmp_path, source_schema, target_schema
):
    source, target = create_database(), create_database()
    for url, schema in ((source, source_schema), (target, target_schema)):
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
            connection.execute(f"CREATE EXTENSION vector SCHEMA {schema}")
    key = f"{source_schema}.vector (a key, which is data)"
    with run_in_process_server(tmp_path / "source", source) as client:
        collection = client.collection(create=True, profile="classic")
        collection.upload({key: generate_photo("safari", 1), "street": generate_photo("street", 1)})
        dump_store(source, file := tmp_path / "backup")
    with run_in_process_server(tmp_path / "target", target) as client:
        restore_store(target, file)
        assert client.collection().search(image=generate_photo("safari", 1))[0].key == key
    query = "SELECT indexname FROM pg_indexes WHERE indexdef LIKE '%USING hnsw%' ORDER BY 1"
    assert fetch_rows(target, query) == fetch_rows(source, query) != []
