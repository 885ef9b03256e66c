"""The fitted weights that turn the models' logits into probabilities.

`python -m bench calibrate` fits all of them and writes calibration.json.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CALIBRATION_PATH = Path(__file__).with_suffix(".json")

Weights = dict[str, float]
"""A logistic regression's weights, by feature name."""


@dataclass(frozen=True)
class Calibration:
    presence: dict[str, Weights]  # photo-level presence models, keyed by `presence.MODEL_NAMES`
    identity: float  # SigLIP's weight in classifying an object, relative to the detector's
    instance: Weights  # whether an additional box is another instance; keys "box" and "bias"


@cache
def load_calibration() -> Calibration:
    return Calibration(**json.loads(CALIBRATION_PATH.read_text(encoding="utf-8")))
