"""The learned profile's detection stage: SigLIP 2 on four tiles, the detector on the photo."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from regio_indexer.arrays import Floats, Pixels
from regio_indexer.batch import NO_DETECTIONS
from regio_indexer.describe.boxes import measure_objects, to_grid_slices
from regio_indexer.describe.embeddings import dequantise_vectors
from regio_indexer.describe.patch_pooling import compute_box_coverage, pool_regions
from regio_indexer.owlvit.detector import Detector
from regio_indexer.profiles.base import ProgressCallback
from regio_indexer.regions import DetectedObjects, PhotoRegions
from regio_indexer.segment.pyramid import Pyramid
from regio_indexer.segment.tokens import compute_patch_coverage
from regio_indexer.siglip.embedder import Embedder
from regio_indexer.tuning import TILE_SIDE, TILE_WEIGHT

TILES = [
    np.array([x, y, x + TILE_SIDE, y + TILE_SIDE]) for y, x in product((0, 1 - TILE_SIDE), repeat=2)
]
MIN_PATCH_COVERAGE = 1e-6  # added to each patch's coverage to keep logarithms finite


@dataclass(frozen=True)
class TiledDetectionStage:
    embedder: Embedder
    detector: Detector

    @property
    def version(self) -> str:
        return self.detector.model.fingerprint

    def prepare_cache(self, progress: ProgressCallback) -> None:
        self.detector.prepare_cache(progress)

    def run_stage(
        self, pixels: Pixels, regions: PhotoRegions, detect_objects: bool = True
    ) -> PhotoRegions:
        boxes, detections = (
            self.detector.detect_objects(pixels)
            if detect_objects
            else (np.zeros((0, 4)), NO_DETECTIONS)
        )
        vectors, count = self._pool_tiles(pixels, regions.pyramid, boxes), len(regions.descriptors)
        vectors[:count] = (
            dequantise_vectors(regions.descriptors) + TILE_WEIGHT * vectors[:count]
        ) / (1 + TILE_WEIGHT)
        descriptors, geometry = (
            self.embedder.to_descriptors(vectors),
            measure_objects(boxes, regions.pyramid, pixels),
        )
        objects = DetectedObjects(geometry, descriptors[count:], detections)
        return replace(regions, descriptors=descriptors[:count], objects=objects)

    def _pool_tiles(self, pixels: Pixels, pyramid: Pyramid, boxes: Floats) -> Floats:
        """Return a centred vector per region and box: the coverage-weighted mean over tiles."""
        model = self.embedder.model
        tiles = model.encode_tiles([pixels[to_grid_slices(tile, pixels.shape)] for tile in TILES])
        global_pooled = np.mean([patches.pooled for patches in tiles], axis=0)
        pooled, weights = [], []
        for tile, patches in zip(TILES, tiles, strict=True):
            leaf_coverage = compute_patch_coverage(
                pyramid.leaves[to_grid_slices(tile, pyramid.leaves.shape)], patches.layout
            )
            tile_boxes = (boxes - np.tile(tile[:2], 2)) / TILE_SIDE
            region_coverage = (
                pyramid.members[:, : len(leaf_coverage)].astype(np.float32) @ leaf_coverage
            )
            coverage = (
                np.vstack([region_coverage, compute_box_coverage(tile_boxes, patches.layout)])
                + MIN_PATCH_COVERAGE
            )
            weights.append(coverage.sum(axis=1, keepdims=True))
            pooled.append(weights[-1] * pool_regions(coverage, patches, global_pooled))
        return self.embedder.space.centre_vectors(
            model.project_pooled(np.sum(pooled, 0) / np.sum(weights, 0))
        )
