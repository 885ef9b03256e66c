"""Training on bounding boxes: fits the models that `object_models` applies.

If a class's prompts detect its boxes, its model starts from the text features, with weights shared
by all such classes, and its visual features add a residual. Otherwise the class is learnt from its
visual features.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from regio_indexer.arrays import Bools, Floats, Integers
from regio_indexer.batch import RegionBatch, concatenate_batches
from regio_indexer.classify.object_models import (
    BIAS_INDEX,
    BOX_LOGIT_INDEX,
    HINGE_INDEX,
    HINGE_LOGIT,
    LOGIT_INDEX,
    TEXT_FEATURE_COUNT,
    extract_text_features,
    extract_visual_features,
)
from regio_indexer.classify.presence import TextScores
from regio_indexer.profiles.base import BoxExample, ClassSpec

TextScoreFunction = Callable[[RegionBatch], TextScores]

# Tuned on every second class of COCO. A PRIOR_STD is the standard deviation of a weight's prior.
TEXT_PRIOR_STD, BIAS_PRIOR_STD = 0.15, 0.5
UNANNOTATED_RATIO_RANGE, VISUAL_PRIOR_STD_RANGE = (1, 2), (1, 4)  # see `_choose_visual_prior_std`
MAX_CLASS_WEIGHT = 20  # in boxes; caps one class's influence on the shared text weights
MIN_BOX_LOGIT = -2.5  # of the text feature at BOX_LOGIT_INDEX
F1_LOGIT_OFFSET = 1.1  # added to logits, because F1 peaks at a probability threshold of 0.25
MIN_TEXT_PROBABILITY = 0.05  # prompts with a lower mean probability on the boxes do not detect them
MIN_PHOTOS_TO_IGNORE_TEXT = 5  # positive photos required before such prompts are ignored
VISUAL_ONLY_PRIOR_STD, VISUAL_ONLY_POSITIVE_WEIGHT = 2.5, 10
# Shrinkage of the visual covariance = MIN_SHRINKAGE + SHRINKAGE_OBJECT_COUNT / object count.
MIN_SHRINKAGE, SHRINKAGE_OBJECT_COUNT = 0.3, 6000

MAX_ITERATIONS = 40
HARD_NEGATIVE_COUNT = 500  # each of two rankings gives this many negatives, plus one per positive
CHUNK_SIZE = 5000  # objects whose visual features are dequantised at once


@dataclass(frozen=True)
class _ClassSamples:
    """The training objects of one class."""

    object_indices: Integers
    photo_indices: Integers
    is_positive: Bools
    text_features: Floats

    def select_samples(self, mask: Bools) -> "_ClassSamples":
        return _ClassSamples(
            self.object_indices[mask],
            self.photo_indices[mask],
            self.is_positive[mask],
            self.text_features[mask],
        )

    @property
    def positive_photos(self) -> Integers:
        """The indices of the photos with a positive sample."""
        return np.unique(self.photo_indices[self.is_positive])


class _WhitenedFeatures:
    """The training objects' visual features, whitened so that low-variance directions count."""

    def __init__(self, photos: RegionBatch) -> None:
        self._photos, self._object_count = photos, len(photos.detections)
        sample = extract_visual_features(
            photos, slice(None, None, 1 + self._object_count // CHUNK_SIZE)
        )
        self._mean = sample.mean(axis=0)
        centred = sample - self._mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(sample))
        variances = np.maximum(variances, 1e-9)
        shrunk = (
            variances
            + (MIN_SHRINKAGE + SHRINKAGE_OBJECT_COUNT / self._object_count) * variances.mean()
        )
        # Scaled so that whitened vectors have a norm of about 1.
        self._whitening = axes / np.sqrt(shrunk * np.sum(variances / shrunk))

    def compute_similarities(self, is_positive: Bools) -> Floats:
        """Return the (classes, objects) similarities to each class's mean positive object."""
        means = np.array(
            [
                extract_visual_features(self._photos, np.flatnonzero(mask)).mean(axis=0)
                for mask in is_positive
            ]
        )
        directions = (means - self._mean) @ self._whitening @ self._whitening.T
        chunks = (
            slice(start, start + CHUNK_SIZE) for start in range(0, self._object_count, CHUNK_SIZE)
        )
        return np.hstack(
            [directions @ extract_visual_features(self._photos, chunk).T for chunk in chunks]
        )

    def fit_model(
        self,
        samples: _ClassSamples,
        text_weights: Floats,
        prior_std: float,
        positive_weight: float = 1,
    ) -> bytes:
        """Fit a bias and visual weights with `text_weights` fixed; return the serialised model."""
        whitened = (
            extract_visual_features(self._photos, samples.object_indices) - self._mean
        ) @ self._whitening
        inputs = np.column_stack([samples.text_features[:, BIAS_INDEX], whitened])
        prior_stds = np.append(BIAS_PRIOR_STD, np.full(whitened.shape[1], prior_std))
        sample_weights = np.where(samples.is_positive, positive_weight, 1)
        weights = _fit_logistic_regression(
            inputs,
            samples.is_positive,
            samples.text_features @ text_weights,
            sample_weights,
            prior_stds,
        )
        visual_weights = self._whitening @ weights[1:]
        model = np.append(text_weights, visual_weights)
        # Scale the offset down if most photos are positive: that sampling already raises the bias.
        negative_fraction = 1 - len(samples.positive_photos) / len(self._photos)
        model[BIAS_INDEX] += (
            weights[0] - self._mean @ visual_weights + F1_LOGIT_OFFSET * negative_fraction
        )
        return model.astype("<f4").tobytes()


