"""Failures and hangs during relabelling."""

import subprocess
import threading
import time

import pytest
from psycopg.errors import DiskFull

import regio
from regio_indexer.errors import ModelError
from regio_server.background import relabelling
from tests.processes import REGIO_COMMAND, wait_until


@pytest.fixture
def other_collection(client, photos):
    return client.collection(f"{photos.name}-2", create=True, profile="classic")


def patch_relabelling(monkeypatch, photos, hook):
    def relabel(session, collection, ids):
        if collection.row.name == photos.name:
            hook()
        return original(session, collection, ids)

    original = relabelling.relabel_photos
    monkeypatch.setattr(relabelling, "relabel_photos", relabel)
    monkeypatch.setattr(relabelling, "RETRY_DELAY_SECONDS", 0.1)
    monkeypatch.setattr(relabelling, "MAX_RETRY_DELAY_SECONDS", 0.1)


@pytest.mark.parametrize("error", [ModelError("no route to the hub"), EOFError("no route")])
def test_failure_is_reported_to_waiter_and_cleared_on_retry(
    photos, other_collection, shared_data_directory, monkeypatch, error
):
    def fail():
        if is_broken:
            raise error
        recovered.set()
        time.sleep(0.3)  # `wait` must start while the old failure is still recorded

    is_broken, recovered = True, threading.Event()
    patch_relabelling(monkeypatch, photos, fail)
    with pytest.raises(regio.StateError, match=r"edits are saved.*no route"):
        photos.classes.add("dog")
    other_collection.classes.add("cat")
    assert other_collection.status().relabel_failure is None
    command = [
        *REGIO_COMMAND,
        "status",
        "--data",
        shared_data_directory,
        "--collection",
        photos.name,
    ]
    assert "no route" in subprocess.check_output(command, text=True)

    is_broken = False
    assert recovered.wait(60)  # an attempt already in progress may still have failed
    photos.wait()
    assert photos.status().relabel_failure is None


def test_blocked_collection_does_not_block_others(photos, other_collection, sql, monkeypatch):
    reached, released = threading.Event(), threading.Event()
    patch_relabelling(monkeypatch, photos, lambda: (reached.set(), released.wait()))
    waiter = threading.Thread(target=photos.classes.add, args=["dog"])
    waiter.start()
    try:
        assert reached.wait(60)
        other_collection.classes.add("cat")
        assert waiter.is_alive()
    finally:
        released.set()
        waiter.join()


def test_failure_is_reported_when_disk_is_full(photos, sql, monkeypatch):
    def fail():
        if is_full:
            raise DiskFull

    is_full = True
    patch_relabelling(monkeypatch, photos, fail)
    sql.execute(
        """CREATE FUNCTION public.fail() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER fail BEFORE INSERT ON regio_store.relabel_failures
            EXECUTE FUNCTION public.fail()"""
    )
    try:
        with pytest.raises(regio.StateError, match=r"edits are saved.*disk is full"):
            photos.classes.add("dog")
        assert photos.status().relabel_failure == "the database's disk is full"
    finally:
        is_full = False
        sql.execute("DROP FUNCTION public.fail CASCADE")
    wait_until(lambda: photos.status().relabel_failure is None)
