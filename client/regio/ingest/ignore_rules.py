"""Paths that every scan ignores: system files and other programs' derived images."""

import re

from regio.ingest import file_types

IGNORE_MARKER_NAME = ".nomedia"  # a directory that contains this file is skipped

# In a photo manager's library, only the directory of originals is scanned.
_DERIVATIVE_DIRECTORY_PATTERN = re.compile(
    r"(\.(photoslibrary|(migrated)?(photo|ap)library|cocatalog)|\.lrlibrary/[^/]+)"
    r"/(?!originals$|masters$)[^/]+$"
    r"|\.lrcat-data$|/(CaptureOne|iPod Photo Cache|@?__thumb|Luminar.*Catalog/PreviewCache)$",
    re.IGNORECASE,
)


def is_ignored(path: str, is_directory: bool) -> bool:
    """Test one entry of a directory that is being walked. Its parents are not tested."""
    is_derived = is_directory and _DERIVATIVE_DIRECTORY_PATTERN.search(path) is not None
    return is_derived or file_types.is_system_file(path.rpartition("/")[2])