def train_object_models(
    classes: Sequence[ClassSpec],
    build_text_scorer: Callable[[Sequence[ClassSpec]], TextScoreFunction],
    examples: Sequence[BoxExample],
) -> list[bytes | None]:
    """Return a serialised model per class, or None for a class with no positive object."""
    models: list[bytes | None] = [None] * len(classes)
    if not any((example.targets == 1).any() for example in examples):
        return models
    photos = concatenate_batches([example.photo for example in examples])
    targets = np.concatenate([example.targets for example in examples]).T
    trainable_classes = np.flatnonzero((targets == 1).any(axis=1)).tolist()
    visual_features, samples_by_class = _WhitenedFeatures(photos), {}
    for index, similarities in zip(
        trainable_classes,
        visual_features.compute_similarities(targets[trainable_classes] == 1),
        strict=True,
    ):
        text_features = extract_text_features(photos, build_text_scorer([classes[index]])(photos))[
            0
        ]
        samples = _mine_hard_negatives(photos, targets[index], text_features, similarities)
        # Prompts that match most objects are uninformative.
        if np.median(text_features[:, LOGIT_INDEX]) >= 0:
            models[index] = _fit_visual_model(visual_features, samples, use_hinge_feature=False)
        elif _is_detected_by_text(samples):
            samples_by_class[index] = _drop_low_logit_samples(samples)
        else:  # a few photos may all be hard cases, so keep the prompts as a feature
            models[index] = _fit_visual_model(
                visual_features,
                samples,
                use_hinge_feature=len(samples.positive_photos) < MIN_PHOTOS_TO_IGNORE_TEXT,
            )
    if samples_by_class:
        text_weights = _fit_text_weights(list(samples_by_class.values()))
        for index, samples in samples_by_class.items():
            models[index] = visual_features.fit_model(
                samples, text_weights, _choose_visual_prior_std(samples)
            )
    return models


def _mine_hard_negatives(
    photos: RegionBatch, targets: Floats, text_features: Floats, similarities: Floats
) -> _ClassSamples:
    """Select the positive objects and the top negatives by box logit and by `similarities`."""
    is_positive, negatives = targets == 1, np.flatnonzero(targets == 0)
    selected = is_positive.copy()
    for scores in (text_features[:, BOX_LOGIT_INDEX], similarities):
        selected[
            negatives[np.argsort(-scores[negatives])[: HARD_NEGATIVE_COUNT + is_positive.sum()]]
        ] = True
    photo_indices = photos.photo_indices[photos.is_object]
    return _ClassSamples(
        np.arange(len(targets)), photo_indices, is_positive, text_features
    ).select_samples(selected)


