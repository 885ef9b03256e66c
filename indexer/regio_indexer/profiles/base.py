"""The interfaces that a profile implements.

Descriptors are byte rows that only their profile can interpret. They are stored unchanged, so
labelling and matching get the same values before and after a database round trip.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from regio_indexer.arrays import Bools, Box, Bytes, Floats, Pixels
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.defaults import DefaultClass
from regio_indexer.regions import PhotoRegions
from regio_indexer.segment.pyramid import Pyramid

CODE_BITS = 768
"""Recall compares binary codes of this many bits, packed by `numpy.packbits`."""

ProgressCallback = Callable[[str, int, int], None]  # step, done, total


@dataclass(frozen=True)
class PhotoDescription:
    pyramid: Pyramid
    descriptors: Bytes  # (regions, width)
    global_descriptor: Bytes  # (width,)


@dataclass(frozen=True)
class ClassSpec:
    """Everything that a collection stores about one class."""

    name: str  # the first prompt: the class's name, or its first `looks_for` word
    synonyms: tuple[str, ...] = ()  # the remaining prompts
    model: bytes | None = None  # from `Learner.train_region_models`
    positive_examples: tuple[bytes, ...] = ()  # descriptors of regions corrected to this class
    negative_examples: tuple[bytes, ...] = ()  # descriptors of regions corrected away from it
    object_model: bytes | None = None  # from `Learner.train_object_models`
    prior: float | None = None  # None to use `Learner.estimate_priors`


@dataclass(frozen=True)
class RegionExample:
    """One training photo, as a batch of one, with each class's fraction of each region."""

    photo: RegionBatch
    class_fractions: Floats  # (regions, classes); a row sums to under 1 if pixels are unlabelled


@dataclass(frozen=True)
class BoxExample:
    """One training photo with its objects, as a batch of one."""

    photo: RegionBatch
    targets: Floats  # (objects, classes): 1, 0, or NaN for unknown


Classifier = Callable[[RegionBatch], Floats]
"""Returns a photo's (regions, classes) probabilities. 1 minus a row's sum is "no class"."""

ClassScorer = Callable[[RegionBatch], Floats]
"""Returns (classes, rows): the probability of each class for each region or object.

The maximum over a photo's rows is the probability that the photo shows the class.
"""


class Analyser(Protocol):
    """The first pass over a photo's pixels."""

    def prepare_cache(self, progress: ProgressCallback) -> None:
        """Download and cache what analysis requires. Fast if it is already cached."""

    def describe_photo(self, pixels: Pixels) -> PhotoDescription: ...

    def describe_box(self, pixels: Pixels, box: Box) -> Bytes:
        """Return a descriptor of the contents of `box`, comparable with region descriptors."""


class DetectionStage(Protocol):
    """The second pass."""

    @property
    def version(self) -> str:
        """Objects detected by different versions are not comparable."""

    def prepare_cache(self, progress: ProgressCallback) -> None: ...

    def run_stage(
        self, pixels: Pixels, regions: PhotoRegions, detect_objects: bool = True
    ) -> PhotoRegions:
        """Return `regions` with refined descriptors and, if `detect_objects`, with objects."""


class SimilarityMetric(Protocol):
    """Similarity between descriptors, normalised by a collection's statistics."""

    def fit_statistics(self, sample: RegionBatch) -> Floats:
        """Return the normalisation statistics of `sample`, which has at least one photo."""

    def compute_region_similarity(
        self, query: Bytes, descriptors: Bytes, statistics: Floats
    ) -> Floats:
        """Return (query rows, rows) similarities, as z-scores relative to random region pairs."""

    def compute_photo_similarities(
        self, query: Bytes, global_descriptors: Bytes, statistics: Floats
    ) -> Floats:
        """Return (photos, features) similarities, from 0 (dissimilar) to 1 (identical)."""

    def to_unit_vectors(self, descriptors: Bytes, statistics: Floats) -> Floats:
        """Return `descriptors` as centred unit vectors, for learners that need a vector space."""


class BinaryEncoder(Protocol):
    """Encodes descriptors so that similar ones have a small Hamming distance."""

    def encode_photo(self, global_descriptor: Bytes) -> Bytes: ...

    def encode_regions(self, descriptors: Bytes) -> Bytes: ...

    def compute_index_codes(self, photo: RegionBatch) -> Bytes:
        """Return the few codes that represent all rows of `photo` in the recall index."""


class Learner(Protocol):
    """Trains class models, and builds classifiers and scorers from them."""

    @property
    def default_classes(self) -> Sequence[DefaultClass]: ...

    def train_region_models(
        self, class_names: Sequence[str], examples: Sequence[RegionExample]
    ) -> list[bytes | None]:
        """Return a model for each class, or None for one with too little data in `examples`."""

    def train_object_models(
        self, classes: Sequence[ClassSpec], examples: Sequence[BoxExample]
    ) -> list[bytes | None]:
        """Return an object model or None for each class, for use by `build_class_scorer`."""

    def estimate_priors(self, classes: Sequence[ClassSpec]) -> Sequence[float]:
        """Return the fraction of photos expected to show each class; empty if unsupported."""

    def build_classifier(self, classes: Sequence[ClassSpec]) -> Classifier: ...

    def build_class_scorer(self, classes: Sequence[ClassSpec], covers: Bools) -> ClassScorer:
        """Build a scorer from the prompts and object models. Region models act through the labels.

        `covers` (classes, classes) is true where the row's class is the column's or its ancestor.
        """

    @property
    def scorer_uses_examples(self) -> bool:
        """Whether the class scorer uses the classes' examples. If not, they act through labels."""


class EncodedTexts(Protocol):
    """A batch of texts, encoded by the profile."""

    @property
    def binary_codes(self) -> Bytes:
        """(texts, CODE_BITS / 8): close to the codes of matching photos and regions."""

    @property
    def are_sentences(self) -> Sequence[bool]:
        """Whether each text is a sentence (about the whole photo) or a name (of one thing)."""

    def find_similar_words(self) -> Sequence[Sequence[str]]:
        """Return each text's nearest known words, nearest first; none for a sentence."""

    def compute_global_logits(self, global_descriptors: Bytes) -> Floats:
        """Return (texts, photos) logits from `global_descriptors` alone."""

    def compute_probabilities(self, batch: RegionBatch) -> Floats:
        """Return (texts, rows) probabilities, with the same meaning as a `ClassScorer`'s."""


@dataclass(frozen=True)
class Profile:
    version: str  # "<name>:<suffix>"; the suffix changes whenever the descriptors do
    analyser: Analyser
    metric: SimilarityMetric
    binary_encoder: BinaryEncoder
    learner: Learner
    # None if the profile has no text encoder.
    encode_texts: Callable[[Sequence[str]], EncodedTexts] | None = None
    detection_stage: DetectionStage | None = None

    def prepare_cache(self, progress: ProgressCallback) -> None:
        self.analyser.prepare_cache(progress)
