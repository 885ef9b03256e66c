"""Search collapses duplicate files into one hit."""

import numpy as np
import pytest
from PIL import PngImagePlugin

from regio.results import unfolded
from tests.indexer.test_decode import dng, exif_of
from tests.synthetic_photos import build_xmp, encode_image, generate_photo, render_scene

ALBUM_COUNT, IMAGE_COUNT = 7, 5


def write_files(directory, files):
    for name, data in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)
    return directory


def list_relative_keys(hit):
    return sorted(image.key.partition("/")[2] for image in (hit, *hit.copies))


@pytest.fixture
def albums(photos, tmp_path):
    files = {}
    for album in range(ALBUM_COUNT):
        (text := PngImagePlugin.PngInfo()).add_text("Album", str(album))
        for seed in range(IMAGE_COUNT):
            files[f"{album}/{seed}.png"] = encode_image(
                render_scene("street", seed)[0], pnginfo=text
            )
    photos.index(write_files(tmp_path / "albums", files))
    return photos


def test_identical_images_collapse_across_pages(albums):
    query, hits, page = generate_photo("street", 99), [], None
    while not hits or page:
        page_hits = albums.search(image=query, limit=2, page=page)
        hits, page = hits + page_hits, page_hits.next_page
    expected = [
        [f"{album}/{seed}.png" for album in range(ALBUM_COUNT)] for seed in range(IMAGE_COUNT)
    ]
    assert sorted(map(list_relative_keys, hits)) == expected
    assert [hit.id for hit in hits] == [hit.id for hit in albums.search(image=query)]
    assert len(list(albums.images())) == ALBUM_COUNT * IMAGE_COUNT


def test_name_matches_are_collapsed_but_listings_are_not(photos, tmp_path):
    files = {
        f"{album}/rocket {seed}.png": generate_photo("odd", seed)
        for album in range(ALBUM_COUNT)
        for seed in range(3)
    }
    photos.index(write_files(tmp_path / "albums", files))
    first = photos.search("rocket", limit=2)
    last = photos.search("rocket", limit=2, page=first.next_page)
    expected = [[f"{album}/rocket {seed}.png" for album in range(ALBUM_COUNT)] for seed in range(3)]
    assert sorted(map(list_relative_keys, first + last)) == expected
    assert [hit.copies for hit in photos.search(folder="albums", limit=50)] == [[]] * len(files)


def test_filter_precedes_collapsing_and_uploads_are_not_collapsed(albums):
    hits = albums.search(image=generate_photo("street", 0), folder="albums/3")
    assert sorted(map(list_relative_keys, hits)) == [
        [f"3/{seed}.png"] for seed in range(IMAGE_COUNT)
    ]
    albums.upload({"sku/1": generate_photo("street", 0), "sku/2": generate_photo("street", 0)})
    best = albums.search(image=generate_photo("street", 0), limit=3)
    assert sorted(len(hit.copies) for hit in best) == [0, 0, ALBUM_COUNT - 1]


def test_raw_jpeg_pair_is_collapsed(photos, tmp_path):
    def encode_jpeg(seed, **options):
        return encode_image(render_scene("street", seed)[0], "JPEG", **options)

    def encode_raw(seed):
        return dng(np.array(render_scene("street", seed)[0]), 1)

    files = {"a/1.DNG": encode_raw(1), "a/1.jpg": encode_jpeg(1), "best/one.jpg": encode_jpeg(1)}
    files |= {
        "a/2.jpg": encode_jpeg(2),
        "a/2.png": generate_photo("odd", 2),
        "a/2.old.dng": encode_raw(2),
        "b/2.dng": encode_raw(3),
    }
    files |= {
        "a/3.dng": encode_raw(4),
        "a/3.jpg": encode_jpeg(5, exif=exif_of(taken="2010:12:12 12:41:35")),
    }
    files["a/3.dng.xmp"] = build_xmp(attributes='exif:DateTimeOriginal="2019-07-14T12:00:00"')
    photos.index(write_files(tmp_path / "shoot", files))
    groups = sorted(map(list_relative_keys, photos.search(image=encode_jpeg(1))))
    assert groups[0] == ["a/1.DNG", "a/1.jpg", "best/one.jpg"]
    assert [len(group) for group in groups[1:]] == [1] * 6


def test_many_copies_do_not_displace_other_hits(photos, tmp_path):
    files = {f"{seed}.png": generate_photo("street", 0) for seed in range(400)}
    photos.index(write_files(tmp_path / "flood", files | {"other.png": generate_photo("odd", 1)}))
    hits = photos.search(image=generate_photo("street", 0), limit=2)
    assert [len(hit.copies) for hit in hits] == [399, 0]
    assert len({hit.id for hit in unfolded(hits)}) == 401
    (remaining,) = photos.search(
        image=generate_photo("street", 0), irrelevant=[hits[0].copies[7].id]
    )
    assert remaining.key == "flood/other.png"
