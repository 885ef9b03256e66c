"""Page tokens. A token lists the ids already returned, so deeper recall repeats or skips none."""

import base64
import binascii
import zlib
from collections.abc import Iterable

import numpy as np

from regio_api.limits import MAX_HITS
from regio_server.errors import InvalidArgumentError


def encode_page_token(seen_ids: Iterable[int]) -> str:
    deltas = np.diff(np.array(sorted(seen_ids), "<i8"), prepend=0).astype("<i8")
    return base64.urlsafe_b64encode(zlib.compress(deltas.tobytes())).decode()


def decode_page_token(token: str) -> frozenset[int]:
    if not token:
        return frozenset()
    decompressor = zlib.decompressobj()
    try:
        delta_bytes = decompressor.decompress(base64.urlsafe_b64decode(token), 8 * MAX_HITS + 1)
        if decompressor.eof:
            return frozenset(np.frombuffer(delta_bytes, "<i8").cumsum().tolist())
    except (binascii.Error, zlib.error, ValueError):
        pass
    raise InvalidArgumentError("the page token is not one that a search returned")
