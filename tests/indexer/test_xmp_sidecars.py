"""Which file an XMP sidecar applies to, and which of its tags are keywords."""

import pytest

from regio_indexer.decode import decode_photo
from regio_indexer.metadata.model import PhotoMetadata
from regio_indexer.metadata.sidecars import SidecarContents, read_external_metadata
from tests.indexer.test_metadata import PIXELS, build_jpeg_with_iptc
from tests.synthetic_photos import build_xmp, build_xmp_bag, encode_image


@pytest.mark.parametrize(
    ("name", "declared_extension", "stem_extensions", "expected"),
    [
        ("a.jpg", "HEIC", ["heic", "jpg"], (0, 5, None)),
        ("a.jpg", " .cr2 ", ["cr2", "jpg"], (0, 5, None)),
        ("a.cr2", "JPG", ["cr2", "jpg"], (0, 5, None)),
        ("a.HEIC", "heif", ["heic", "jpg"], (6, 1, "Sidecar")),
        ("a.jpeg", "JPG", ["cr2", "jpeg"], (6, 1, "Sidecar")),
        ("a.jpg", "", ["cr2", "jpg"], (0, 1, "Sidecar")),
        ("a.jpg", "HEIC", ["jpg"], (0, 5, "Sidecar")),  # The HEIC file is absent.
        ("a.jpg", "HEIC", [], (6, 1, "Sidecar")),  # The sidecar is named a.jpg.xmp.
    ],
)
def test_a_sidecar_overrides_only_its_declared_file(
    name, declared_extension, stem_extensions, expected
):
    packet = build_xmp(
        f"<photoshop:SidecarForExtension>{declared_extension}</photoshop:SidecarForExtension>"
        + build_xmp_bag("dc:title", "Sidecar"),
        'tiff:Orientation="6" xmp:Rating="1"',
    )
    is_shared = name.startswith("a.jp") and len(stem_extensions) > 1
    sidecars = SidecarContents(packet, is_shared, xmp_stem_extensions=stem_extensions)
    external = read_external_metadata(name, sidecars, 10_000)
    merged = external.merge_embedded(PhotoMetadata(rating=5))
    assert (external.overrides.orientation, merged.rating, merged.title) == expected


@pytest.mark.parametrize(
    ("flat_tags", "tag_paths", "expected"),
    [
        (
            ["changed", "darktable", "format", "jpg", "Lyon", "sepia", "style"],
            ["darktable|changed", "darktable|format|jpg", "darktable|style|sepia", "France|Lyon"],
            ("Lyon", "France"),
        ),
        (["darktable", "changed"], ["darktable|changed", "status|changed"], ("status", "changed")),
        (["darktable|format|nef", "Lyon"], [], ("Lyon",)),
        (["darktable", "format", "nef", "Lyon"], [], ("Lyon",)),
        (["darktable", "jpg"], [], ("darktable", "jpg")),
        (["format", "changed"], [], ("format", "changed")),
        (["darktable", "format", "jpg"], ["darktable|format|jpg"], None),
    ],
)
def test_darktable_internal_tags_are_not_keywords(flat_tags, tag_paths, expected):
    packet = build_xmp(
        build_xmp_bag("dc:subject", *flat_tags)
        + build_xmp_bag("lr:hierarchicalSubject", *tag_paths)
    )
    assert (
        read_external_metadata("a.jpg", SidecarContents(packet), 10_000).overrides.keywords
        == expected
    )
    assert decode_photo(encode_image(PIXELS, "JPEG", xmp=packet)).metadata.keywords == expected


def test_darktable_internal_tags_in_iptc_are_not_keywords():
    tags = b"darktable", b"format", b"jpg", b"Lyon"
    block = b"".join(b"\x1c\x02\x19\x00%c%s" % (len(tag), tag) for tag in tags)
    assert decode_photo(build_jpeg_with_iptc(block + bytes(len(block) % 2))).metadata.keywords == (
        "Lyon",
    )
