"""Read metadata from sidecars and filenames, and merge it with embedded metadata."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from regio_indexer.metadata.dates import from_timestamp, parse_filename_date
from regio_indexer.metadata.model import (
    PhotoMetadata,
    clean_keywords,
    clean_text,
    make_date_metadata,
    merge_metadata,
)
from regio_indexer.metadata.xmp import read_sidecar_extension, read_xmp

_EXTENSION_ALIASES = {"jpeg": "jpg", "jpe": "jpg", "tiff": "tif", "heif": "heic", "hif": "heic"}


@dataclass(frozen=True)
class SidecarContents:
    """Mirrors the protobuf message IngestRequest.Sidecars."""

    xmp: bytes = b""
    xmp_is_shared: bool = False
    takeout: bytes = b""
    unreadable: str = ""
    xmp_stem_extensions: Sequence[str] = ()


@dataclass(frozen=True)
class ExternalMetadata:
    """Metadata from outside the photo's file."""

    # Takes precedence over embedded metadata, because editors update the sidecar and not the file.
    overrides: PhotoMetadata = field(default_factory=PhotoMetadata)
    fallback: PhotoMetadata = field(default_factory=PhotoMetadata)
    warning: str = ""

    def merge_embedded(self, embedded: PhotoMetadata) -> PhotoMetadata:
        return merge_metadata(self.overrides, embedded, self.fallback)


def read_external_metadata(
    filename: str, sidecars: SidecarContents, max_bytes: int
) -> ExternalMetadata:
    """Parse `sidecars` and the photo's `filename`.

    A sidecar that is invalid or larger than `max_bytes` is skipped, and reported in `warning`.
    """

    def check_size(data: bytes) -> bytes:
        if len(data) > max_bytes:
            raise ValueError(f"it is past the limit of {max_bytes // 2**20} MiB")
        return data.lstrip()

    overrides = xmp_fallback = takeout = PhotoMetadata()
    warnings = (
        [f"cannot read its sidecar {sidecars.unreadable[:1000]}"] if sidecars.unreadable else []
    )
    try:
        if sidecars.xmp:
            overrides, xmp_fallback = _read_xmp_sidecar(
                filename, check_size(sidecars.xmp), sidecars
            )
    except ValueError as error:
        warnings.append(f"its XMP sidecar was skipped: {error}")
    try:
        if sidecars.takeout:
            takeout = _read_takeout(check_size(sidecars.takeout))
    except (ValueError, RecursionError) as error:
        warnings.append(f"its JSON sidecar was skipped: {error}")
    return ExternalMetadata(
        overrides,
        merge_metadata(
            takeout, xmp_fallback, make_date_metadata(parse_filename_date(filename), "name")
        ),
        "; ".join(warnings),
    )


def _read_xmp_sidecar(
    filename: str, packet: bytes, sidecars: SidecarContents
) -> tuple[PhotoMetadata, PhotoMetadata]:
    """Return the overriding metadata and the fallback metadata for `filename`."""
    metadata, creation_date = read_xmp(packet, "sidecar")
    extensions = set(map(_normalize_extension, sidecars.xmp_stem_extensions))
    declared_extension = _normalize_extension(read_sidecar_extension(packet)) if extensions else ""
    if not declared_extension:
        # A JPEG that was converted from a RAW or HEIF sibling is upright already.
        orientation = 0 if sidecars.xmp_is_shared else metadata.orientation
        return replace(metadata, orientation=orientation), creation_date
    if declared_extension == _normalize_extension(filename):
        return metadata, creation_date
    if declared_extension in extensions:
        return PhotoMetadata(), PhotoMetadata()
    # The declared file is absent, so `filename` was probably converted from it.
    return PhotoMetadata(), merge_metadata(metadata, creation_date)


def _normalize_extension(name_or_extension: str) -> str:
    extension = name_or_extension.rpartition(".")[2].strip().lower()
    return _EXTENSION_ALIASES.get(extension, extension)


def _read_takeout(data: bytes) -> PhotoMetadata:
    """Parse a Google Takeout sidecar. Return empty metadata for any other JSON document."""
    match json.loads(data):
        case {"photoTakenTime": {"timestamp": str(seconds) | int(seconds)}} as document:
            metadata = make_date_metadata(from_timestamp(int(seconds)), "takeout")
        case _:
            return PhotoMetadata()
    caption, people = document.get("description"), document.get("people")
    names = (
        [str(person.get("name", "")) for person in people if isinstance(person, dict)]
        if isinstance(people, list)
        else []
    )
    return replace(
        metadata,
        caption=clean_text(caption) if isinstance(caption, str) else None,
        keywords=clean_keywords(names) or None,
    )
