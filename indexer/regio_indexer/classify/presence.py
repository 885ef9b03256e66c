"""The probability that a photo shows a concept, and that each of its rows is that concept.

A concept is a class or a query's text. Its presence is a logistic regression over the models'
logits and its prior, with the weights of `calibration`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from regio_indexer import tuning
from regio_indexer.arrays import Bools, Floats, Integers
from regio_indexer.batch import RegionBatch
from regio_indexer.classify.calibration import Calibration
from regio_indexer.classify.rivals import Rivals, compute_deficits
from regio_indexer.describe.geometry import COORDINATE_SCALE
from regio_indexer.label.instances import MATCH_THRESHOLD

MIN_LOGIT = np.float32(-20)  # keeps exponentials above 0 in single precision
MASKED_LOGIT = np.float32(-1e4)

THING, BACKGROUND, SENTENCE = range(3)
MODEL_NAMES = (  # by kind; for a photo without objects, and for one with them
    ("first_pass_thing", "thing"),
    ("first_pass_background", "background"),
    ("sentence", "sentence"),
)


class Logits(NamedTuple):
    """The models' logits for some concepts. SigLIP's have their normalisers subtracted."""

    siglip: Floats  # (concepts, rows)
    detector: Floats  # (concepts, objects)
    whole: Floats  # (concepts, photos): SigLIP's logits for the global descriptors


class TextScores(NamedTuple):
    """Both are (concepts, rows)."""

    probabilities: Floats
    box_logits: Floats  # each object's logit, independent of the other rows of its photo


@dataclass(frozen=True)
class Concepts:
    kinds: Integers  # (concepts,) of THING, BACKGROUND and SENTENCE
    prior_logits: Floats  # (concepts,): the log-odds of their priors
    rivals: Rivals | None = None


class PresenceScorer:
    def __init__(self, concepts: Concepts, calibration: Calibration) -> None:
        self._concepts, self._calibration = concepts, calibration
        models = [[calibration.presence[name] for name in names] for names in MODEL_NAMES]
        self._weights = {  # by feature: (concepts, 2), as in MODEL_NAMES
            feature: np.array([[m.get(feature, 0) for m in pair] for pair in models], "f4")[
                concepts.kinds
            ]
            for feature in dict.fromkeys(f for pair in models for model in pair for f in model)
        }

    def compute_scores(self, logits: Logits, batch: RegionBatch) -> TextScores:
        """Give each photo's best row the photo's probability, and other rows a fraction of it.

        A THING is localised to objects, if the photo has any, and a BACKGROUND to regions.
        """
        identity_logits = self._compute_identity_logits(logits, batch)
        box_logits = compute_box_logits(logits, batch)
        contested_logits = self._subtract_deficits(box_logits, identity_logits, batch)
        has_objects = batch.has_objects
        photo_logits = np.zeros_like(logits.whole)
        for name, values in self._compute_features(logits, contested_logits, batch).items():
            photo_logits += self._weights[name][:, has_objects.astype(int)] * values

        instance = self._calibration.instance
        is_best = contested_logits == batch.reduce_max(contested_logits)[:, batch.photo_indices]
        is_another = expit(instance["box"] * contested_logits + instance["bias"])
        uses_objects = (self._concepts.kinds != BACKGROUND)[:, None] & has_objects[
            batch.photo_indices
        ]
        object_fractions = np.maximum(is_best, is_another) * batch.is_object
        fractions = np.where(
            uses_objects, object_fractions, _compute_relative_odds(logits.siglip, batch)
        )
        probabilities = expit(photo_logits)[:, batch.photo_indices] * fractions
        return TextScores(self._demote_losers(probabilities, identity_logits, batch), box_logits)

    def compute_contested_logits(self, logits: Logits, batch: RegionBatch) -> Floats:
        """Return (concepts, rows) box logits, lowered where a rival fits the object better."""
        identity_logits = self._compute_identity_logits(logits, batch)
        return self._subtract_deficits(compute_box_logits(logits, batch), identity_logits, batch)

    def compute_features(self, logits: Logits, batch: RegionBatch) -> dict[str, Floats]:
        """Return the regression's inputs by name, each broadcastable to (concepts, photos)."""
        return self._compute_features(logits, self.compute_contested_logits(logits, batch), batch)

    def _compute_features(
        self, logits: Logits, contested_logits: Floats, batch: RegionBatch
    ) -> dict[str, Floats]:
        def pool_logits(powers: Floats, row_weights: Floats | Bools, exponent: int) -> Floats:
            totals = np.add.reduceat(powers * row_weights, batch.row_offsets[:-1], axis=1)
            return np.asarray(np.log(totals) / exponent)

        squares, regions = np.exp(2 * logits.siglip), batch.regions
        fourth_powers = squares**2
        leaf_areas = (
            (regions["first_level"] == 0) * (regions["area"] + np.float32(1)) / COORDINATE_SCALE
        )
        return {
            "best_row": pool_logits(fourth_powers, np.ones(1, bool), 4),
            "best_region": pool_logits(fourth_powers, ~batch.is_object, 4),
            "area": pool_logits(squares, leaf_areas, 2),
            "whole": logits.whole,
            "box": np.maximum(batch.reduce_max(contested_logits), MIN_LOGIT),
            "prior": self._concepts.prior_logits[:, None],
            "bias": np.ones((1, 1), np.float32),
        }

    def _compute_identity_logits(self, logits: Logits, batch: RegionBatch) -> Floats:
        """Return (concepts, rows) logits that rank the concepts for each row."""
        identity_logits = self._calibration.identity * logits.siglip
        identity_logits[:, batch.is_object] += logits.detector
        return identity_logits

    def _subtract_deficits(
        self, box_logits: Floats, identity_logits: Floats, batch: RegionBatch
    ) -> Floats:
        if not (rivals := self._concepts.rivals):
            return box_logits
        contested_logits, objects = box_logits.copy(), batch.is_object
        object_logits = np.ascontiguousarray(identity_logits[:, objects])
        contested_logits[:, objects] -= compute_deficits(object_logits, rivals.different)
        return contested_logits

    def _demote_losers(
        self, probabilities: Floats, identity_logits: Floats, batch: RegionBatch
    ) -> Floats:
        """Push a row below MATCH_THRESHOLD if a matching exclusive rival scores higher on it.

        The probability is scaled, so the photos that lose a class keep their order.
        """
        if rivals := self._concepts.rivals:
            is_match = batch.reduce_max(probabilities) >= MATCH_THRESHOLD
            if len(matches := np.flatnonzero(is_match.any(axis=1))):
                is_candidate = is_match[matches][:, batch.photo_indices]
                candidate_logits = np.where(is_candidate, identity_logits[matches], MASKED_LOGIT)
                deficits = compute_deficits(
                    candidate_logits, rivals.exclusive[np.ix_(matches, matches)]
                )
                probabilities[matches] *= np.where(
                    is_candidate & (deficits > 0), 0.99 * MATCH_THRESHOLD, 1
                )
        return probabilities


def compute_box_logits(logits: Logits, batch: RegionBatch) -> Floats:
    """Return (concepts, rows) logits of both models for the objects, and MASKED_LOGIT otherwise."""
    box_logits, objects = np.full(logits.siglip.shape, MASKED_LOGIT), batch.is_object
    box_logits[:, objects] = logits.detector + tuning.BOX_SIGLIP_WEIGHT * logits.siglip[:, objects]
    return box_logits


def _compute_relative_odds(logits: Floats, batch: RegionBatch) -> Floats:
    """Return each region's odds relative to its photo's best. At equal logits, larger is better."""
    log_areas = np.where(
        batch.is_object, MASKED_LOGIT, np.log(batch.regions["area"] + np.float32(1))
    )
    clipped = np.minimum(logits, tuning.MAX_REGION_LOGIT)
    log_odds = tuning.REGION_LOGIT_SLOPE * clipped + tuning.REGION_AREA_EXPONENT * log_areas
    return np.exp(log_odds - batch.reduce_max(log_odds)[:, batch.photo_indices])
