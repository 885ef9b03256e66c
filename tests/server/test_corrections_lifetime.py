"""Corrections follow orientation changes and survive the deletion of their image."""

import io
import secrets

import numpy as np
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from regio.ingest import Report
from regio_api.v1.annotations_pb2 import ListCorrectionsRequest
from regio_indexer import analysis
from regio_indexer.decode import decode_photo
from regio_indexer.decode.orientation import apply_orientation
from tests.server.test_redecoding import (
    BUS,
    PIXELS,
    compute_iou,
    correct_bus_region,
    get_corrected_mask,
)
from tests.servers import run_in_process_server
from tests.synthetic_photos import CLASSES, build_xmp, encode_image, generate_photo, render_scene

JPEG = encode_image(PIXELS, "JPEG", quality=95)


def set_exif_orientation(jpeg, orientation, description=""):
    """Insert an EXIF segment into a JPEG that has none, without re-encoding it."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.ImageDescription] = description
    payload = exif.tobytes()
    return jpeg[:2] + b"\xff\xe1" + (len(payload) + 2).to_bytes(2) + payload + jpeg[2:]


def orient_mask(mask, orientation):
    """Apply the EXIF `orientation` to `mask` with Pillow, independently of the code under test."""
    image = Image.fromarray(mask)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def list_correction_boxes(photos):
    request = ListCorrectionsRequest(collection=photos.name)
    response = photos._connection.call_unary(
        photos._connection.annotations.ListCorrections, request
    )
    return [(c.box.x0, c.box.y0, c.box.x1, c.box.y1) for c in response.corrections]


def assert_bus_corrected(photos, key, orientation):
    photos.wait()
    assert compute_iou(get_corrected_mask(photos, key), orient_mask(BUS, orientation)) > 0.8


def get_states(photos):
    return [(c.key, c.teaches, c.orphaned) for c in photos.corrections()]


def get_taught_descriptors(connection, photos):
    query = """SELECT taught FROM regio_store.corrections c
        JOIN regio_store.collections n ON n.id = c.collection_id WHERE n.name = %s ORDER BY c.id"""
    return [taught for (taught,) in connection.execute(query, [photos.name])]


@pytest.fixture
def file(photos, tmp_path):
    """The indexed file album/a.jpg, whose bus is corrected to "elephant" and taught."""
    (directory := tmp_path / "album").mkdir()
    (directory / "a.jpg").write_bytes(JPEG)
    photos.classes.add("elephant")
    photos.index(directory)
    correct_bus_region(photos, "album/a.jpg", teach=True)
    return directory / "a.jpg"


@given(st.integers(1, 8), st.integers(1, 8), st.integers(20, 1300), st.integers(20, 1300))
def test_orientation_hashes_identify_every_other_orientation(old, new, width, height):
    output = io.BytesIO()
    Image.fromarray(render_scene("odd", 0)[0]).resize((width, height)).save(output, "JPEG")
    old_file, new_file = (set_exif_orientation(output.getvalue(), o) for o in (old, new))
    new_pixels = decode_photo(new_file).pixels
    orientation = analysis._hash_orientations(new_pixels).get(analysis.hash_file_pixels(old_file))
    assert (orientation is None) == (old == new)
    assert np.array_equal(
        apply_orientation(decode_photo(old_file).pixels, orientation or 1), new_pixels
    )


def test_corrections_follow_every_exif_orientation(photos, file, sql):
    [before], taught = photos.corrections(), get_taught_descriptors(sql, photos)
    for orientation in (6, 2, 7, 3, 8, 4, 5, 1):
        file.write_bytes(set_exif_orientation(JPEG, orientation))
        assert photos.index(file.parent) == Report(replaced=1)
        assert photos.corrections() == [before]
        assert_bus_corrected(photos, "album/a.jpg", orientation)
    assert get_taught_descriptors(sql, photos) == taught


def test_a_sidecar_rotation_together_with_a_tag_edit(photos, file):
    file.write_bytes(set_exif_orientation(JPEG, 1, "a new description"))
    file.with_suffix(".jpg.xmp").write_bytes(build_xmp("<tiff:Orientation>8</tiff:Orientation>"))
    photos.index(file.parent)
    assert get_states(photos) == [("album/a.jpg", True, False)]
    assert_bus_corrected(photos, "album/a.jpg", 8)


def test_a_file_is_rotated_and_renamed_at_once(photos, file):
    image_id = photos.image("album/a.jpg").id
    file.unlink()
    file.with_name("b.jpg").write_bytes(set_exif_orientation(JPEG, 6))
    assert photos.index(file.parent) == Report(moved=1)
    assert photos.image("album/b.jpg").id == image_id
    assert get_states(photos) == [("album/b.jpg", True, False)]
    assert_bus_corrected(photos, "album/b.jpg", 6)


def test_copies_are_rotated_one_after_the_other(photos, file):
    photos.upload({"copy": JPEG})
    photos.upload({"copy": set_exif_orientation(JPEG, 6)})
    assert_bus_corrected(photos, "copy", 6)
    assert_bus_corrected(photos, "album/a.jpg", 1)
    file.write_bytes(set_exif_orientation(JPEG, 6))
    photos.index(file.parent)
    assert get_states(photos) == [("copy", True, False)]
    assert_bus_corrected(photos, "album/a.jpg", 6)


@pytest.mark.parametrize(("method", "orientation"), [("prune", 1), ("remove", 1), ("remove", 6)])
def test_a_restored_photo_has_its_corrections(photos, file, sql, method, orientation):
    [before] = photos.corrections()
    file.unlink()
    if method == "prune":
        photos.prune(file.parent, force=True)
    else:
        photos.remove("album/a.jpg")
    assert get_states(photos) == [("album/a.jpg", True, True)]
    assert photos.corrections()[0].image_id is None
    assert (photos.status().images, photos.status().orphaned_corrections) == (0, 1)
    query = "SELECT image_id, key, label, orphaned FROM regio.corrections WHERE collection = %s"
    assert sql.execute(query, [photos.name]).fetchall() == [(None, "album/a.jpg", "elephant", True)]

    file.with_name("b.jpg").write_bytes(set_exif_orientation(JPEG, orientation))
    assert photos.index(file.parent) == Report(added=1)
    assert [(c.id, c.key, c.orphaned) for c in photos.corrections()] == [
        (before.id, "album/b.jpg", False)
    ]
    assert_bus_corrected(photos, "album/b.jpg", orientation)


def test_an_orphan_is_deleted_on_request_or_with_its_collection(client, photos, file, sql):
    unlabelled_id = photos.correct("album/a.jpg", 0, None)
    photos.remove("album/a.jpg")
    photos.remove_correction(photos.corrections()[0].id)
    assert [correction.id for correction in photos.corrections()] == [unlabelled_id]
    client.delete_collection(photos.name)
    query = "SELECT FROM regio_store.corrections WHERE id = %s"
    assert sql.execute(query, [unlabelled_id]).fetchall() == []


def test_an_orphan_teaches_again_after_a_reanalysis(photos, file, sql):
    taught = get_taught_descriptors(sql, photos)
    photos.remove("album/a.jpg")
    query = "UPDATE regio_store.collections SET version = 'classic:0' WHERE name = %s"
    sql.execute(query, [photos.name])
    photos.reanalyse()
    assert get_states(photos) == [("album/a.jpg", True, True)]
    assert get_taught_descriptors(sql, photos) == [b""]
    assert photos.upload({"other": generate_photo("odd", 0)}).added == 1
    photos.index(file.parent)
    assert get_taught_descriptors(sql, photos) == taught


def test_a_taught_object_rotates(create_database, siglip_checkpoint, detector_checkpoint, tmp_path):
    models, url = (
        {"model": str(siglip_checkpoint), "detector": str(detector_checkpoint)},
        create_database(),
    )
    with (
        run_in_process_server(tmp_path, url, **models) as client,
        psycopg.connect(url, autocommit=True) as connection,
    ):
        photos = client.collection(secrets.token_hex(4), create=True, classes=CLASSES)
        photos.upload({"a": JPEG, "other": generate_photo("odd", 0)})
        photos.look_closer()
        object_id = len(photos.annotate(photos.image("a").id, all_levels=True).regions)
        photos.teach("a", object_id, "elephant")
        [(x0, y0, x1, y1)] = list_correction_boxes(photos)
        taught = get_taught_descriptors(connection, photos)

        photos.upload({"a": set_exif_orientation(JPEG, 6)})
        assert list_correction_boxes(photos) == [pytest.approx((1 - y1, x0, 1 - y0, x1))]
        assert get_taught_descriptors(connection, photos) == taught
        photos.look_closer()
        photos.upload({"a": JPEG})
        photos.look_closer()
        (actual,) = (o for o in photos.annotate(photos.image("a").id).objects if o.corrected)
        assert (actual.id, actual.label) == (object_id, "elephant")
        assert get_taught_descriptors(connection, photos) == taught
