"""Recall candidate pairs by global descriptor, and verify them in the worker pool."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from regio_indexer.arrays import Records
from regio_indexer.duplicates.keypoints import KEYPOINT_DTYPE, check_alignments, detect_keypoints
from regio_indexer.duplicates.verification import DuplicateCandidate, compare_pair
from regio_server.context.request_context import RequestContext
from regio_server.duplicates.capture_times import are_different_times
from regio_server.duplicates.grouping import PairResults

NEIGHBOUR_COUNT = 24  # aligning 24 pairs costs about half of one photo's keypoint detection

Result = TypeVar("Result")


@dataclass(frozen=True)
class ComparedImage:
    id: int
    pixel_hash: bytes
    camera: str | None
    taken: datetime | None


class KeypointComparer:
    """One pass over a collection. Keypoints are detected once per pixel hash and cached on disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._file_ranges: dict[bytes, tuple[int, int]] = {}  # offset and length, by pixel hash

    def close(self) -> None:
        self._file.close()

    def compare_with_neighbours(
        self,
        context: RequestContext,
        collection_name: str,
        image_ids: Sequence[int],
        known_results: PairResults,
    ) -> PairResults:
        """Compare `image_ids` with their nearest neighbours, skipping pairs in `known_results`."""
        nearest = _recall_neighbours(context, collection_name, image_ids)
        self._spool_keypoints(
            context,
            collection_name,
            {*nearest, *(other for neighbours in nearest.values() for other in neighbours)},
        )
        tasks = [
            (self._read_keypoints(image), [self._read_keypoints(other) for other in neighbours])
            for image, neighbours in nearest.items()
        ]
        aligned = zip(
            nearest.items(), _map_in_workers(context, check_alignments, tasks), strict=True
        )
        pairs = {
            hashes: (a, b)
            for (image, neighbours), is_aligned in aligned
            for other in compress(neighbours, is_aligned)
            for a, b in [sorted([image, other], key=lambda image: image.pixel_hash)]
            if (hashes := (a.pixel_hash, b.pixel_hash)) not in known_results
        }
        involved = {image for pair in pairs.values() for image in pair}
        candidates = {
            image: DuplicateCandidate(preview, self._read_keypoints(image))
            for image, preview in _read_previews(context, collection_name, involved).items()
        }
        comparisons = {
            hashes: (candidates[a], candidates[b])
            for hashes, (a, b) in pairs.items()
            if a in candidates and b in candidates
        }
        results = zip(
            comparisons, _map_in_workers(context, compare_pair, comparisons.values()), strict=True
        )
        return {hashes: result for hashes, result in results if result}

    def _spool_keypoints(
        self, context: RequestContext, collection_name: str, images: Iterable[ComparedImage]
    ) -> None:
        new_images = {
            image.pixel_hash: image for image in images if image.pixel_hash not in self._file_ranges
        }
        previews = _read_previews(context, collection_name, new_images.values())
        keypoint_sets = _map_in_workers(
            context, detect_keypoints, [(preview,) for preview in previews.values()]
        )
        for image, keypoints in zip(previews, keypoint_sets, strict=True):
            offset = self._file.seek(0, 2)
            self._file_ranges[image.pixel_hash] = offset, self._file.write(keypoints.tobytes())

    def _read_keypoints(self, image: ComparedImage) -> Records:
        # An image that was just deleted has no keypoints.
        offset, length = self._file_ranges.get(image.pixel_hash, (0, 0))
        self._file.seek(offset)
        return np.frombuffer(self._file.read(length), KEYPOINT_DTYPE)


def _recall_neighbours(
    context: RequestContext, collection_name: str, image_ids: Sequence[int]
) -> dict[ComparedImage, list[ComparedImage]]:
    with context.open_read_transaction(collection_name) as (session, _):
        pairs = session.fetch_rows(
            "select_duplicate_candidates", ids=image_ids, count=NEIGHBOUR_COUNT
        )
        involved = list({image_id for pair in pairs for image_id in pair})
        images = {
            image.id: image
            for image in session.fetch_objects(
                ComparedImage, "select_compared_images", ids=involved
            )
        }
    nearest: dict[ComparedImage, dict[bytes, ComparedImage]] = {}
    for image, other in ((images[a], images[b]) for a, b in pairs):
        if not (image.camera and other.camera and are_different_times(image.taken, other.taken)):
            nearest.setdefault(image, {})[other.pixel_hash] = other
    return {image: list(neighbours.values()) for image, neighbours in nearest.items()}


def _read_previews(
    context: RequestContext, collection_name: str, images: Iterable[ComparedImage]
) -> dict[ComparedImage, bytes]:
    by_id = {image.id: image for image in images}
    with context.open_read_transaction(collection_name) as (session, _):
        return {
            by_id[image_id]: jpeg
            for image_id, jpeg in session.fetch_rows("select_previews", ids=list(by_id))
        }


def _map_in_workers(
    context: RequestContext, function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]]
) -> list[Result]:
    futures = [context.app.workers.submit(function, *task) for task in tasks]
    try:
        return [context.wait_for_result(future) for future in futures]
    finally:
        for future in futures:
            future.cancel()
