"""Reading dates, keywords, captions and ratings from embedded metadata, sidecars and names."""

import io
import json
import struct
from datetime import datetime

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from regio_indexer.decode import decode_photo
from regio_indexer.metadata.dates import parse_date, parse_filename_date
from regio_indexer.metadata.model import PhotoMetadata
from regio_indexer.metadata.normalisation import normalise_text
from regio_indexer.metadata.sidecars import SidecarContents, read_external_metadata
from tests.synthetic_photos import build_xmp, build_xmp_bag, encode_image, render_scene

PIXELS = render_scene("odd", 0)[0]
NOON, DAY = datetime(2019, 7, 14, 12, 30, 5), datetime(2019, 7, 14)
XMP_PACKET = build_xmp(
    build_xmp_bag("dc:subject", "Zanzibar", "Škoda")
    + '<dc:title><rdf:Alt><rdf:li xml:lang="de">Hafen</rdf:li>'
    '<rdf:li xml:lang="x-default">Harbour</rdf:li></rdf:Alt></dc:title>'
    + build_xmp_bag("dc:description", "Boats &amp;\n nets"),
    'xmp:Rating="4" photoshop:DateCreated="2019-07-14T12:30:05+03:00"',
)


def get_descriptive_fields(metadata):
    return metadata.keywords, metadata.title, metadata.caption, metadata.taken


EXPECTED = ("Zanzibar", "Škoda"), "Harbour", "Boats & nets", NOON


def build_iptc(encoding="utf-8"):
    fields = [(25, "Zanzibar"), (25, "Škoda"), (5, "Harbour"), (120, "Boats & nets")]
    fields += [(55, "20190714"), (60, "123005+0300")]
    values = [(number, text.encode(encoding)) for number, text in fields]
    block = b"".join(struct.pack(">BBBH", 0x1C, 2, n, len(v)) + v for n, v in values)
    return block + bytes(-len(block) % 4)


def build_jpeg_with_iptc(block, **options):
    body = b"Photoshop 3.0\x008BIM\4\4\0\0" + struct.pack(">I", len(block)) + block
    return encode_image(
        PIXELS, "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(body) + 2) + body, **options
    )


def build_png(**texts):
    info = PngInfo()
    for name, text in texts.items():
        info.add_text(name, text)
    return encode_image(PIXELS, pnginfo=info)


def build_tiff(pixels, tag, tag_type, value, **options):
    count = len(value) // (4 if tag_type == 4 else 1)
    tifffile.imwrite(
        file := io.BytesIO(), pixels, extratags=[(tag, tag_type, count, value)], **options
    )
    return file.getvalue()


def build_exif(tags, original=None):
    exif = Image.Exif()
    exif.update(tags)
    if original:
        exif[IFD.Exif] = {Base.DateTimeOriginal: original}
    return exif.tobytes()


def build_raw_profile_png(kind, data):
    return build_png(**{f"Raw profile type {kind}": f"\n{kind}\n{len(data)}\n{data.hex()}\n"})


FILES = {
    **{
        f"XMP in {format}": lambda format=format: encode_image(PIXELS, format, xmp=XMP_PACKET)
        for format in ("JPEG", "WEBP", "AVIF", "HEIF")
    },
    "XMP in PNG": lambda: build_png(
        **{"XML:com.adobe.xmp": XMP_PACKET.decode().replace("Š", "&#352;")}
    ),
    "XMP in PNG, as hex": lambda: build_raw_profile_png("xmp", XMP_PACKET),
    "XMP in TIFF": lambda: build_tiff(PIXELS, 700, 1, XMP_PACKET),
    "XMP in float TIFF": lambda: build_tiff(
        np.float32(PIXELS / 255), 700, 1, XMP_PACKET, photometric="rgb"
    ),
    "IPTC in JPEG": lambda: build_jpeg_with_iptc(build_iptc()),
    "IPTC from old Windows": lambda: build_jpeg_with_iptc(build_iptc("cp1252")),
    "IPTC in PNG, as hex": lambda: build_raw_profile_png("iptc", build_iptc()),
    "IPTC in TIFF": lambda: build_tiff(PIXELS, 33723, 4, build_iptc()),
    "IPTC in float TIFF": lambda: build_tiff(
        np.float32(PIXELS / 255), 33723, 4, build_iptc(), photometric="rgb"
    ),
    "EXIF from Windows": lambda: encode_image(
        PIXELS,
        "JPEG",
        exif=build_exif(
            {
                Base.XPKeywords: "Zanzibar; Škoda\0".encode("utf-16-le"),
                Base.XPTitle: "Harbour\0".encode("utf-16-le"),
                Base.ImageDescription: "Boats & nets",
            },
            "2019:07:14 12:30:05",
        ),
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_embedded_metadata_is_read(kind):
    metadata = decode_photo(FILES[kind]()).metadata
    assert get_descriptive_fields(metadata) == EXPECTED
    assert metadata.taken_source == kind.split()[0].lower()
    assert PhotoMetadata.from_json(metadata.to_json()) == metadata


def test_embedded_sources_are_merged():
    exif = build_exif(
        {Base.ImageDescription: "OLYMPUS DIGITAL CAMERA  ", Base.Rating: 2}, "2019:07:14"
    )
    nested = build_xmp(
        build_xmp_bag("lr:hierarchicalSubject", "Africa|zanzibar", "darktable|exported")
    )
    metadata = decode_photo(encode_image(PIXELS, "JPEG", exif=exif)).metadata
    assert (metadata.caption, metadata.rating, metadata.taken) == (None, 2, DAY)
    metadata = decode_photo(build_jpeg_with_iptc(build_iptc(), exif=exif, xmp=nested)).metadata
    assert metadata.keywords == ("Africa", "zanzibar", "Škoda")
    assert (metadata.taken, metadata.taken_source) == (NOON, "iptc")


def test_png_text_gives_a_date():
    metadata = decode_photo(
        build_png(**{"Creation Time": "Sun, 14 Jul 2019 12:30:05 +0200"})
    ).metadata
    assert (metadata.taken, metadata.taken_source) == (NOON, "png")


def test_date_is_read_from_raw_header():
    """An RW2 is a TIFF under another magic number, with Panasonic's tags."""
    text, start = b"2019:07:14 12:30:05\0Panasonic\0DMC-LX3\0", 8 + 2 + 12 * 7 + 4
    tags = [(1, 7, 4, int.from_bytes(b"0310", "little")), (2, 3, 1, 140), (3, 3, 1, 100)]
    tags += [(271, 2, 10, start + 20), (272, 2, 8, start + 30), (280, 4, 1, start + len(text))]
    directory = b"".join(struct.pack("<HHII", *tag) for tag in [*tags, (306, 2, 20, start)])
    data = b"IIU\0" + struct.pack("<IH", 8, 7) + directory + bytes(4) + text + bytes(2**16)
    metadata = decode_photo(data).metadata
    assert (metadata.taken, metadata.taken_source) == (NOON, "raw")


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2019:07:14 12:30:05", NOON),
        ("2019-07-14T12:30:05.25Z", NOON),
        ("2019/07/14 12:30:05", NOON),
        ("20190714 123005+0100", NOON),
        ("Sun 14 Jul 2019 12:30:05 PM CEST", NOON),
        ("2019-07-14T12:30+02:00", NOON.replace(second=0)),
        ("2019:07:14   :  :  ", DAY),
        ("2019:07:14 24:61:00", DAY),
        ("2019-07-14+02:00", DAY),
        ("2019-07", datetime(2019, 7, 1)),
        ("1970", datetime(1970, 1, 1)),
        ("0000:00:00 00:00:00", None),
        ("1970:01:01 01:00:00", None),
        ("07/08/2019", None),
        ("14 July", None),
        ("", None),
    ],
)
def test_parse_date(text, moment):
    assert parse_date(text) == moment


