"""The detection stage with the tiny models, and consistency of counts and lists after it."""

import secrets

import psycopg
import pytest
from distributed import LocalCluster

import regio
from regio_server.background import detection
from tests.servers import run_in_process_server, run_server_process
from tests.synthetic_photos import generate_photo

CLASSES = ["sky", "bus", "zebra", "grass"]
PHOTOS = {
    f"{kind}/{seed}": generate_photo(kind, seed)
    for kind in ("street", "safari")
    for seed in range(4)
}


@pytest.fixture(scope="module")
def database(create_database):
    return create_database()


@pytest.fixture(scope="module")
def tiny_client(database, siglip_checkpoint, detector_checkpoint, tmp_path_factory):
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(tmp_path_factory.mktemp("closer"), database, **models) as client:
        yield client


@pytest.fixture
def learned(tiny_client):
    photos = tiny_client.collection(f"closer-{secrets.token_hex(4)}", create=True, classes=CLASSES)
    photos.upload(PHOTOS)
    yield photos
    tiny_client.delete_collection(photos.name)


def fetch_rows(database, query, *values):
    with psycopg.connect(database) as connection:
        return connection.execute(query, values).fetchall()


def test_photos_are_searchable_before_detection_and_detected_once(learned):
    assert learned.status().closer_look.waiting == len(learned.search("a boat")) == len(PHOTOS)
    steps = []
    learned.look_closer(lambda step, done, total: steps.append((step, done, total)))
    assert (detection.STEP_NAME, len(PHOTOS), len(PHOTOS)) in steps
    assert learned.status().closer_look.waiting == 0
    learned.upload({"new": generate_photo("street", 99)})
    assert learned.status().closer_look.waiting == 1
    assert len(learned.search("a boat")) == len(PHOTOS) + 1


def test_result_is_discarded_if_pixels_changed(learned, database, monkeypatch):
    write, changes = detection._write_batch, [{"street/0": PHOTOS["safari/0"]}]

    def change_and_write(*arguments):
        if changes:
            learned.upload(changes.pop())
        return write(*arguments)

    monkeypatch.setattr(detection, "_write_batch", change_and_write)
    learned.look_closer()
    analysis_query = "SELECT descriptors FROM regio_store.analyses WHERE image_id = %s"
    changed, duplicate, other = (
        fetch_rows(database, analysis_query, learned.image(key).id)
        for key in ("street/0", "safari/0", "street/1")
    )
    assert not changes and changed == duplicate != other
    assert learned.status().closer_look.waiting == 0


def test_detection_can_be_disabled(tiny_client):
    photos = tiny_client.collection("first-pass", create=True, classes=CLASSES, closer_look=False)
    photos.upload({"a": PHOTOS["street/0"]})
    photos.look_closer()
    assert photos.status().closer_look is None
    assert not photos.annotate(photos.image("a").id).objects
    tiny_client.delete_collection(photos.name)


def test_missing_detector_is_reported_and_search_works(
    database, learned, siglip_checkpoint, tmp_path
):
    models = {"model": str(siglip_checkpoint), "detector": str(tmp_path / "nowhere")}
    with run_in_process_server(tmp_path / "data", database, **models) as client:
        photos = client.collection(learned.name)
        with pytest.raises(regio.RegioError, match="nowhere"):
            photos.look_closer()
        assert "nowhere" in photos.status().closer_look.failure
        assert len(photos.search("a boat")) == len(PHOTOS)


def test_dask_results_match_local_workers(
    database, learned, siglip_checkpoint, detector_checkpoint, tmp_path
):
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        run_in_process_server(
            tmp_path / "data", database, scheduler=cluster.scheduler_address, **models
        ) as client,
    ):
        remote = client.collection("on-dask", create=True, classes=CLASSES)
        assert len(remote.upload(PHOTOS | {"bad": b"no photo"}).failed) == 1
        first_stage_task_count = cluster.scheduler.n_tasks
        remote.look_closer()
        assert cluster.scheduler.n_tasks > first_stage_task_count
    learned.look_closer()
    analysis_query = """SELECT key, descriptors, objects, detections FROM regio_store.analyses
        JOIN regio.images USING (image_id) WHERE collection = %s AND detection_done ORDER BY key"""
    on_dask = fetch_rows(database, analysis_query, "on-dask")
    assert len(on_dask) == len(PHOTOS) and on_dask == fetch_rows(
        database, analysis_query, learned.name
    )


def test_detection_resumes_after_sigkill(
    create_database, siglip_checkpoint, detector_checkpoint, tmp_path
):
    options = (
        "--database",
        create_database(),
        "--model",
        siglip_checkpoint,
        "--detector",
        detector_checkpoint,
    )
    files = {str(seed): generate_photo("street", seed) for seed in range(30)}
    with run_server_process(tmp_path / "data", *options) as server:
        with server.connect() as client:
            client.collection("c", create=True, classes=CLASSES).upload(files)
            client.collection("c").look_closer(wait=False)
        server.stop(9)
        server.start()
        with server.connect() as client:
            photos = client.collection("c")
            photos.look_closer()
            assert photos.status().closer_look.waiting == 0
            assert not any(
                annotation.awaits_closer_look for annotation in photos.annotations(masks=False)
            )
            assert len(photos.search("a boat", limit=50)) == len(files)


@pytest.mark.parametrize("profile", ["learned", "trained_collection"])
def test_counts_match_their_result_lists(request, profile, app, database):
    url = database if profile == "learned" else app.database.url
    photos = request.getfixturevalue(profile)
    photos.look_closer()
    first, second = (entry.name for entry in list(photos.classes)[:2])
    photos.classes.add("scenery")
    photos.classes.add(first, parent="scenery")
    for image in list(photos.images())[:3]:
        regions = photos.annotate(image.id).regions
        photos.correct(image.id, regions[0].id, first)
        photos.correct(image.id, regions[-1].id, second)

    def fetch_collection_rows(query):
        return fetch_rows(url, f"{query} WHERE collection = %s", photos.name)

    contents = fetch_collection_rows("SELECT label, image_id FROM regio.contents")
    frequencies = dict(fetch_collection_rows("SELECT label, images FROM regio.class_frequency"))
    for name in first, second, "scenery":
        expected_ids = {image for label, image in contents if label == name}
        hits = photos.search(name, limit=100)
        assert {hit.id for hit in hits if hit.score >= 0.5} == expected_ids
        assert {image.id for image in photos.images(labels=[name])} == expected_ids
        assert hits.matches == frequencies[name] == len(expected_ids) >= 3
    pairs = fetch_collection_rows("SELECT label_a, label_b, images FROM regio.class_cooccurrence")
    assert pairs
    for a, b, count in pairs:
        assert len(list(photos.images(labels=[a, b]))) == count
