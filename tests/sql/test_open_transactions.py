"""A user's open transaction never makes the server wait while it holds the collection lock."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from regio_server.context import request_context
from tests.processes import wait_until
from tests.servers import run_in_process_server
from tests.synthetic_photos import CLASSES, generate_photo

TIMEOUT_SECONDS = 60
INSERT_RULE = "INSERT INTO regio.consistency_rules VALUES (%s, 'snow', 'elephant', 0)"
UPDATE_CLASS = (
    "UPDATE regio.classes SET looks_for = '{coach}' WHERE (collection, name) = (%s, 'bus')"
)
LOCK_RULES = "SELECT FROM regio.consistency_rules WHERE collection = %s FOR UPDATE"
DELETE_RULES = "DELETE FROM regio.consistency_rules WHERE collection = %s"


@pytest.fixture(scope="module")
def learned_client(create_database, siglip_checkpoint, detector_checkpoint, tmp_path_factory):
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(
        tmp_path_factory.mktemp("open"), create_database(), **models
    ) as client:
        yield client


@pytest.fixture
def photos(learned_client):
    """A learned collection whose one photo has a taught region and awaits the detection stage."""
    collection = learned_client.collection(secrets.token_hex(4), create=True, classes=CLASSES)
    collection.rules.set("sky", "bus", 0.5)
    collection.upload({"taught": generate_photo("street", 0)})
    collection.teach("taught", 0, "bus")
    return collection


@pytest.fixture
def executor():
    with ThreadPoolExecutor(1) as threads:
        yield threads


@pytest.fixture
def curator(learned_client, executor):
    """Closed before `executor` shuts down, so that a blocked call cannot hang the test."""
    with psycopg.connect(learned_client.database_url("curator")) as connection:
        yield connection
        connection.rollback()


def upload_and_remove(photos):
    assert photos.upload({"new": generate_photo("odd", 1)}, timeout=TIMEOUT_SECONDS).added == 1
    assert photos.remove("new", "taught", timeout=TIMEOUT_SECONDS) == 2


@pytest.mark.parametrize("statement", [INSERT_RULE, UPDATE_CLASS])
def test_teaching_and_ingestion_finish_during_an_open_edit(
    learned_client, photos, curator, executor, statement
):
    curator.execute(statement, [photos.name])
    executor.submit(photos.look_closer).result(TIMEOUT_SECONDS)  # updates the taught descriptor
    photos.remove_correction(photos.teach("taught", 1, "sky").correction_id)
    upload_and_remove(photos)

    query = "SELECT revision FROM regio_store.revisions JOIN regio_store.collections"
    query += " ON id = collection_id WHERE name = %s"
    with psycopg.connect(learned_client.database_url("owner")) as owner:
        (revision_before_commit,) = owner.execute(query, [photos.name]).fetchone()
        curator.commit()
        assert owner.execute(query, [photos.name]).fetchone() == (revision_before_commit + 1,)


@pytest.mark.parametrize("statement", [INSERT_RULE, UPDATE_CLASS, LOCK_RULES, DELETE_RULES])
def test_a_conflicting_edit_waits_without_the_collection_lock(
    photos, curator, executor, statement, monkeypatch
):
    monkeypatch.setattr(request_context, "EDIT_LOCK_TIMEOUT_SECONDS", 10 * TIMEOUT_SECONDS)
    attempts, original = [], request_context.RequestContext.open_write_transaction

    def count_attempts(self, *args):
        attempts.append(args)
        return original(self, *args)

    monkeypatch.setattr(request_context.RequestContext, "open_write_transaction", count_attempts)
    curator.execute(statement, [photos.name])
    edit = executor.submit(photos.classes.rename, "bus", "coach")
    wait_until(lambda: len(attempts) >= 2)
    upload_and_remove(photos)
    assert not edit.done()
    curator.commit()
    edit.result(TIMEOUT_SECONDS)
    assert "coach" in [entry.name for entry in photos.classes]


def test_ingestion_finishes_during_an_open_truncate(photos, curator):
    curator.execute("TRUNCATE regio.consistency_rules")
    upload_and_remove(photos)
    curator.commit()
    assert list(photos.rules) == []
