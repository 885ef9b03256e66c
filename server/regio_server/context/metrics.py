"""The server's Prometheus metrics."""

from prometheus_client import Counter, Histogram

CALL_COUNTER = Counter("regio_calls", "Calls, by how they ended", ["method", "code"])
CALL_DURATION_HISTOGRAM = Histogram("regio_call_seconds", "How long calls took", ["method"])
INGESTED_FILE_COUNTER = Counter("regio_ingested_files", "Files received, by outcome", ["outcome"])
RELABELLED_PHOTO_COUNTER = Counter("regio_relabelled_photos", "Photos labelled again after an edit")
