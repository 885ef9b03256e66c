"""Concurrent writers, with labelling in workers, store the same rows as a single writer."""

import itertools
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import regio
from regio.ingest import Report
from regio_api.discovery import ServerSettings
from regio_indexer.store.index_entries import build_index_entries
from regio_server.background import detection
from regio_server.context.request_context import RequestContext
from regio_server.ingest import UploadedFile, ingest_uploads, job
from regio_server.ingest.writers import WriterPool
from regio_server.lifecycle.process import run_server
from tests.processes import wait_until
from tests.synthetic_photos import generate_photo

CLASSES = ["sky", "bus", "zebra", "some odd thing"]
PHOTOS = {
    f"{kind}/{seed}": generate_photo(kind, seed)
    for kind in ("street", "safari")
    for seed in range(4)
}
STORED_ROWS_QUERY = """
SELECT i.key, l.records, l.contents, l.matches, a.root::text, p.code::text,
    ARRAY(SELECT code::text FROM region_codes WHERE image_id = i.id ORDER BY 1),
    ARRAY(SELECT (class_id, score, count)::text FROM class_scores WHERE image_id = i.id ORDER BY 1)
FROM images i JOIN collections c ON c.id = i.collection_id JOIN labels l ON l.image_id = i.id
    JOIN acpvs a ON a.image_id = i.id JOIN photo_codes p ON p.image_id = i.id
WHERE c.name = %s ORDER BY i.id
"""


@pytest.fixture(scope="module")
def server(create_database, siglip_checkpoint, detector_checkpoint, tmp_path_factory):
    data, database = tmp_path_factory.mktemp("writers"), create_database()
    settings = ServerSettings(
        str(data), database, model=str(siglip_checkpoint), detector=str(detector_checkpoint)
    )
    with (
        run_server(settings, on_demand=False) as app,
        regio.open(data, database=database) as client,
    ):
        yield app, client


@pytest.fixture
def create_collection(server):
    return lambda: server[1].collection(secrets.token_hex(4), create=True, classes=CLASSES)


def fetch_stored_rows(server, photos):
    with server[0].database.open_session() as session:
        return session.connection.execute(STORED_ROWS_QUERY, [photos.name]).fetchall()


@pytest.fixture
def with_backlog(server, monkeypatch):
    """Run `operation` in batches of 2, holding the collection lock until a worker labels one."""
    app, submit = server[0], server[0].local_workers.submit

    @contextmanager
    def run_with_backlog(photos, operation):
        label_futures = []

        def record_submit(function, *args, **options):
            future = submit(function, *args, **options)
            label_futures.extend([future] * (function is build_index_entries))
            return future

        with monkeypatch.context() as patch, ThreadPoolExecutor(1) as thread:
            patch.setattr(job, "BATCH_SIZE", 2)
            patch.setattr(detection, "BATCH_SIZE", 2)
            patch.setattr(app.local_workers, "submit", record_submit)
            with RequestContext(app, "test").open_write_transaction(photos.name):
                work_future = thread.submit(operation)
                assert wait_until(lambda: label_futures)[0].result()
                yield work_future
            work_future.result()

    return run_with_backlog


def test_both_stages_match_serial_writer(server, create_collection, with_backlog):
    serial, concurrent = create_collection(), create_collection()
    for photos in serial, concurrent:
        photos.upload({"first": generate_photo("odd", 1)})
        image = photos.image("first")
        photos.correct(image.id, photos.annotate(image.id).regions[0].id, "bus")
    files = PHOTOS | {"copy": PHOTOS["street/0"], "corrected": generate_photo("odd", 1) + b"\0"}

    for key, data in files.items():
        serial.upload({key: data})
    with with_backlog(concurrent, lambda: concurrent.upload(files)) as report:
        assert len(list(concurrent.images())) == 1  # the exclusive lock blocks all writers
    assert report.result() == Report(added=len(files))
    assert fetch_stored_rows(server, concurrent) == fetch_stored_rows(server, serial)

    serial.look_closer()
    with with_backlog(concurrent, concurrent.look_closer):
        pass
    wait_until(lambda: not serial.status().pending and not concurrent.status().pending)
    assert concurrent.status().closer_look.waiting == 0
    assert fetch_stored_rows(server, concurrent) == fetch_stored_rows(server, serial)
    assert len(fetch_stored_rows(server, serial)) == len(files) + 1


