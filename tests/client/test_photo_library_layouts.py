"""Photo library layouts of other programs: sidecars, derivatives and hidden directories."""

import json
import os
from concurrent.futures import Future
from datetime import datetime
from importlib.resources import files

import psycopg

from regio.ingest import Report
from tests.client.test_directory_indexing import get_ids_by_key, write_photos
from tests.synthetic_photos import (
    build_xmp,
    build_xmp_bag,
    encode_image,
    generate_photo,
    render_scene,
)


def test_sidecar_edits_update_metadata(client, photos, tmp_path):
    def index_and_get_fields():
        assert not photos.index(tmp_path).failed
        (image,) = photos.images()
        return image.keywords, image.rating, (image.width, image.height)

    embedded = build_xmp(build_xmp_bag("dc:subject", "inside"))
    (tmp_path / "a.jpg").write_bytes(encode_image(render_scene("odd", 0)[0], "JPEG", xmp=embedded))
    assert index_and_get_fields() == (["inside"], None, (128, 96))
    before, sidecar = get_ids_by_key(photos), tmp_path / "a.xmp"
    sidecar.write_bytes(
        build_xmp(build_xmp_bag("dc:subject", "Genève"), 'xmp:Rating="4" tiff:Orientation="6"')
    )
    assert index_and_get_fields() == (["Genève"], 4, (96, 128))
    photos.upload({f"{tmp_path.name}/a.jpg": tmp_path / "a.jpg"}, {})
    assert index_and_get_fields() == (["Genève"], 4, (96, 128))
    for filters, count in [
        ({"keywords": "GENEVE", "min_rating": 4}, 1),
        ({"keywords": ["Genève", "inside"]}, 0),
        ({"min_rating": 5}, 0),
    ]:
        assert len(list(photos.images(**filters))) == count
    with psycopg.connect(client.database_url("analyst")) as connection:
        query = "SELECT keywords, rating FROM regio.images WHERE collection = %s"
        assert connection.execute(query, [photos.name]).fetchall() == [(["Genève"], 4)]
    sidecar.unlink()
    assert (index_and_get_fields(), get_ids_by_key(photos)) == (
        (["inside"], None, (128, 96)),
        before,
    )


def test_raw_sidecar_does_not_rotate_sibling_jpeg(photos, tmp_path):
    write_photos(tmp_path, ["a.png"])
    (tmp_path / "a.nef").touch()
    (tmp_path / "a.xmp").write_bytes(build_xmp(attributes='xmp:Rating="5" tiff:Orientation="6"'))
    photos.index(tmp_path)
    assert [(image.rating, image.width) for image in photos.images()] == [(5, 128)]


def test_a_sidecar_that_declares_a_heic_sibling_applies_to_it_alone(photos, tmp_path):
    embedded = build_xmp(build_xmp_bag("dc:subject", "inside"), 'xmp:Rating="5"')
    (tmp_path / "a.jpg").write_bytes(encode_image(render_scene("odd", 0)[0], "JPEG", xmp=embedded))
    (tmp_path / "a.HEIC").write_bytes(encode_image(render_scene("odd", 1)[0], "HEIF"))
    attributes = 'photoshop:SidecarForExtension="HEIC" xmp:Rating="1" tiff:Orientation="6"'
    (tmp_path / "a.xmp").write_bytes(build_xmp(build_xmp_bag("dc:subject", "sidecar"), attributes))
    photos.index(tmp_path)
    stored = {
        image.key.rpartition(".")[2]: (image.keywords, image.rating, image.width)
        for image in photos.images()
    }
    assert stored == {"jpg": (["inside"], 5, 128), "HEIC": (["sidecar"], 1, 96)}


def test_invalid_sidecar_is_reported_and_photo_is_indexed(photos, tmp_path):
    write_photos(tmp_path, ["a.png", "b.png", "c.png"])
    (tmp_path / "a.png.xmp").write_bytes(build_xmp()[:50])
    (tmp_path / "b.png.xmp").symlink_to("nowhere")
    os.mkfifo(tmp_path / "c.png.xmp")
    report = photos.index(tmp_path)
    assert report.added == 3
    reasons = [warning.reason for warning in report.warnings]
    assert ["not well-formed" in reasons[0], "No such file" in reasons[1]] == [True] * len(reasons)


def test_date_updates_on_rename_and_single_file_uses_sidecar(photos, tmp_path):
    write_photos(tmp_path, ["a.png"])
    (tmp_path / "a.png.json").write_text(json.dumps({"photoTakenTime": {"timestamp": "86400000"}}))
    photos.index(tmp_path / "a.png")
    assert [(i.taken.year, i.taken_source) for i in photos.images()] == [(1972, "takeout")]
    (tmp_path / "a.png").rename(tmp_path / "IMG_20190714.png")
    assert photos.index(tmp_path) == Report(moved=1)
    assert [(i.taken, i.taken_source) for i in photos.images()] == [(datetime(2019, 7, 14), "name")]


