"""A labeller whose model returns the scores that a test supplies."""

from types import SimpleNamespace

import numpy as np

from regio_indexer.label.labeller import ClassPredictor, Labeller
from regio_indexer.label.vocabulary import ClassRow, Vocabulary


def build_labeller(class_names, region_probabilities=None, class_scores=None, rules=None):
    """Return a labeller with fixed outputs. Class ids start at 1; "dog < animal" sets a parent.

    `region_probabilities` is the classifier's output, (regions, classes), and `class_scores` is
    the class scorer's, (classes, rows). Both default to zeros.
    """
    parsed_names = (name.partition(" < ") for name in class_names)
    classes = [
        ClassRow(class_id, name, (), parent or None, None, ())
        for class_id, (name, _, parent) in enumerate(parsed_names, 1)
    ]

    def classify_regions(photo):
        return (
            np.zeros((len(photo.regions), len(class_names)))
            if region_probabilities is None
            else region_probabilities
        )

    def score_classes(photo):
        shape = len(class_names), len(photo.regions)
        return (
            np.zeros(shape, np.float32)
            if class_scores is None
            else np.array(class_scores, np.float32)
        )

    learner = SimpleNamespace(
        build_classifier=lambda _: classify_regions, build_class_scorer=lambda *_: score_classes
    )
    return Labeller(ClassPredictor(learner, Vocabulary(classes)), rules or {})
