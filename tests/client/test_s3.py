"""Object stores, against moto's S3 on loopback."""

import json
import os
import secrets
import sys

import boto3
import pytest
from moto.server import ThreadedMotoServer

import regio
from regio.ingest import Report
from tests.synthetic_photos import build_xmp, generate_photo


@pytest.fixture(scope="module")
def s3():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in settings.items():
            patch.setenv(name, value)
        yield boto3.resource("s3")
    server.stop()


@pytest.fixture
def bucket(s3):
    bucket = s3.create_bucket(Bucket=f"test-{secrets.token_hex(4)}")
    photo_keys = ["trip/a.png", "trip/day/é [1]*.PNG", "trip/bare"]
    for seed, key in enumerate([*photo_keys, "trip/@eaDir/a.png", "trip/._a.png", "trip2/b.png"]):
        bucket.put_object(Key=key, Body=generate_photo("street", seed))
    bucket.put_object(Key="trip/day/")
    bucket.put_object(Key="trip/notes.txt", Body=b"not a photo")
    return bucket


def test_a_prefix_is_indexed_updated_and_pruned(photos, bucket):
    url = f"s3://{bucket.name}/trip"
    assert photos.index(f"{url}/") == Report(added=3)
    assert photos.image("trip/day/é [1]*.PNG").path == f"{url}/day/é [1]*.PNG"
    assert photos.index(url) == Report(unchanged=3)
    bucket.put_object(Key="trip/a.png", Body=generate_photo("odd", 0))
    bucket.copy({"Bucket": bucket.name, "Key": "trip/bare"}, "trip/moved.png")
    bucket.Object("trip/bare").delete()
    assert photos.index(url) == Report(replaced=1, moved=1, unchanged=1)
    bucket.Object("trip/a.png").delete()
    assert photos.prune(url, force=True) == [f"{url}/a.png"]


def test_sidecars_and_exclusions_work_in_a_bucket(photos, bucket):
    url = f"s3://{bucket.name}/trip"
    bucket.put_object(Key="trip/day/.nomedia")
    for rating, source in (3, f"{url}/a.png"), (4, url):
        bucket.put_object(Key="trip/a.xmp", Body=build_xmp(attributes=f'xmp:Rating="{rating}"'))
        photos.index(source, exclude="bare")
        assert [(image.key, image.rating) for image in photos.images()] == [("trip/a.png", rating)]


def test_an_empty_sidecar_is_ignored(photos, bucket):
    for name in "a.xmp", "a.png.json":
        bucket.put_object(Key=f"trip/{name}")
    assert photos.index(f"s3://{bucket.name}/trip") == Report(added=3)


def test_a_takeout_sidecar_is_found_in_another_part(photos, bucket):
    content = json.dumps({"photoTakenTime": {"timestamp": "1400000000"}})
    bucket.put_object(Key="part 1/Takeout/2014/a-edited.png", Body=generate_photo("odd", 0))
    bucket.put_object(Key="part 2/Takeout/2014/a.png.json", Body=content)
    assert photos.index(f"s3://{bucket.name}/part 1") == Report(added=1)
    assert [image.taken.year for image in photos.images()] == [2014]


def test_one_object_or_a_whole_bucket_is_indexed(photos, bucket):
    assert photos.index(f"s3://{bucket.name}/trip/a.png") == Report(added=1)
    assert photos.index(f"s3://{bucket.name}") == Report(added=3, unchanged=1)


def test_missing_bucket_and_missing_extra_raise_errors(photos, s3, monkeypatch):
    with pytest.raises(regio.InvalidError, match="s3://nowhere/trip: No such bucket"):
        photos.index("s3://nowhere/trip")
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(regio.StateError, match=r"regio\[s3\]"):
        photos.index("s3://nowhere/trip")
