"""Load the files of stored photos for an export: upright, unmodified and without metadata."""

import hashlib
from pathlib import Path

from regio.errors import InvalidError
from regio.files import read_file
from regio.requests import to_image_ref
from regio.results import Image
from regio.transport.connection import Connection
from regio_api.limits import MAX_MESSAGE_BYTES
from regio_api.v1.images_pb2 import SanitizeImageRequest


def load_sanitized_original(
    connection: Connection, collection_name: str, image: Image
) -> bytes | None:
    """Return None unless the file at `image.path` is readable here and is the indexed one."""
    try:
        if not (image.path and Path(image.path).is_file()):
            return None
        data = read_file(image.path)
    except (OSError, InvalidError):
        return None
    # Verify before sending: the path comes from the server, and may name any local file.
    if hashlib.sha256(data).hexdigest() != image.sha256:
        return None
    request = SanitizeImageRequest(
        collection=collection_name, image=to_image_ref(image.id), data=data
    )
    if request.ByteSize() > MAX_MESSAGE_BYTES:
        return None
    return connection.call_unary(connection.images.SanitizeImage, request).data
