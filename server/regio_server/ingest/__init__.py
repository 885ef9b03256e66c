"""Ingestion: receive files, analyse them with bounded prefetch, and commit them in batches."""

from regio_server.ingest.job import IngestResult, ingest_uploads
from regio_server.ingest.upload import UploadedFile

__all__ = ["IngestResult", "UploadedFile", "ingest_uploads"]