def _is_detected_by_text(samples: _ClassSamples) -> bool:
    """Return whether the prompts detect the positive samples.

    Each photo counts once, because misses within one photo are correlated.
    """
    positives = samples.select_samples(samples.is_positive)
    logits = [
        positives.text_features[positives.photo_indices == photo, LOGIT_INDEX].max()
        for photo in samples.positive_photos
    ]
    return bool(expit(logits).mean() >= MIN_TEXT_PROBABILITY)


def _drop_low_logit_samples(samples: _ClassSamples) -> _ClassSamples:
    """Drop samples with very low box logits: they would distort the fit and stay undetected."""
    box_logits = samples.text_features[:, BOX_LOGIT_INDEX]
    return samples.select_samples(
        box_logits >= np.minimum(MIN_BOX_LOGIT, np.median(box_logits[samples.is_positive]))
    )


def _fit_visual_model(
    visual_features: _WhitenedFeatures, samples: _ClassSamples, use_hinge_feature: bool
) -> bytes:
    text_weights = np.zeros(TEXT_FEATURE_COUNT, np.float32)
    text_weights[BIAS_INDEX], text_weights[HINGE_INDEX] = HINGE_LOGIT, use_hinge_feature
    return visual_features.fit_model(
        samples, text_weights, VISUAL_ONLY_PRIOR_STD, VISUAL_ONLY_POSITIVE_WEIGHT
    )


def _choose_visual_prior_std(samples: _ClassSamples) -> float:
    """Return a prior std that grows with the ratio of unannotated prompt matches to positives.

    A high ratio means that the class is a subtype of what its prompts name.
    """
    is_match = (samples.text_features[:, LOGIT_INDEX] >= 0) & np.isin(
        samples.photo_indices, samples.positive_photos
    )
    unannotated_count = np.sum(is_match & ~samples.is_positive)
    return float(
        np.interp(
            unannotated_count / samples.is_positive.sum(),
            UNANNOTATED_RATIO_RANGE,
            VISUAL_PRIOR_STD_RANGE,
        )
    )


def _fit_text_weights(class_samples: Sequence[_ClassSamples]) -> Floats:
    """Fit text weights shared by `class_samples`, regularised towards the unchanged text logit."""
    inputs = np.concatenate([samples.text_features for samples in class_samples])
    is_positive = np.concatenate([samples.is_positive for samples in class_samples])
    sample_weights = [
        np.full(len(samples.is_positive), min(MAX_CLASS_WEIGHT / samples.is_positive.sum(), 1))
        for samples in class_samples
    ]
    prior_stds = np.where(np.arange(TEXT_FEATURE_COUNT) == HINGE_INDEX, 0, TEXT_PRIOR_STD)
    weights = _fit_logistic_regression(
        inputs, is_positive, inputs[:, LOGIT_INDEX], np.concatenate(sample_weights), prior_stds
    )
    weights[LOGIT_INDEX] += 1
    return weights


def _fit_logistic_regression(
    inputs: Floats, targets: Bools, offsets: Floats, sample_weights: Floats, prior_stds: Floats
) -> Floats:
    """Return the weights of a logistic regression with fixed logit `offsets`.

    `prior_stds` are the standard deviations of the weights' zero-mean Gaussian priors.
    """
    from scipy.optimize import minimize  # slow to import, and only training needs it

    def compute_loss(scaled_weights: Floats) -> tuple[float, Floats]:
        logits = inputs @ (scaled_weights * prior_stds).astype(np.float32) + offsets
        loss = np.sum(
            sample_weights * (np.logaddexp(0, logits) - targets * logits), dtype=np.float64
        )
        errors = (sample_weights * (expit(logits) - targets)).astype(np.float32)
        return float(
            loss + scaled_weights @ scaled_weights / 2
        ), errors @ inputs * prior_stds + scaled_weights

    start, options = np.zeros(inputs.shape[1]), {"maxiter": MAX_ITERATIONS, "ftol": 1e-5}
    result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(result.x * prior_stds, np.float32)
