"""The regressions that fit each part of the calibration, in dependency order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression

from bench.calibrate.samples import Sample
from bench.harness import Measurement
from regio_indexer.arrays import Bools, Floats
from regio_indexer.classify.calibration import Calibration, Weights, load_calibration
from regio_indexer.classify.presence import BACKGROUND, MODEL_NAMES, THING, PresenceScorer
from regio_indexer.label.instances import select_instances

FEATURES = {
    "thing": ("best_row", "whole", "area", "box", "prior"),
    "first_pass_thing": ("best_row", "whole", "area", "prior"),
    "background": ("best_region", "whole", "area", "prior"),
    "first_pass_background": ("best_region", "whole", "area", "prior"),
    "sentence": ("best_row", "whole"),
}
# The cost of a false negative for a thing, where a false positive costs 1. COCO labels things too
# small for the models to detect, so at equal costs a detected thing would often not be a match.
THING_MISS_COST = 1.7
MIN_POSITIVE_COUNT, MIN_MATCH_COUNT = 5, 3  # to include a class in the mean F1 and mean precision
CAPTION_COUNT = 300


@dataclass(frozen=True)
class Cases:
    """One sample's inputs to one presence model. All arrays are (concepts, photos)."""

    sample: Sample
    features: dict[str, Floats]
    truth: Floats  # 1, 0, or NaN for a case that is unknown or belongs to another model


def fit_calibration(samples: Sequence[Sample]) -> tuple[Calibration, list[Measurement]]:
    """Return the calibration and its held-out metrics. `samples[0]` has boxes and captions."""
    calibration = replace(load_calibration(), identity=_fit_identity(samples[0]))
    cases: dict[str, list[Cases]] = {name: [] for name in FEATURES}
    for sample in samples:
        for name, sample_cases in _collect_cases(sample, calibration):
            cases[name].append(sample_cases)
    cases["sentence"].append(_collect_sentence_cases(samples[0], calibration))

    presence, measurements = {}, list[Measurement]()
    for name, model_cases in cases.items():
        miss_cost = THING_MISS_COST if name in MODEL_NAMES[THING] else 1
        presence[name] = _fit_presence(model_cases, FEATURES[name], miss_cost)
        for case in model_cases:
            measurements += _score_held_out(name, case, presence[name])
    instance = _fit_instance(samples[0], calibration)
    return Calibration(presence, calibration.identity, instance), measurements


def _fit_identity(sample: Sample) -> float:
    """Fit a softmax that picks each true object's class from among that class's rivals."""
    batch, rivals = sample.batch, sample.words.concepts.rivals
    assert rivals
    labels, rows = np.nonzero(sample.is_true_object & sample.is_training[batch.photo_indices])
    columns = (
        sample.logits.detector[:, np.cumsum(batch.is_object)[rows] - 1],
        sample.logits.siglip[:, rows],
    )
    inputs, targets = np.stack(columns, axis=-1), (labels, range(len(rows)))
    offsets = np.where(rivals.different[:, labels], 0, -np.inf)
    offsets[targets] = 0
    object_weights = np.bincount(labels)[labels] ** -0.5  # as in `_fit_presence`

    def compute_loss(weights: Floats) -> float:
        log_probabilities = log_softmax(inputs @ weights + offsets, axis=0)[targets]
        return float(-np.average(log_probabilities, weights=object_weights))

    detector, siglip = minimize(compute_loss, np.ones(2)).x
    return float(round(siglip / detector, 3))


def _fit_instance(sample: Sample, calibration: Calibration) -> Weights:
    """Fit whether an object is a true instance, in positive photos, excluding the top object."""
    batch, classes = sample.batch, sample.is_true_object.any(axis=1)
    scorer = PresenceScorer(sample.words.concepts, calibration)
    logits = scorer.compute_contested_logits(sample.logits, batch)[classes]
    # Flattened, so that suppression drops the duplicates of an object but not the faint objects.
    _, is_distinct = select_instances(expit(logits / 4), batch)
    is_positive = (sample.presence[classes] == 1) & sample.is_training
    is_used = is_distinct & is_positive[:, batch.photo_indices]
    is_used &= logits < batch.reduce_max(logits)[:, batch.photo_indices]
    truth = sample.is_true_object[classes][is_used]
    return _regress({"box": logits[is_used]}, truth, np.where(truth, THING_MISS_COST, 1))