def test_outdated_metadata_is_reread_without_reanalysis(photos, sql, tmp_path):
    embedded = build_xmp(build_xmp_bag("dc:subject", "Zanzibar"))
    (tmp_path / "a.jpg").write_bytes(encode_image(render_scene("odd", 0)[0], "JPEG", xmp=embedded))
    photos.index(tmp_path)
    (image_id,) = get_ids_by_key(photos).values()
    clear_metadata = (
        "UPDATE regio_store.images SET keywords = '{}', embedded = NULL, outdated = true"
    )
    sql.execute(f"{clear_metadata} WHERE id = %s", [image_id])
    xmin_query = "SELECT xmin::text FROM regio_store.analyses WHERE image_id = %s", [image_id]
    before = sql.execute(*xmin_query).fetchone()
    assert photos.index(tmp_path) == Report(unchanged=1)
    assert photos.image(image_id).keywords == ["Zanzibar"]
    assert sql.execute(*xmin_query).fetchone() == before


def test_stored_darktable_tags_are_dropped_by_the_scan_after_the_migration(photos, sql, tmp_path):
    tags = ["darktable", "format", "jpg", "Lyon"]
    packet = build_xmp(build_xmp_bag("dc:subject", *tags))
    (tmp_path / "a.jpg").write_bytes(encode_image(render_scene("odd", 0)[0], "JPEG", xmp=packet))
    photos.index(tmp_path)
    (image_id,) = get_ids_by_key(photos).values()
    sql.execute(
        "UPDATE regio_store.images SET keywords = %(tags)s::text[], embedded = embedded "
        "|| jsonb_build_object('keywords', %(tags)s::text[]) WHERE id = %(id)s",
        {"tags": tags, "id": image_id},
    )
    migration = (files("regio_sql") / "migrations/0014_exclusions_and_darktable.sql").read_text()
    sql.execute(migration[migration.index("UPDATE") :])
    assert photos.index(tmp_path) == Report(unchanged=1)
    assert photos.image(image_id).keywords == ["Lyon"]


def test_metadata_edit_does_not_trigger_analysis(photos, app, monkeypatch):
    def make_tagged_upload(keyword):
        return {
            "a": encode_image(
                render_scene("odd", 0)[0],
                "JPEG",
                xmp=build_xmp(build_xmp_bag("dc:subject", keyword)),
            )
        }

    def submit_inline(function, *args):
        (future := Future()).set_result(function(*args))
        return future

    photos.upload(make_tagged_upload("old"))
    monkeypatch.setattr(app.workers, "submit", submit_inline)
    monkeypatch.delattr("regio_indexer.analysis.extract_regions")
    assert photos.upload(make_tagged_upload("new")) == Report(replaced=1)
    assert photos.image("a").keywords == ["new"]


def test_derivative_files_are_skipped(photos, tmp_path):
    originals = [
        "Photos Library.photoslibrary/originals/0/a.png",
        "iPhoto Library.photolibrary/Masters/2009/a.png",
        "Lightroom Library.lrlibrary/0f3a/originals/a.png",
        "resources/derivatives/a.png",
    ]
    derived = [
        "Photos Library.photoslibrary/resources/derivatives/0/a.png",
        "iPhoto Library.photolibrary/Thumbnails/2009/a.png",
        "Lightroom Library.lrlibrary/0f3a/previews/a.png",
        "Catalog Smart Previews.lrdata/0/a.png",
        "shoot/CaptureOne/Cache/a.png",
        "stickers/a.png",
        "stickers/more/a.png",
    ]
    directory = write_photos(tmp_path / "all", originals + derived)
    (directory / "stickers/.nomedia").touch()
    photos.index(directory)
    assert get_ids_by_key(photos).keys() == {f"all/{name}" for name in originals}


def test_a_photo_under_nomedia_is_neither_added_nor_missing(photos, tmp_path):
    directory = write_photos(tmp_path / "all", ["a.png", "2019/Privé/old.png"])
    photos.index(directory)
    (directory / "2019/Privé/new.png").write_bytes(generate_photo("odd", 0))
    (directory / "2019/.nomedia").touch()
    assert photos.index(directory) == Report(unchanged=1)
    assert photos.prune(directory, force=True) == []
    assert get_ids_by_key(photos).keys() == {"all/a.png", "all/2019/Privé/old.png"}
