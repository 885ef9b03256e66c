"""The vector space in which embeddings are stored and compared. It depends only on the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import cv2
import numpy as np
from scipy.special import softmax

from regio_indexer.arrays import Floats, Pixels, normalise_l2
from regio_indexer.classify.defaults import index_default_words
from regio_indexer.profiles.base import CODE_BITS
from regio_indexer.tuning import BACKGROUND_PRIOR, PEOPLE_PRIOR

# These two are part of every stored normaliser, so they must never change.
LOGIT_SCALE = 50.0  # cosine to logit; the model's own scale of 113 is overconfident on regions
STORED_BACKGROUND_PRIOR = 0.75

PERSON_WORDS = "person", "people"
# Tuned on COCO, with object boxes as queries.
VARIANCE_EXPONENT = 0.25  # applied to the word vectors' variance along each axis
RESIDUAL_WEIGHT = 0.1  # the weight of a direction in which the word vectors have no variance


@cache
def load_normaliser_words() -> dict[str, bool]:
    """Map each word that normalisers sum over to whether it names a background."""
    listing = files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8")
    things, backgrounds = listing.partition("[things]")[2].split("[backgrounds]")
    kinds = (things, False), (backgrounds, True)
    return {word.strip(): kind for words, kind in kinds for word in words.split(",")}


@cache
def load_word_indices() -> dict[str, int]:
    """Map each known word (with a precomputed vector) to its index. Normaliser words are first."""
    words = dict.fromkeys([*load_normaliser_words(), *index_default_words()])
    return {word: index for index, word in enumerate(words)}


@dataclass(frozen=True)
class EmbeddingSpace:
    rotation: Floats  # (the model's width, CODE_BITS): spreads variance evenly over the components
    centre: Floats  # (CODE_BITS,): a typical region's vector, rotated
    subjects: Floats  # (known words, CODE_BITS): each embedded as a photo's subject, rotated
    scenes: Floats  # as `subjects`, but each embedded as part of a scene
    axes: Floats  # (axes, CODE_BITS): from `compute_word_axes`

    def centre_vectors(self, vectors: Floats) -> Floats:
        """Rotate and centre the model's image `vectors` into the descriptors' coordinates."""
        return vectors @ self.rotation - self.centre

    def compute_normalisers(self, centred: Floats) -> Floats:
        """Return each `centred` vector's log-sum-exp of logits over the normaliser words.

        With it subtracted, a word's logit is low if all words match weakly or another much better.
        """
        return np.asarray(
            np.log(np.exp(compute_logits(centred, self._normaliser_weights)).sum(axis=1))
        )

    def build_linear_weights(self, text_vectors: Floats, priors: Floats) -> Floats:
        """Return (texts, CODE_BITS + 1) weights and biases that map centred vectors to logits."""
        biases = LOGIT_SCALE * text_vectors @ self.centre + priors
        return np.column_stack([LOGIT_SCALE * text_vectors, biases]).astype(np.float32)

    def compute_priors(self, text_vectors: Floats) -> Floats:
        people = self._compute_word_softmax(text_vectors)[
            :, [load_word_indices()[word] for word in PERSON_WORDS]
        ].sum(axis=1)
        return np.asarray(
            BACKGROUND_PRIOR * self.compute_background_probability(text_vectors)
            + PEOPLE_PRIOR * people
        )

    def compute_background_probability(self, text_vectors: Floats) -> Floats:
        """Return each text's softmax probability mass on the background words, from 0 to 1."""
        return np.asarray(
            self._compute_word_softmax(text_vectors)
            @ np.array(list(load_normaliser_words().values()), np.float32)
        )

    def compute_word_cosines(self, text_vectors: Floats) -> Floats:
        """Return the (texts, known words) cosines, centred on `mean_word_vector`."""
        return np.asarray(normalise_l2(text_vectors - self.mean_word_vector) @ self._unit_words.T)

    def compute_word_logits(self, centred: Floats) -> Floats:
        """Return the (vectors, known words) logits."""
        return compute_logits(centred, self.word_weights)

    def amplify_word_axes(self, vectors: Floats) -> Floats:
        """Amplify the directions in which words vary, relative to those of lighting and pose."""
        return np.asarray(RESIDUAL_WEIGHT * vectors + vectors @ self.axes.T @ self.axes)

    @cached_property
    def centred_words(self) -> Floats:
        """(known words, CODE_BITS): the word vectors minus their mean."""
        return centre_word_vectors(self.subjects, self.scenes)

    @cached_property
    def word_background_probabilities(self) -> Floats:
        return self.compute_background_probability(self.subjects)

    @cached_property
    def mean_word_vector(self) -> Floats:
        return np.asarray(self.subjects.mean(axis=0))

    @cached_property
    def _unit_words(self) -> Floats:
        return normalise_l2(self.centred_words)

    def _compute_word_softmax(self, text_vectors: Floats) -> Floats:
        return np.asarray(
            softmax(
                LOGIT_SCALE * text_vectors @ self.subjects[: len(load_normaliser_words())].T, axis=1
            )
        )

    @cached_property
    def word_weights(self) -> Floats:
        return self.build_linear_weights(
            self.subjects, STORED_BACKGROUND_PRIOR * self.word_background_probabilities
        )

    @property
    def _normaliser_weights(self) -> Floats:
        return self.word_weights[: len(load_normaliser_words())]


def compute_logits(centred: Floats, linear_weights: Floats) -> Floats:
    """Return the (vectors, rows of `linear_weights`) logits. The last column is the bias."""
    return centred @ linear_weights[:, :-1].T + linear_weights[:, -1]


def centre_word_vectors(subjects: Floats, scenes: Floats) -> Floats:
    vectors = normalise_l2(subjects + scenes)
    return np.asarray(vectors - vectors.mean(axis=0))


def compute_word_axes(subjects: Floats, scenes: Floats) -> Floats:
    """Return the word vectors' principal axes, each scaled by a power of its variance."""
    _, singular_values, axes = np.linalg.svd(
        centre_word_vectors(subjects, scenes), full_matrices=False
    )
    variances = singular_values**2 * CODE_BITS / np.sum(singular_values**2)
    return np.asarray(axes * variances[:, None] ** (VARIANCE_EXPONENT / 2), np.float32)


def generate_rotation(input_dimension: int, output_dimension: int) -> Floats:
    # RandomState, unlike Generator, guarantees the same sequence in every version of NumPy.
    side = max(input_dimension, output_dimension)
    orthogonal, triangular = np.linalg.qr(np.random.RandomState(0).standard_normal((side, side)))
    return np.asarray(
        (orthogonal * np.sign(np.diag(triangular)))[:input_dimension, :output_dimension], np.float32
    )


def generate_dead_leaves(image_count: int, side: int = 224) -> Iterator[Pixels]:
    """Yield dead-leaves images, which have natural statistics (Lee, Mumford and Huang, 2001)."""
    rng = np.random.RandomState(0)
    for _ in range(image_count):
        pixels, palette = np.zeros((side, side, 3), np.uint8), rng.uniform(0, 255, (4, 3))
        for radius in np.sort(side / rng.uniform(1, 50, 300))[::-1]:
            colour = rng.dirichlet(np.ones(4) / 2) @ palette
            centre = rng.randint(side, size=2)
            cv2.circle(pixels, centre.tolist(), int(radius), colour.tolist(), cv2.FILLED)
        yield pixels