def _collect_cases(sample: Sample, calibration: Calibration) -> Iterator[tuple[str, Cases]]:
    concepts, batch = sample.words.concepts, sample.batch
    features = PresenceScorer(concepts, calibration).compute_features(sample.logits, batch)
    has_objects = bool(batch.is_object.any())
    for kind in (THING, BACKGROUND):
        is_used = (concepts.kinds == kind)[:, None] & (batch.has_objects == has_objects)
        truth = np.where(is_used, sample.presence, np.nan)
        if (truth == 1).any():
            yield MODEL_NAMES[kind][has_objects], Cases(sample, features, truth)


def _collect_sentence_cases(sample: Sample, calibration: Calibration) -> Cases:
    """Label each caption positive for its own photo and negative for all others."""
    photos = sorted(sample.captions)[:CAPTION_COUNT]
    phrases = sample.reader.encode_texts([sample.captions[photo] for photo in photos])
    scorer = PresenceScorer(phrases.concepts, calibration)
    features = scorer.compute_features(phrases.compute_logits(sample.batch), sample.batch)
    truth = np.equal.outer(photos, np.arange(len(sample.batch))).astype(np.float32)
    truth[sample.is_training[photos, None] != sample.is_training] = np.nan
    return Cases(sample, features, truth)


def _fit_presence(cases: Sequence[Cases], names: Sequence[str], miss_cost: float) -> Weights:
    """Fit a presence model on the features `names`.

    A class is weighted by the square root of its photo count, so that `person` does not dominate.
    """
    columns = []
    for case in cases:
        is_used = ~np.isnan(case.truth) & case.sample.is_training
        counts = np.sum(is_used & (case.truth == 1), axis=1, keepdims=True)
        weights = (
            np.where(case.truth == 1, miss_cost, 1) / np.maximum(counts, MIN_POSITIVE_COUNT) ** 0.5
        )
        arrays = np.broadcast_arrays(case.truth, weights, *(case.features[name] for name in names))
        columns.append([array[is_used] for array in arrays])
    truth, weights, *inputs = np.hstack(columns)
    return _regress(dict(zip(names, inputs, strict=True)), truth == 1, weights)


def _regress(features: Mapping[str, Floats], truth: Bools, sample_weights: Floats) -> Weights:
    model = LogisticRegression(C=100, solver="newton-cholesky")
    model.fit(np.column_stack(list(features.values())).astype(float), truth, sample_weights)
    weights = np.append(model.coef_, model.intercept_).round(3).tolist()
    return dict(zip([*features, "bias"], weights, strict=True))


def _score_held_out(model_name: str, case: Cases, weights: Weights) -> Iterator[Measurement]:
    logits = sum(weight * case.features[name] for name, weight in weights.items())
    is_used = ~np.isnan(case.truth) & ~case.sample.is_training
    is_match, is_true = is_used & (logits >= 0), is_used & (case.truth == 1)
    counts = np.sum([is_match & is_true, is_match, is_true], axis=2)
    if model_name == "sentence":  # a caption has one photo, so all captions are counted together
        counts = counts.sum(axis=1, keepdims=True)
    hits, matches, positives = counts
    precisions = (hits / np.maximum(matches, 1))[matches >= MIN_MATCH_COUNT]
    f1_scores = (2 * hits / np.maximum(matches + positives, 1))[positives >= MIN_POSITIVE_COUNT]
    yield Measurement(f"{model_name} on {case.sample.name}: precision", float(precisions.mean()))
    yield Measurement(f"{model_name} on {case.sample.name}: F1", float(f1_scores.mean()))
