"""Parse the XMP that editors and photo managers write into files and sidecars."""

import re
from collections import defaultdict
from dataclasses import replace
from xml.etree import ElementTree

from regio_indexer.metadata.darktable import merge_user_tags
from regio_indexer.metadata.dates import parse_date
from regio_indexer.metadata.model import (
    PhotoMetadata,
    clean_keywords,
    clean_text,
    make_date_metadata,
    parse_rating,
)

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_FACE_NAME = "{http://www.metadataworkinggroup.com/schemas/regions/}Name"
_PREFIXES = {
    "http://purl.org/dc/elements/1.1/": "dc",
    "http://ns.adobe.com/xap/1.0/": "xmp",
    "http://ns.adobe.com/exif/1.0/": "exif",
    "http://ns.adobe.com/tiff/1.0/": "tiff",
    "http://ns.adobe.com/photoshop/1.0/": "photoshop",
    "http://ns.adobe.com/lightroom/1.0/": "lr",
    "http://www.digikam.org/ns/1.0/": "digiKam",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29/": "Iptc4xmpExt",
}
_HIERARCHY_SEPARATORS = {"lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}


def read_xmp(packet: bytes, source: str) -> tuple[PhotoMetadata, PhotoMetadata]:
    """Return the metadata in `packet`, and the file's creation date as a fallback for `taken`.

    Raises ValueError. Expat limits entity expansion, and ElementTree resolves no external entities.
    """
    root = _parse_xml(packet)
    properties = _collect_properties(root)

    def read_first_property(*names: str) -> str | None:
        return next(
            (clean_text([*properties[name], ""][0]) for name in names if name in properties), None
        )

    original_dates = (
        read_first_property(name) or ""
        for name in ("exif:DateTimeOriginal", "photoshop:DateCreated")
    )
    orientation = read_first_property("tiff:Orientation") or ""
    metadata = replace(
        make_date_metadata(next(filter(None, map(parse_date, original_dates)), None), source),
        orientation=int(orientation) if re.fullmatch("[1-8]", orientation) else 0,
        title=read_first_property("dc:title", "photoshop:Headline"),
        caption=read_first_property("dc:description", "tiff:ImageDescription"),
        keywords=_extract_keywords(root, properties),
        rating=parse_rating(read_first_property("xmp:Rating")),
    )
    return metadata, make_date_metadata(
        parse_date(read_first_property("exif:DateTimeDigitized", "xmp:CreateDate") or ""), source
    )


def read_sidecar_extension(packet: bytes) -> str:
    """Return the extension of the file that a sidecar describes, or "". Raises ValueError."""
    extensions = _collect_properties(_parse_xml(packet)).get("photoshop:SidecarForExtension")
    return extensions[0] if extensions else ""


def find_packet(data: bytes) -> bytes | None:
    """Scan `data` for an XMP packet, as the XMP specification allows for unknown file formats."""
    start, end_tag = data.find(b"<x:xmpmeta"), b"</x:xmpmeta>"
    end = data.find(end_tag, start) if start >= 0 else -1
    return data[start : end + len(end_tag)] if end >= 0 else None


def _parse_xml(packet: bytes) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(packet)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from error


def _collect_properties(root: ElementTree.Element) -> dict[str, list[str]]:
    """Return the top-level properties. Nested descriptions cover history and ingredients."""
    properties: dict[str, list[str]] = defaultdict(list)
    for rdf in root.iter(f"{_RDF}RDF"):
        for description in rdf:
            for tag, text in description.attrib.items():
                properties[_to_prefixed_name(tag)].append(text)
            for element in description:
                items = element.findall(f"*/{_RDF}li") if len(element) else [element]
                items.sort(key=lambda item: item.get(_LANGUAGE) != "x-default")
                properties[_to_prefixed_name(element.tag)] += [item.text or "" for item in items]
    return dict(properties)


def _to_prefixed_name(tag: str) -> str:
    namespace, _, name = tag.removeprefix("{").rpartition("}")
    return f"{_PREFIXES.get(namespace)}:{name}"


def _extract_keywords(
    root: ElementTree.Element, properties: dict[str, list[str]]
) -> tuple[str, ...] | None:
    """Return flat tags, every level of hierarchical tags, and the names of people."""
    flat_tags = [tag.strip() for tag in properties.get("dc:subject", ())]
    tag_paths = [
        path.strip().split(separator)
        for name, separator in _HIERARCHY_SEPARATORS.items()
        for path in properties.get(name, ())
    ]
    keywords = merge_user_tags(flat_tags, tag_paths) + properties.get(
        "Iptc4xmpExt:PersonInImage", []
    )
    for element in root.iter():
        keywords.append(
            element.text or "" if element.tag == _FACE_NAME else element.get(_FACE_NAME, "")
        )
    # An empty dc:subject overrides other sources. One that has only darktable's tags does not.
    is_cleared = "dc:subject" in properties and not any(flat_tags)
    return clean_keywords(keywords) or (() if is_cleared else None)
