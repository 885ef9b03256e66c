"""Ingestion of photos from memory, directories and S3 buckets, once or continuously."""

from regio.ingest.indexing import index_paths
from regio.ingest.prune import prune_images
from regio.ingest.roots import CollectionRoots
from regio.ingest.upload_stream import (
    Failure,
    FileUpload,
    ProgressCallback,
    RemoteCollection,
    Report,
    upload_files,
)
from regio.ingest.watch import watch_paths

__all__ = [
    "CollectionRoots",
    "Failure",
    "FileUpload",
    "ProgressCallback",
    "RemoteCollection",
    "Report",
    "index_paths",
    "prune_images",
    "upload_files",
    "watch_paths",
]
