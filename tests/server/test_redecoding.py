"""Unchanged files whose pixels change because of a new decoder or a sidecar's orientation."""

import io

import numpy as np
import pytest
from PIL import Image

from regio.ingest import Report
from regio_indexer.metadata.sidecars import SidecarContents
from regio_server.context.request_context import RequestContext
from regio_server.ingest import UploadedFile, ingest_uploads
from tests.indexer.test_formats import tiff
from tests.synthetic_photos import build_xmp, encode_image, render_scene

PIXELS, TRUTH = render_scene("street", 3)
BUS = TRUTH.max() == TRUTH


def correct_bus_region(photos, key, **options):
    regions = photos.annotate(photos.image(key).id).regions
    bus = max(regions, key=lambda region: (region.mask & BUS).sum())
    photos.correct(key, bus.id, "elephant", **options)


def get_corrected_mask(photos, key):
    regions = photos.annotate(photos.image(key).id).regions
    return np.any([r.mask for r in regions if r.corrected and r.labels == ["elephant"]], axis=0)


def compute_iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture
def photos(photos, training_directory):
    photos.train(training_directory)
    return photos


def test_misread_files_are_decoded_again_and_keep_their_corrections(photos, sql, tmp_path):
    tiff_16_bit = tiff(PIXELS * np.uint16(257), "rgb", planar=True)
    for name, data in {"a.tif": tiff_16_bit, "copy.tif": tiff_16_bit}.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "right.png").write_bytes(encode_image(render_scene("odd", 1)[0]))
    (tmp_path / "right.jpg").write_bytes(encode_image(render_scene("odd", 2)[0], "JPEG"))
    photos.index(tmp_path)
    key = f"{tmp_path.name}/a.tif"
    correct_bus_region(photos, key)
    before = {image.key: image.id for image in photos.images()}

    # Simulate rows written by the old decoder and then migrated.
    scoped = "collection_id = (SELECT id FROM regio_store.collections WHERE name = %s)"
    for statement in (
        f"UPDATE regio_store.corrections SET pixel_hash = 'noise' WHERE {scoped}",
        f"UPDATE regio_store.images SET pixel_hash = 'noise' WHERE {scoped} AND key ~ 'tif$'",
        f"UPDATE regio_store.images SET decoder = 0, outdated = key !~ 'jpg$' WHERE {scoped}",
    ):
        sql.execute(statement, [photos.name])

    assert photos.index(tmp_path) == Report(replaced=2, unchanged=2)
    assert {image.key: image.id for image in photos.images()} == before
    assert [correction.orphaned for correction in photos.corrections()] == [False]
    for name in ("a.tif", "copy.tif"):
        assert compute_iou(get_corrected_mask(photos, f"{tmp_path.name}/{name}"), BUS) > 0.8
    outdated_query = f"SELECT count(*) FROM regio_store.images WHERE {scoped} AND outdated"
    assert sql.execute(outdated_query, [photos.name]).fetchone() == (0,)


def test_corrections_rotate_with_photo_but_not_with_its_copy(photos, app):
    def upload_oriented(key, orientation):
        sidecar = build_xmp(f"<tiff:Orientation>{orientation}</tiff:Orientation>")
        upload = UploadedFile(
            key, encode_image(PIXELS), sidecars=SidecarContents(sidecar if orientation else b"")
        )
        (result,) = ingest_uploads(RequestContext(app, "test"), photos.name, "", 1, [upload])
        assert result.outcome, result.reason

    upload_oriented("turned", None)
    upload_oriented("left alone", None)
    correct_bus_region(photos, "turned", teach=True)
    for orientation, bus in [(6, np.rot90(BUS, -1)), (2, BUS[:, ::-1]), (None, BUS)]:
        upload_oriented("turned", orientation)
        photos.wait()
        assert Image.open(io.BytesIO(photos.preview("turned"))).size == bus.shape[::-1]
        assert compute_iou(get_corrected_mask(photos, "turned"), bus) > 0.8
        assert compute_iou(get_corrected_mask(photos, "left alone"), BUS) > 0.8
    assert [(correction.teaches, correction.orphaned) for correction in photos.corrections()] == [
        (True, False)
    ]


def test_skipped_files_are_counted_by_extension(photos, tmp_path):
    for name in ("a.MOV", "b.mov", "c.pdf", "README", "d.png.xmp", ".hidden.pdf"):
        (tmp_path / name).write_text("not a photo")
    (tmp_path / "d.png").write_bytes(encode_image(PIXELS))
    for _ in range(2):
        assert photos.index(tmp_path).skipped == {"mov": 2, "pdf": 1, "other": 1}
