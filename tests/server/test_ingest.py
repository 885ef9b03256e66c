"""The ingestion service, called through the generated gRPC stubs."""

import itertools
import json
import queue
import time
from contextlib import ExitStack

import grpc
import pytest

import regio
from regio.ingest import Report
from regio_api.limits import MAX_FILE_BYTES
from regio_api.v1.ingest_pb2 import IngestRequest, IngestResponse
from regio_api.v1.ingest_pb2_grpc import IngestServiceStub
from regio_server.ingest import prefetch, stream_slots
from tests import worker_tasks
from tests.processes import wait_until
from tests.servers import read_server_info
from tests.synthetic_photos import encode_image, generate_photo, render_scene


@pytest.fixture
def open_stream(shared_data_directory, photos):
    """Yield a function that opens an Ingest stream to `photos` and sends `messages`."""
    with grpc.insecure_channel(read_server_info(shared_data_directory)["address"]) as channel:
        start = IngestRequest(
            start={"collection": photos.name, "description": "test", "expected": 3}
        )
        yield lambda messages: IngestServiceStub(channel).Ingest(itertools.chain([start], messages))


@pytest.fixture
def analysed_files(app, monkeypatch):
    """A list that records the bytes of each file submitted to a worker."""
    files, submit = [], app.workers.submit

    def record_submit(function, data, *args, **options):
        files.append(data)
        return submit(function, data, *args, **options)

    monkeypatch.setattr(app.workers, "submit", record_submit)
    return files


def build_messages(key, data, **header):
    yield IngestRequest(header={"key": key, "size": len(data)} | header)
    for start in range(0, len(data), 5000):
        yield IngestRequest(chunk=data[start : start + 5000])


def test_result_follows_commit_and_status_shows_job(open_stream, photos):
    request_queue = queue.SimpleQueue()
    results = open_stream(itertools.chain.from_iterable(iter(request_queue.get, None)))
    for done in (1, 2):
        request_queue.put(build_messages(f"key {done}", generate_photo("odd", done)))
        result = next(results)
        assert photos.image(f"key {done}").id == result.image_id
        [running] = photos.status().jobs
        assert (running.state, running.done, running.expected) == ("running", done, 3)
    request_queue.put(None)
    assert list(results) == []
    assert photos.status().jobs[0].state == "finished"


def test_upload_is_idempotent(photos, sql):
    files, versions = (
        {"a": generate_photo("odd", 1), "b": generate_photo("street", 1)},
        {"a": "v1", "b": "v1"},
    )
    assert photos.needed(versions) == ["a", "b"]
    assert photos.upload(files, {"a": {"owner": "Zoë"}}, versions) == Report(added=2)
    row_versions_query = "SELECT id, xmin::text FROM regio_store.images ORDER BY id"
    before = sql.execute(row_versions_query).fetchall()
    assert photos.needed(versions | {"b": "v2", "c": "v1"}) == ["b", "c"]
    assert photos.upload(files, versions=versions) == Report(unchanged=2)
    assert sql.execute(row_versions_query).fetchall() == before
    hits = photos.search(like=photos.image("b").id, metadata={"owner": "Zoë"})
    assert [hit.key for hit in hits] == ["a"]


def test_a_key_or_version_that_is_not_text_is_refused(photos):
    for call in (
        lambda: photos.upload({1042: generate_photo("odd", 1)}),
        lambda: photos.upload({"a": generate_photo("odd", 1)}, versions={"a": 2}),
        lambda: photos.needed({"a": 2}),
    ):
        with pytest.raises(regio.InvalidError, match="bad argument"):
            call()


