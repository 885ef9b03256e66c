"""Generate any number of analysed photos by mixing and perturbing real ones."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regio_indexer.analysis import Analysis
from regio_indexer.arrays import Floats, normalise_l2
from regio_indexer.describe.embeddings import (
    dequantise_vectors,
    quantise_vectors,
    quantise_with_residual,
)
from regio_indexer.siglip.embedder import Embedder
from regio_indexer.siglip.model import Siglip
from regio_indexer.store.write import SourceFile

MIX_WEIGHT_RANGE = 0.3, 0.9  # the weight of the second photo, against 1 for the first
NOISE_SCALE = 0.3  # relative to the vector's norm
NEAR_DUPLICATE_NOISE_SCALE = 0.05


class PhotoSynthesiser:
    """Each photo is deterministic: one real photo's rows, each blended with a row of another."""

    def __init__(self, source_analyses: Sequence[Analysis]) -> None:
        self._space, self._source_analyses = Embedder(Siglip(None, "cpu")).space, source_analyses
        self._vectors = [
            np.vstack(
                [
                    dequantise_vectors(analysis.regions.batch.descriptors),
                    dequantise_vectors(analysis.regions.global_descriptor),
                ]
            )
            for analysis in source_analyses
        ]
        width = self._vectors[0].shape[1]
        self._noise = np.random.default_rng(0).standard_normal((2**15, width), np.float32)
        self._noise /= np.sqrt(width)

    def generate_photo(self, number: int) -> tuple[SourceFile, Analysis]:
        rng = np.random.default_rng(number)
        first, second = rng.choice(len(self._source_analyses), 2, replace=False)
        base, other = self._vectors[first], self._vectors[second]
        partners = np.append(rng.integers(len(other) - 1, size=len(base) - 1), len(other) - 1)
        mixed = base + np.float32(rng.uniform(*MIX_WEIGHT_RANGE)) * other[partners]
        return self._build_photo(f"mixed/{number}", number, first, mixed, NOISE_SCALE, rng)

    def generate_near_duplicate(self, number: int) -> tuple[SourceFile, Analysis]:
        """Return a near duplicate of source photo 0, like one frame of a long burst."""
        rng = np.random.default_rng(number)
        return self._build_photo(
            f"twin/{number}", number, 0, self._vectors[0], NEAR_DUPLICATE_NOISE_SCALE, rng
        )

    def _build_photo(
        self,
        key: str,
        number: int,
        source_index: int,
        vectors: Floats,
        noise_scale: float,
        rng: np.random.Generator,
    ) -> tuple[SourceFile, Analysis]:
        lengths = np.linalg.norm(self._vectors[source_index], axis=1, keepdims=True)
        vectors = (
            normalise_l2(vectors)
            + noise_scale * self._noise[rng.integers(2**15, size=len(vectors))]
        )
        vectors = normalise_l2(vectors) * lengths
        normalisers, source = (
            self._space.compute_normalisers(vectors),
            self._source_analyses[source_index],
        )
        global_descriptor = quantise_with_residual(vectors[-1:], normalisers[-1:])[0]
        rows, count = (
            quantise_vectors(vectors[:-1], normalisers[:-1]),
            len(source.regions.descriptors),
        )
        assert source.regions.objects
        objects = replace(source.regions.objects, descriptors=rows[count:])
        regions = replace(
            source.regions,
            descriptors=rows[:count],
            global_descriptor=global_descriptor,
            objects=objects,
        )
        file = build_source_file(key, number)
        return file, replace(source, regions=regions, pixel_hash=file.content_hash)


def build_source_file(key: str, number: int) -> SourceFile:
    metadata = json.dumps({"of_100": number % 100, "of_10000": number % 10000})
    return SourceFile(key, 1, hashlib.sha256(key.encode()).digest(), metadata=metadata)
