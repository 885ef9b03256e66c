"""Indexing and search of blank photos and photos with extreme dimensions."""

import io
import math

import pytest
from PIL import Image

from regio.ingest import Report
from tests.servers import run_in_process_server
from tests.synthetic_photos import render_scene
from tests.tiny_model import write_siglip_checkpoint


def encode_to_bytes(image, image_format):
    image.save(file := io.BytesIO(), image_format)
    return file.getvalue()


@pytest.fixture(scope="module")
def degenerate_files():
    street = Image.fromarray(render_scene("street", 0)[0])
    grey = street.convert("L")
    return {
        (1, 1): encode_to_bytes(street.resize((1, 1)), "PNG"),
        (1, 900): encode_to_bytes(street.resize((1, 900)), "PNG"),
        (640, 480): encode_to_bytes(Image.new("RGB", (640, 480), "white"), "PNG"),
        (480, 640): encode_to_bytes(Image.new("RGB", (480, 640), "black"), "JPEG"),
        (790, 36_000): encode_to_bytes(grey.resize((790, 36_000), Image.Resampling.NEAREST), "PNG"),
        (40_000, 5000): encode_to_bytes(
            grey.resize((40_000, 5000), Image.Resampling.NEAREST), "JPEG"
        ),
    }


@pytest.fixture
def classic(photos, training_directory):
    photos.train(training_directory)
    return photos


@pytest.fixture
def learned(create_database, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = str(write_siglip_checkpoint(tmp_path / "model"))
    with run_in_process_server(tmp_path / "data", create_database(), model=model) as client:
        yield client.collection(create=True, classes=["sky", "bus"])


@pytest.mark.parametrize("profile", ["classic", "learned"])
def test_degenerate_photos_are_indexed_and_searched_without_nan(profile, degenerate_files, request):
    photos = request.getfixturevalue(profile)
    assert photos.upload({str(size): data for size, data in degenerate_files.items()}) == Report(
        added=len(degenerate_files)
    )
    for size, annotation in zip(degenerate_files, photos.annotations(masks=False), strict=True):
        assert (annotation.image.width, annotation.image.height) == size
        assert math.isclose(sum(region.area for region in annotation.regions), 1, abs_tol=0.01)
        for box in (None, (0.1, 0.1, 0.6, 0.6)):
            hits = photos.search(like=annotation.image.id, box=box)
            assert hits and all(0 <= hit.score <= 1 for hit in hits), (size, box)