def test_duplicate_and_moved_files_are_not_analysed_again(photos, analysed_files, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.png").write_bytes(generate_photo("odd", 1))
    photos.index(tmp_path)
    (tmp_path / "a.png").rename(tmp_path / "d.png")
    assert photos.index(tmp_path) == Report(moved=1, unchanged=2)
    assert photos.upload({"e": generate_photo("odd", 1)}) == Report(added=1)
    assert analysed_files == [generate_photo("odd", 1)]


def test_initial_load_reuses_analysis_of_stored_duplicate(open_stream, analysed_files):
    request_queue = queue.SimpleQueue()
    results = open_stream(itertools.chain.from_iterable(iter(request_queue.get, None)))
    for key, seed in ("a", 1), ("b", 2), ("c", 3), ("copy", 1):
        request_queue.put(build_messages(key, generate_photo("odd", seed)))
        assert next(results).outcome == IngestResponse.OUTCOME_ADDED
    request_queue.put(None)
    assert list(results) == []
    assert analysed_files == [generate_photo("odd", seed) for seed in (1, 2, 3)]


def test_file_above_default_message_size_is_accepted(photos):
    large = encode_image(render_scene("odd", 1)[0].repeat(16, 0).repeat(16, 1), "BMP")
    assert len(large) > 8 * 2**20
    assert photos.upload({"large": large}) == Report(added=1)


def test_invalid_file_does_not_fail_others(open_stream, photos):
    valid_data = generate_photo("odd", 1)
    invalid_files = [
        build_messages("", valid_data),
        build_messages("nul\0", valid_data),
        build_messages("k" * 2001, valid_data),
        build_messages("version", valid_data, version="v" * 201),
        build_messages("list", valid_data, metadata_json="[1]"),
        build_messages("nul in metadata", valid_data, metadata_json=json.dumps({"a": "\0"})),
        build_messages("no such root/a", valid_data, root="no such root"),
        build_messages("huge", valid_data, size=MAX_FILE_BYTES + 1),
        build_messages("half", valid_data[:999]),
    ]
    *failures, last = open_stream(
        itertools.chain(*invalid_files, build_messages("good", valid_data))
    )
    assert [(f.outcome, bool(f.reason)) for f in failures] == [
        (IngestResponse.OUTCOME_FAILED, True)
    ] * 9
    assert [image.id for image in photos.images()] == [last.image_id]


def test_a_failed_replacement_keeps_the_stored_photo(photos):
    photos.upload({"a": generate_photo("odd", 1)}, versions={"a": "1"})
    assert photos.upload({"a": b"torn"}, versions={"a": "2"}).failed
    assert (photos.needed({"a": "1"}), photos.needed({"a": "2"})) == ([], ["a"])


def test_a_key_that_is_a_path_is_never_read(open_stream, album_directory):
    [result] = open_stream(build_messages(str(album_directory / "odd/0.png"), b""))
    assert result.reason == "the file is empty"


@pytest.mark.parametrize("size", [1, 10**6])
def test_size_mismatch_aborts_stream(open_stream, photos, size):
    with pytest.raises(grpc.RpcError) as caught:
        list(
            open_stream(
                [
                    *build_messages("good", generate_photo("odd", 1)),
                    *build_messages("torn", generate_photo("odd", 2), size=size),
                ]
            )
        )
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert [image.key for image in photos.images()] == ["good"]


def test_decoder_crash_fails_only_that_file(photos, monkeypatch):
    monkeypatch.setattr(prefetch, "analyse_photo", worker_tasks.analyse_or_crash)
    report = photos.upload(
        {"a": generate_photo("odd", 1), "poison": b"crash", "b": generate_photo("odd", 2)}
    )
    assert report.added == 2
    assert [(f.key, "crashed" in f.reason) for f in report.failed] == [("poison", True)]


def test_prefetch_is_bounded(app, open_stream, analysed_files, tmp_path):
    for _ in range(app.workers.concurrency):
        app.workers.submit(worker_tasks.block_until_released, tmp_path)
    analysed_files.clear()
    results = open_stream(
        itertools.chain(*(build_messages(str(index), b"%d" % index) for index in range(200)))
    )
    try:
        wait_until(
            lambda: len(analysed_files) >= prefetch.PREFETCH_PER_WORKER * app.workers.concurrency
        )
        wait_until(lambda: len(worker_tasks.list_blocked_pids(tmp_path)) == app.workers.concurrency)
        time.sleep(0.5)
        assert len(analysed_files) == prefetch.PREFETCH_PER_WORKER * app.workers.concurrency
    finally:
        (tmp_path / "go").touch()
    assert [result.key for result in results] == [str(index) for index in range(200)]


def test_a_search_does_not_wait_for_a_writer(app, photos, sql):
    photos.upload({"a": generate_photo("odd", 1), "b": generate_photo("odd", 2)})
    id_query = "SELECT id FROM regio_store.collections WHERE name = %s"
    with app.database.open_write_transaction(*sql.execute(id_query, [photos.name]).fetchone()):
        assert [hit.key for hit in photos.search(image=generate_photo("odd", 2))] == ["b", "a"]


def test_idle_stream_is_evicted_for_new_stream(open_stream, photos, monkeypatch):
    monkeypatch.setattr(stream_slots, "IDLE_TIMEOUT_SECONDS", 0.1)
    with ExitStack() as stack:
        idle = []
        for _ in range(stream_slots.MAX_STREAMS):
            request_queue = queue.SimpleQueue()
            idle.append(
                open_stream(
                    itertools.chain(build_messages("a", b""), iter(request_queue.get, None))
                )
            )
            stack.callback(request_queue.put, None)
            next(idle[-1])
        assert photos.upload({"b": generate_photo("odd", 1)}) == Report(added=1)
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            next(idle[0])
        assert all(stream.is_active() for stream in idle[1:])


def test_stream_above_limit_is_rejected_while_all_are_busy(open_stream, monkeypatch):
    monkeypatch.setattr(stream_slots, "IDLE_TIMEOUT_SECONDS", 0.1)
    with ExitStack() as stack:
        for _ in range(stream_slots.MAX_STREAMS):
            stack.enter_context(stream_slots.acquire_slot()).mark_busy()
        with pytest.raises(grpc.RpcError) as caught:
            list(open_stream([]))
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert list(open_stream([])) == []


def test_recreated_collection_receives_nothing_from_old_job(client, open_stream, photos):
    request_queue = queue.SimpleQueue()
    results = open_stream(
        itertools.chain(
            build_messages("a", generate_photo("odd", 1)), iter(request_queue.get, None)
        )
    )
    next(results)
    client.delete_collection(photos.name)
    client.collection(photos.name, create=True, profile="classic")
    for message in (*build_messages("b", generate_photo("odd", 2)), None):
        request_queue.put(message)
    with pytest.raises(grpc.RpcError, match="was deleted while"):
        next(results)
    assert list(photos.images()) == []


def test_removal_by_id_clears_failure_record(photos):
    photos.upload({"a": generate_photo("street", 1)})
    photos.upload({"a": b"not a photo"})
    assert photos.status().failure_count == 1
    photos.remove(photos.image("a").id)
    assert photos.status().failure_count == 0
