"""Read embedded EXIF, XMP, IPTC and PNG text metadata from a Pillow image."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from bs4 import UnicodeDammit
from PIL import Image, ImageFile, PngImagePlugin
from PIL.ExifTags import IFD, Base
from PIL.IptcImagePlugin import getiptcinfo

from regio_indexer.metadata.darktable import merge_user_tags
from regio_indexer.metadata.dates import parse_date
from regio_indexer.metadata.model import (
    PhotoMetadata,
    clean_keywords,
    clean_text,
    make_date_metadata,
    merge_metadata,
    parse_rating,
)
from regio_indexer.metadata.xmp import read_xmp

MAX_CAMERA_LENGTH = 100
_PHOTOSHOP_IPTC = 0x0404
# Default captions that cameras and programs write.
_PLACEHOLDER_CAPTION_PATTERN = re.compile(
    r".*DIGITAL CAMERA|SONY DSC|SAMSUNG( CSC| CAMERA PICTURES)?|DCIM[\\/].*|Exif_JPEG_\w+|default"
    r"|Created with GIMP|[a-z]{3}(_\w+)+|dav|mde|cof|sdr|oznor|edf|rhdr|ptr|mon"
)


def read_embedded_metadata(image: Image.Image) -> PhotoMetadata:
    """Merge all sources. Text prefers XMP, which editors keep current; the date prefers EXIF."""
    exif, exif_created = _read_ignoring_errors(_read_exif, image)
    xmp, xmp_created = _read_ignoring_errors(_read_embedded_xmp, image)
    iptc, iptc_created = _read_ignoring_errors(_read_iptc, image)
    png, png_created = _read_ignoring_errors(_read_png_text, image)
    sources = xmp, iptc, exif, png
    merged = merge_metadata(*sources)
    dated = merge_metadata(exif, xmp, iptc, exif_created, xmp_created, iptc_created, png_created)
    captions = (source.caption for source in sources if source.caption)
    return PhotoMetadata(
        exif.orientation or 1,
        dated.taken,
        dated.taken_source,
        exif.camera,
        next((source.title for source in sources if source.title), None),
        next((text for text in captions if not _PLACEHOLDER_CAPTION_PATTERN.fullmatch(text)), None),
        clean_keywords(keyword for source in sources for keyword in source.keywords or ()) or None,
        merged.rating,
        exif.subsecond,
    )


def _read_ignoring_errors(
    reader: Callable[[Image.Image], Iterator[PhotoMetadata]], image: Image.Image
) -> list[PhotoMetadata]:
    """Return the two values that `reader` yields: the metadata, then the file's creation date."""
    results = []
    with suppress(Exception):  # Pillow's parsers raise many exception types; keep partial results
        for metadata in reader(image):
            results.append(metadata)
    return [*results, PhotoMetadata(), PhotoMetadata()][:2]


def _read_exif(image: Image.Image) -> Iterator[PhotoMetadata]:
    exif = image.getexif()
    tags = {}
    for tag in list(exif):
        with suppress(Exception):
            tags[tag] = exif[tag]
    with suppress(Exception):
        tags.update(exif.get_ifd(IFD.Exif))

    def read_text_tag(tag: Base) -> str:
        return _decode_text(tags.get(tag))

    def read_utf16_tag(tag: Base) -> str:
        value = tags.get(tag)
        return clean_text(value.decode("utf-16-le", "replace")) if isinstance(value, bytes) else ""

    orientation = tags.get(Base.Orientation, 0)
    yield replace(
        make_date_metadata(parse_date(read_text_tag(Base.DateTimeOriginal)), "exif"),
        orientation=int(orientation) if orientation in range(1, 9) else 0,
        camera=_format_camera_name(read_text_tag(Base.Make), read_text_tag(Base.Model)),
        title=read_utf16_tag(Base.XPTitle),
        caption=read_utf16_tag(Base.XPComment)
        or read_text_tag(Base.ImageDescription)
        or read_utf16_tag(Base.XPSubject),
        keywords=tuple(merge_user_tags(read_utf16_tag(Base.XPKeywords).split(";"))),
        rating=parse_rating(tags.get(Base.Rating)),
        subsecond=_parse_subsecond(read_text_tag(Base.SubsecTimeOriginal)),
    )
    # Base.DateTime is not used, because it is the modification time.
    yield make_date_metadata(parse_date(read_text_tag(Base.DateTimeDigitized)), "exif")


