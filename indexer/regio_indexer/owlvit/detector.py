"""Object detection, and scoring of stored detections against texts."""

import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from regio_indexer.arrays import Bytes, Floats, Pixels, normalise_l2
from regio_indexer.describe import embeddings
from regio_indexer.describe.boxes import compute_iou
from regio_indexer.owlvit.model import OwlVit
from regio_indexer.profiles.base import ProgressCallback
from regio_indexer.siglip.space import generate_rotation, load_normaliser_words, load_word_indices
from regio_indexer.tuning import MAX_OBJECTS, MIN_OBJECTNESS, NMS_IOU_THRESHOLD

DETECTION_DIMENSION = 512  # values in a stored detection
PROMPT_TEMPLATES = "{}", "a {}", "a photo of a {}."
MIN_BOX_SIDE = 1e-3  # as a fraction of the photo's side; a thinner box is degenerate


class Detector:
    def __init__(self, model: OwlVit) -> None:
        self.model = model

    def prepare_cache(self, progress: ProgressCallback) -> None:
        self.model.prepare_cache(progress)
        self._ensure_word_vectors_file(progress)

    def detect_objects(self, pixels: Pixels) -> tuple[Floats, Bytes]:
        """Return the boxes and quantised detections of the most probable objects, after NMS.

        The model has no objectness head, so objectness is the maximum logit over foreground words.
        """
        proposals = self.model.propose_boxes(pixels)
        vectors, shifts = (
            proposals.embeddings * proposals.scales[:, None],
            proposals.shifts * proposals.scales,
        )
        objectness = (vectors @ self._foreground_vectors.T).max(axis=1) + shifts
        is_valid = (proposals.boxes[:, 2:] - proposals.boxes[:, :2]).min(axis=1) > MIN_BOX_SIDE
        remaining, kept = np.flatnonzero(is_valid & (objectness > MIN_OBJECTNESS)), list[int]()
        remaining = remaining[np.argsort(-objectness[remaining], kind="stable")]
        while len(remaining) and len(kept) < MAX_OBJECTS:
            kept.append(remaining[0])
            remaining = remaining[
                compute_iou(proposals.boxes[remaining[0]], proposals.boxes[remaining])
                <= NMS_IOU_THRESHOLD
            ]
        return proposals.boxes[kept], embeddings.quantise_vectors(
            vectors[kept] @ self._rotation, -shifts[kept]
        )

    def build_scorer(self, text_vectors: Floats) -> Callable[[Bytes], Floats]:
        """Return a function from detections to their (texts, objects) logits for `text_vectors`."""
        multiply = embeddings.build_dot_product(text_vectors @ self._rotation)
        return lambda rows: (
            multiply(rows) - embeddings.view_records(rows, DETECTION_DIMENSION)["normaliser"]
        )

    @cached_property
    def word_scorer(self) -> Callable[[Bytes], Floats]:
        return self.build_scorer(self.word_vectors)

    def embed_name(self, name: str) -> Floats:
        return normalise_l2(
            np.sum(
                [self.model.embed_text(template.format(name)) for template in PROMPT_TEMPLATES],
                axis=0,
            )
        )

    def compute_word_similarities(self, text_vector: Floats) -> Floats:
        """Return (known words,) similarities to `text_vector`, centred on the words' mean."""
        mean, directions = self._centred_word_vectors
        return directions @ (text_vector - mean)

    @cached_property
    def word_vectors(self) -> Floats:
        """(known words, width)"""
        return np.asarray(np.load(self._ensure_word_vectors_file(lambda *_: None)))

    @cached_property
    def _centred_word_vectors(self) -> tuple[Floats, Floats]:
        mean = self.word_vectors.mean(axis=0)
        return mean, normalise_l2(self.word_vectors - mean)

    @cached_property
    def _foreground_vectors(self) -> Floats:
        return self.word_vectors[np.flatnonzero(~np.array(list(load_normaliser_words().values())))]

    @cached_property
    def _rotation(self) -> Floats:
        return generate_rotation(self.word_vectors.shape[1], DETECTION_DIMENSION)

    def _ensure_word_vectors_file(self, progress: ProgressCallback) -> Path:
        def write_vectors(file: BinaryIO) -> None:
            vectors = []
            for word in load_word_indices():
                vectors.append(self.embed_name(word))
                progress("Preparing the detector", len(vectors), len(load_word_indices()))
            np.save(file, vectors)

        checksum = zlib.crc32("\n".join([*load_word_indices(), *PROMPT_TEMPLATES]).encode())
        return self.model.ensure_cached_file(f"words-{checksum:08x}.npy", write_vectors)