@pytest.mark.parametrize(
    ("name", "moment"),
    [
        ("IMG-20190714-WA0004.jpg", DAY),
        ("2019_07_14 (3).jpg", DAY),
        ("PXL_20190714_123005123.MP.jpg", NOON),
        ("IMG20190714123005.jpg", NOON),
        ("Screenshot_2019-07-14-12-30-05-123_com.app.png", NOON),
        ("Screen Shot 2019-07-14 at 12.30.05\u202fPM.png", NOON),
        ("Screenshot 2019-07-14 at 1.30.05 PM.png", NOON.replace(hour=13)),
        ("FB_IMG_1563107405000.jpg", NOON),
        ("DSC_4103.jpg", None),
        ("000020190714.jpg", None),
        ("20191345.jpg", None),
        ("20990101.jpg", None),
        ("a20190714f3.jpg", None),
    ],
)
def test_parse_filename_date(name, moment):
    assert parse_filename_date(name) == moment


def test_precedence_is_xmp_sidecar_then_embedded_then_takeout_then_name():
    embedded = decode_photo(encode_image(PIXELS, "JPEG", xmp=XMP_PACKET)).metadata
    takeout_json = json.dumps(
        {"photoTakenTime": {"timestamp": "1000000000"}, "description": "Mine"}
    )
    edited = build_xmp(build_xmp_bag("dc:subject"), 'xmp:Rating="0" exif:DateTimeOriginal="1975"')

    def merge_sidecars(embedded, **sidecars):
        return read_external_metadata(
            "20050101.jpg", SidecarContents(**sidecars), 10_000
        ).merge_embedded(embedded)

    overridden = merge_sidecars(embedded, xmp=edited.decode().encode("utf-16"))
    assert (overridden.keywords, overridden.rating, overridden.title, overridden.taken.year) == (
        (),
        0,
        "Harbour",
        1975,
    )
    assert (
        get_descriptive_fields(merge_sidecars(embedded, takeout=takeout_json.encode())) == EXPECTED
    )
    takeout_only = merge_sidecars(PhotoMetadata(), takeout=takeout_json.encode())
    assert (takeout_only.taken.year, takeout_only.taken_source, takeout_only.caption) == (
        2001,
        "takeout",
        "Mine",
    )
    assert merge_sidecars(PhotoMetadata(), takeout=b'{"shapes": []}').taken_source == "name"


@given(st.integers(0, len(XMP_PACKET)), st.binary(max_size=6))
def test_corrupt_metadata_does_not_fail_decoding(offset, junk):
    packet, block = (
        valid[:offset] + junk + valid[offset + 3 :] for valid in (XMP_PACKET, build_iptc())
    )
    embedded = decode_photo(build_jpeg_with_iptc(block, xmp=packet)).metadata
    metadata = read_external_metadata(
        "a.jpg", SidecarContents(packet, takeout=packet), 10_000
    ).merge_embedded(embedded)
    assert "\\u0000" not in metadata.to_json()


def test_normalise_text():
    assert (
        normalise_text("Été_2019 STRASSE/Straße IMG4103 東京")
        == "ete 2019 strasse strasse img 4103 東 京"
    )
