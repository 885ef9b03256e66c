"""A store and a backup written by release 0.2.0 (store format 13) keep all their data."""

import json
from pathlib import Path

import psycopg
import pytest

from regio.ingest import Report
from regio_indexer.analysis import hash_file_pixels
from tests.server.test_corrections_lifetime import list_correction_boxes, set_exif_orientation
from tests.servers import run_in_process_server
from tests.synthetic_photos import generate_photo
from tests.upgrade.make_backup_0_2_0 import take_snapshot, write_album
from tests.upgrade.test_upgrade_0_1_0 import load_backup, restore_backup, upgrade_in_place

BACKUP = Path(__file__).with_name("0.2.0.backup")
EXPECTED = json.loads(BACKUP.with_suffix(".json").read_text())
CORRECTED = EXPECTED["corrected"]


@pytest.fixture(params=[upgrade_in_place, restore_backup])
def upgraded_client(request, create_database, siglip_checkpoint, detector_checkpoint, tmp_path):
    request.param(url := create_database(), BACKUP)
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(tmp_path / "data", url, **models) as client:
        yield client


def test_all_data_is_preserved(upgraded_client, tmp_path):
    photos = upgraded_client.collection("photos")
    photos.wait()
    assert take_snapshot(upgraded_client, photos) == EXPECTED["snapshot"]
    assert photos.status().closer_look.waiting == 0
    assert_corrections_applied(photos)
    assert photos.search(image=generate_photo("safari", 7))[0].key == "sku/1"
    assert [image.key for image in photos.images(keywords="ete")] == ["album/safari.png"]
    assert photos.search("Kenya")[0].key == "album/safari.png"
    assert photos.needed({"sku/1": "v1"}) == []

    album = write_album(tmp_path / "album")  # includes the file of the missing photo
    photos.move_root("album", album)
    assert photos.index(album) == Report(unchanged=2, returned=1)
    assert_region_corrected(photos, CORRECTED["missing_region"])

    photos.classes.add("tram")  # relabels every photo from its stored descriptors
    assert_corrections_applied(photos)
    with psycopg.connect(upgraded_client.database_url("analyst")) as analyst:
        query = "SELECT viewname FROM pg_views WHERE schemaname = 'regio' AND viewname <> 'mine'"
        for (view,) in analyst.execute(query).fetchall():
            analyst.execute(f"SELECT * FROM regio.{view}")
        assert analyst.execute("SELECT count(*) FROM regio.images").fetchone() == (4,)


@pytest.mark.parametrize("was_indexed_by_0_2_0", [False, True])
def test_corrections_rotate_with_the_exif_orientation(
    was_indexed_by_0_2_0, create_database, siglip_checkpoint, detector_checkpoint, tmp_path
):
    album = write_album(tmp_path / "album")
    rotated = set_exif_orientation((album / "street.jpg").read_bytes(), 3)
    (album / "street.jpg").write_bytes(rotated)
    load_backup(url := create_database(), BACKUP)
    if was_indexed_by_0_2_0:  # which stored the new hashes, and so orphaned the corrections
        with psycopg.connect(url) as connection:
            connection.execute(
                "UPDATE regio_store.images SET content_hash = sha256(%s), pixel_hash = %s"
                " WHERE key = 'album/street.jpg'",
                [rotated, hash_file_pixels(rotated)],
            )
    models = {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)}
    with run_in_process_server(tmp_path / "data", url, **models) as client:
        photos = client.collection("photos")
        photos.move_root("album", album)
        photos.index(album)
        assert take_snapshot(client, photos)["corrections"] == EXPECTED["snapshot"]["corrections"]
        boxes = list_correction_boxes(photos)
    for name, box in zip(("region", "object"), boxes, strict=False):
        x0, y0, x1, y1 = CORRECTED[name]["box"]
        assert box == pytest.approx((1 - x1, 1 - y1, 1 - x0, 1 - y0), abs=0.01)


def assert_corrections_applied(photos):
    assert_region_corrected(photos, CORRECTED["region"])
    for expected in (CORRECTED["object"], CORRECTED["taught_object"]):
        objects = photos.annotate(photos.image(expected["key"]).id).objects
        (actual,) = (detection for detection in objects if detection.corrected)
        assert (actual.id, actual.label) == (expected["id"], expected["label"])
        assert list(actual.box) == pytest.approx(expected["box"])
        assert expected["key"] in [image.key for image in photos.images(labels=expected["label"])]


def assert_region_corrected(photos, expected):
    regions = photos.annotate(photos.image(expected["key"]).id, all_levels=True).regions
    (actual,) = (region for region in regions if region.id == expected["id"])
    assert (actual.labels, actual.corrected) == ([expected["label"]], True)
    assert list(actual.box) == pytest.approx(expected["box"])