def test_labels_made_stale_by_edit_are_not_stored(server, create_collection, monkeypatch):
    edited, fresh, build_entries = (
        create_collection(),
        create_collection(),
        WriterPool._build_index_entries,
    )
    fresh.classes.add("grass")
    fresh.upload(PHOTOS)

    def build_then_edit(*arguments):
        entries = build_entries(*arguments)
        edited.classes.add("grass")
        return entries

    monkeypatch.setattr(WriterPool, "_build_index_entries", build_then_edit)
    edited.upload(PHOTOS)
    assert fetch_stored_rows(server, edited) == fetch_stored_rows(server, fresh)


def test_files_with_same_key_are_stored_in_order(server, create_collection, with_backlog):
    photos, expected, files = create_collection(), create_collection(), list(PHOTOS.values())
    uploads = [UploadedFile(key, data) for key, data in zip("abacadaa", files, strict=True)]
    context = RequestContext(server[0], "test")
    with with_backlog(
        photos, lambda: list(ingest_uploads(context, photos.name, "", 0, uploads))
    ) as results:
        pass
    results_for_a = [result for result in results.result() if result.key == "a"]
    assert [result.outcome.name for result in results_for_a] == ["ADDED"] + ["REPLACED"] * 4
    assert {result.image_id for result in results_for_a} == {photos.image("a").id}
    expected.upload({upload.key: upload.data for upload in uploads})
    assert fetch_stored_rows(server, photos) == fetch_stored_rows(server, expected)


def test_two_streams_store_each_photo_once(server, create_collection, with_backlog):
    photos = create_collection()

    def upload_twice():
        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(photos.upload, [PHOTOS, dict(reversed(PHOTOS.items()))]))

    with with_backlog(photos, upload_twice) as reports:
        pass
    assert sum(report.added for report in reports.result()) == len(PHOTOS)
    assert sorted(row[0] for row in fetch_stored_rows(server, photos)) == sorted(PHOTOS)


def test_terminated_writer_leaves_no_partial_batch(
    server, create_collection, with_backlog, monkeypatch
):
    photos, expected, write, terminations = (
        create_collection(),
        create_collection(),
        job.write_analyses,
        [],
    )
    calls = itertools.count()

    def write_then_terminate(session, collection, analyses, precomputed):
        write(session, collection, analyses, precomputed)
        if next(calls) == 0:
            terminations.append(
                wait_until(lambda: list(photos.images()))
            )  # a later batch has committed
            session.connection.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    expected.upload(PHOTOS)
    monkeypatch.setattr(job, "write_analyses", write_then_terminate)
    with with_backlog(photos, lambda: photos.upload(PHOTOS)) as report:
        pass
    assert terminations and not report.result().failed
    assert sorted(fetch_stored_rows(server, photos)) == sorted(fetch_stored_rows(server, expected))


def test_exclusive_writer_waits_for_shared_writers(server, create_collection):
    context, name = RequestContext(server[0], "test"), create_collection().name
    waiting_locks_query = (
        "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    )

    def write_exclusively():
        with context.open_write_transaction(name):
            return True

    with ThreadPoolExecutor(1) as thread:
        with (
            context.open_write_transaction(name, shared=True),
            context.open_write_transaction(name, shared=True) as (session, _),
        ):
            exclusive_write = thread.submit(write_exclusively)
            wait_until(lambda: session.connection.execute(waiting_locks_query).fetchone()[0])
            assert not exclusive_write.done()
        assert exclusive_write.result()
