"""The thesis's profile: JSEG, colour moments, Gabor texture and Gaussian mixtures. No model."""

from collections.abc import Sequence

import numpy as np

from regio_indexer.arrays import Bools, Box, Bytes, Pixels
from regio_indexer.batch import RegionBatch
from regio_indexer.classify import posteriors
from regio_indexer.compare import appearance as compare
from regio_indexer.describe import appearance, thermometer
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.describe.global_descriptor import compute_global_descriptor
from regio_indexer.describe.pooling import compute_region_means
from regio_indexer.profiles.base import (
    BoxExample,
    Classifier,
    ClassScorer,
    ClassSpec,
    PhotoDescription,
    Profile,
    ProgressCallback,
    RegionExample,
)
from regio_indexer.segment.jseg import segment_jseg
from regio_indexer.segment.merge import merge_nearby_regions
from regio_indexer.segment.pyramid import NO_PARENT, build_pyramid

COMPILE_STEP_NAME = "Compiling the segmenter"
LEVEL_SIZES = (32, 8, 3)  # the maximum region count of each level
MIN_INDEXED_AREA = 0.01  # a region with a smaller fraction of the photo gets no index code
MAX_INDEXED_PARENT_FRACTION = 0.7  # above this, the parent's code represents the region too


def build_classic_profile() -> Profile:
    return Profile("classic:1", ClassicAnalyser(), compare, ThermometerEncoder(), MixtureLearner())


class ClassicAnalyser:
    def prepare_cache(self, progress: ProgressCallback) -> None:
        """Compile the kernels into numba's cache, so that the workers do not each do it."""
        progress(COMPILE_STEP_NAME, 0, 1)
        self.describe_photo(np.zeros((8, 8, 3), np.uint8))
        progress(COMPILE_STEP_NAME, 1, 1)

    def describe_photo(self, pixels: Pixels) -> PhotoDescription:
        resized = appearance.resize_to_working_area(pixels)
        luv = appearance.to_luv(resized)
        cells = merge_nearby_regions(segment_jseg(luv, LEVEL_SIZES[0]), resized)
        colours = compute_region_means(luv, cells, np.eye(cells.max() + 1, dtype=bool))
        pyramid = build_pyramid(cells, colours, LEVEL_SIZES, partition_level=0)
        descriptors = appearance.describe_regions(pixels, luv, pyramid.leaves, pyramid.members)
        return PhotoDescription(pyramid, descriptors, compute_global_descriptor(resized))

    def describe_box(self, pixels: Pixels, box: Box) -> Bytes:
        luv = appearance.to_luv(appearance.resize_to_working_area(pixels))
        height, width = luv.shape[:2]
        inside = np.zeros((height, width), np.uint8)
        inside[_to_pixel_slice(box[1], box[3], height), _to_pixel_slice(box[0], box[2], width)] = 1
        return appearance.describe_regions(pixels, luv, inside, np.array([[False, True]])).ravel()


class ThermometerEncoder:
    encode_photo = staticmethod(thermometer.encode_photo)
    encode_regions = staticmethod(thermometer.encode_regions)

    def compute_index_codes(self, photo: RegionBatch) -> Bytes:
        areas, parents = photo.regions["area"] / COORDINATE_SCALE, photo.regions["parent"]
        parent_areas = np.where(parents == NO_PARENT, np.inf, areas.take(parents, mode="clip"))
        is_indexed = (areas >= MIN_INDEXED_AREA) & (
            areas <= MAX_INDEXED_PARENT_FRACTION * parent_areas
        )
        return self.encode_regions(photo.descriptors[is_indexed])


class MixtureLearner:
    default_classes = ()

    scorer_uses_examples = False

    def train_region_models(
        self, class_names: Sequence[str], examples: Sequence[RegionExample]
    ) -> list[bytes | None]:
        return posteriors.train_region_models(len(class_names), examples)

    def train_object_models(
        self, classes: Sequence[ClassSpec], examples: Sequence[BoxExample]
    ) -> list[bytes | None]:
        """Return no models: this profile does not detect objects."""
        return [None] * len(classes)

    def estimate_priors(self, classes: Sequence[ClassSpec]) -> Sequence[float]:
        return ()

    def build_classifier(self, classes: Sequence[ClassSpec]) -> Classifier:
        return posteriors.build_classifier(classes)

    def build_class_scorer(self, classes: Sequence[ClassSpec], covers: Bools) -> ClassScorer:
        """Return a scorer of zeros: this profile has no text encoder."""
        return lambda photo: np.zeros((len(classes), len(photo.regions)), np.float32)


def _to_pixel_slice(start: float, stop: float, side: int) -> slice:
    """Return the slice of at least one pixel between fractions `start` and `stop` of `side`."""
    first = min(round(start * side), side - 1)
    return slice(first, max(round(stop * side), first + 1))
