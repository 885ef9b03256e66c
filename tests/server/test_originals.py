"""Downloads are limited to indexed files in served directories and to authorized tokens."""

import io
import json
import os
import secrets
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from regio_server import web
from regio_server.context.request_context import RequestContext
from regio_server.images import originals
from regio_server.ingest import UploadedFile, ingest_uploads
from regio_server.transport.network_config import NetworkConfig
from tests.synthetic_photos import build_xmp, encode_image, generate_photo, render_scene
from tests.web.page_driver import WebEndpoint
from tests.web.test_http import LIST_PATH, send_request

SPECIAL_CHARACTER_NAME = 'été "1"\n100%.png'


@pytest.fixture
def served_root(tmp_path):
    """The served directory; its sibling `served-not` shares its name prefix but is not served."""
    for seed, name in enumerate(["served/a/x.png", "served/b/x.png", "served-not/a/x.png"]):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(generate_photo("street", seed))
    return tmp_path / "served"


@pytest.fixture
def site(app, client, served_root):
    serving_app = replace(
        app,
        served_directories=originals.resolve_served_directories([str(served_root), "s3://bucket"]),
    )
    with web.serve_http(serving_app, NetworkConfig("127.0.0.1", 0, 0)) as port:
        yield WebEndpoint(
            f"http://127.0.0.1:{port}/", client.create_token(secrets.token_hex(4), originals=True)
        )


@pytest.fixture
def download(site, photos):
    def download_by_keys(*keys, route="original", **headers):
        ids = "&".join(f"id={photos.image(key).id}" for key in keys)
        return send_request(site, f"/{route}?collection={photos.name}&{ids}", **headers)

    return download_by_keys


def test_download_original_enlarged_and_zip(download, photos, served_root):
    large = Image.fromarray(render_scene("odd", 1)[0]).resize((1200, 900))
    large.save(served_root / "large.tif")
    (served_root / SPECIAL_CHARACTER_NAME).write_bytes(generate_photo("odd", 2))
    (served_root / os.fsdecode(b"\xe9.png")).write_bytes(generate_photo("odd", 3))
    photos.index(served_root)
    for image in photos.images():
        assert download(image.key).data == Path(image.path).read_bytes()
    disposition = download(f"served/{SPECIAL_CHARACTER_NAME}").headers["content-disposition"]
    assert disposition == "attachment; filename*=UTF-8''%C3%A9t%C3%A9%20%221%22%0A100%25.png"

    enlarged = Image.open(io.BytesIO(download("served/large.tif", route="enlarged").data))
    assert enlarged.format == "JPEG"
    assert np.abs(np.asarray(enlarged, int) - large).mean() < 3

    keys = ["served/a/x.png", "served/b/x.png", "served/large.tif"]
    archive = zipfile.ZipFile(io.BytesIO(download(*keys, route="originals.zip").data))
    assert len(set(archive.namelist())) == 3 and archive.namelist()[2] == "large.tif"
    expected = [(served_root.parent / key).read_bytes() for key in keys]
    assert [archive.read(name) for name in archive.namelist()] == expected


def test_enlarged_photo_has_preview_orientation(download, photos, served_root):
    (served_root / "a/x.png.xmp").write_bytes(build_xmp(attributes='tiff:Orientation="6"'))
    photos.index(served_root)
    assert Image.open(io.BytesIO(download("served/a/x.png", route="enlarged").data)).size == (
        96,
        128,
    )


@pytest.mark.parametrize("route", ["original", "enlarged", "originals.zip"])
def test_a_token_needs_the_scope_and_the_collection(
    route, download, site, photos, served_root, client
):
    photos.index(served_root)
    for scope, status in [
        ({"originals": True, "collections": [photos.name]}, 200),
        ({"write": True}, 403),
        ({"originals": True, "collections": ["another"]}, 403),
    ]:
        bearer = f"Bearer {client.create_token(secrets.token_hex(4), **scope)}"
        assert download("served/a/x.png", route=route, authorization=bearer).status == status
        listed = send_request(
            site, LIST_PATH, "{}", authorization=bearer, content_type="application/json"
        )
        assert json.loads(listed.data)["originals"] == ("originals" in scope)
    assert download("served/a/x.png", route=route, authorization="").status == 401
    for query, status in [("id=../x", 400), ("path=a/x.png", 400), ("id=999999999", 404)]:
        assert send_request(site, f"/{route}?collection={photos.name}&{query}").status == status


def test_files_outside_served_directory_return_404(download, photos, served_root):
    other = served_root.with_name("served-not")
    (served_root / "linked").symlink_to(other / "a")
    (served_root / "link.png").symlink_to(other / "a/x.png")
    (served_root / "inner.png").symlink_to(served_root / "a/x.png")
    photos.index(served_root)
    photos.index(other)
    photos.upload({"upload": generate_photo("street", 0)})
    for key in ("served/linked/x.png", "served/link.png", "served-not/a/x.png", "upload"):
        assert (
            download(key).status
            == download("served/a/x.png", key, route="originals.zip").status
            == 404
        )
    assert download("served/inner.png").data == generate_photo("street", 0)


def test_crafted_key_or_moved_root_exposes_no_other_file(download, photos, served_root, app):
    hidden = served_root / ".hidden/a/x.png"
    hidden.parent.mkdir(parents=True)
    hidden.write_bytes(bytes(len(generate_photo("street", 2))))
    photos.index(served_root)
    photos.index(served_root.with_name("served-not"))
    photos.move_root("served-not", served_root / ".hidden")
    keys = ["served/.hidden/a/x.png", "served/../served-not/a/x.png"]
    uploads = [UploadedFile(key, generate_photo("street", 2), root="served") for key in keys]
    list(ingest_uploads(RequestContext(app, "test"), photos.name, "", 2, uploads))
    assert [download(key).status for key in (*keys, "served-not/a/x.png")] == [404] * 3


def test_a_file_that_has_changed_is_refused_until_it_is_indexed(download, photos, served_root):
    photos.index(served_root)
    (file := served_root / "a/x.png").write_bytes(edited := encode_image(render_scene("odd", 5)[0]))
    assert b"has changed" in download("served/a/x.png").data
    photos.index(served_root)
    assert download("served/a/x.png").data == edited
    file.unlink()
    os.mkfifo(file)
    assert download("served/a/x.png").status == 404


def test_symlink_swapped_in_after_check_is_not_followed(download, photos, served_root, monkeypatch):
    photos.index(served_root)
    resolve = os.path.realpath

    def resolve_and_swap(path, **options):
        resolved = resolve(path, **options)
        if str(path).endswith("a/x.png"):
            shutil.move(served_root / "a", served_root.with_name("outside"))
            (served_root / "a").symlink_to(served_root.with_name("outside"))
        return resolved

    monkeypatch.setattr(os.path, "realpath", resolve_and_swap)
    assert download("served/a/x.png").status == 404