def _parse_subsecond(digits: str) -> float | None:
    """The digits follow the decimal point, so "5" and "500" are equal."""
    return float(f"0.{digits}") if digits.isdecimal() else None


def _format_camera_name(make: str, model: str) -> str | None:
    """Join `make` and `model`, unless `model` repeats it: "NIKON CORPORATION", "NIKON D90"."""
    make, model = make[:MAX_CAMERA_LENGTH], model[:MAX_CAMERA_LENGTH]
    has_make = make.partition(" ")[0].lower() in model.lower().split()
    return (model if has_make else f"{make} {model}".strip()) or None


def _read_embedded_xmp(image: Image.Image) -> Iterator[PhotoMetadata]:
    packet = (
        image.info.get("xmp")
        or image.info.get("XML:com.adobe.xmp")
        or _read_raw_profile(image, "xmp")
    )
    if packet:
        packet = packet.encode() if isinstance(packet, str) else bytes(packet)
        yield from read_xmp(packet.strip(b"\0 \t\r\n"), "xmp")


def _read_iptc(image: Image.Image) -> Iterator[PhotoMetadata]:
    if block := image.info.get("iptc") or _read_raw_profile(image, "iptc"):
        # Pillow reads IPTC only from a JPEG or a TIFF, so attach the block to a dummy JPEG.
        Image.new("L", (1, 1)).save(file := io.BytesIO(), "JPEG")
        image = Image.open(file)
        image.info["photoshop"] = {_PHOTOSHOP_IPTC: block[block.index(b"\x1c") :]}
    if not (isinstance(image, ImageFile.ImageFile) and (datasets := getiptcinfo(image))):
        return

    def read_dataset(dataset: int) -> list[str]:
        value = datasets.get((2, dataset), b"")
        return [_decode_text(item) for item in (value if isinstance(value, list) else [value])]

    def read_date(date_dataset: int, time_dataset: int) -> PhotoMetadata:
        return make_date_metadata(
            parse_date(f"{read_dataset(date_dataset)[0]} {read_dataset(time_dataset)[0]}"), "iptc"
        )

    title = read_dataset(5)[0] or read_dataset(105)[0]
    keywords = tuple(merge_user_tags(read_dataset(25)))
    yield replace(read_date(55, 60), title=title, caption=read_dataset(120)[0], keywords=keywords)
    yield read_date(62, 63)


def _read_png_text(image: Image.Image) -> Iterator[PhotoMetadata]:
    def read_first_text(*keys: str) -> str:
        return next(filter(None, (_decode_text(image.info.get(key)) for key in keys)), "")

    yield PhotoMetadata(title=read_first_text("Title"), caption=read_first_text("Description"))
    yield make_date_metadata(
        parse_date(read_first_text("exif:DateTimeOriginal", "Creation Time", "create-date")), "png"
    )


def _read_raw_profile(image: Image.Image, profile_type: str) -> bytes:
    """Decode a PNG text chunk from ImageMagick or Exiv2: three header lines, then hex digits."""
    return bytes.fromhex(
        "".join(image.info.get(f"Raw profile type {profile_type}", "").split("\n")[3:])
    )


def _decode_text(value: object) -> str:
    """Decode a field with no declared encoding as UTF-8, or as Windows-1252 for older writers."""
    if isinstance(value, PngImagePlugin.iTXt):
        return clean_text(value)
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")  # reverses Pillow's decoding
    if not (isinstance(value, bytes) and (value := value.partition(b"\0")[0])):
        return ""
    decoded = UnicodeDammit(value, user_encodings=["utf-8", "windows-1252"])
    return clean_text(decoded.unicode_markup or "")
