"""Training object classes from box annotations, on synthetic embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from threadpoolctl import threadpool_limits

from regio_indexer.batch import RegionBatch, concatenate_batches
from regio_indexer.classify import box_training, object_models
from regio_indexer.classify.presence import TextScores
from regio_indexer.describe.embeddings import dequantise_vectors, quantise_vectors
from regio_indexer.describe.geometry import COORDINATE_SCALE, NO_LEVEL, REGION_DTYPE
from regio_indexer.owlvit.detector import DETECTION_DIMENSION
from regio_indexer.profiles.base import CODE_BITS, BoxExample, ClassSpec
from regio_indexer.training import dataset
from regio_indexer.training.annotations import AnnotatedShape, assign_object_targets
from regio_indexer.training.examples import TrainingPhoto

PROTOTYPES = np.random.default_rng(0).standard_normal(
    (10, CODE_BITS + DETECTION_DIMENSION), np.float32
)


@pytest.fixture(autouse=True, scope="module")
def single_thread():
    """Limit BLAS to one thread, as the server does."""
    with threadpool_limits(1):
        yield


def make_photo(seed, prototypes=PROTOTYPES):
    """Return a batch of ten adjacent objects, one per row of `prototypes`, shuffled by `seed`.

    Two objects of the same prototype have a cosine similarity of 0.5.
    """
    rng = np.random.default_rng(seed)
    order, rows = rng.permutation(10), np.zeros(10, REGION_DTYPE)
    rows["first_level"] = rows["last_level"] = NO_LEVEL
    rows["box"] = np.rint(np.array([get_prototype_box(n) for n in order]) * COORDINATE_SCALE)
    rows["area"] = COORDINATE_SCALE // 10
    vectors = prototypes[order] + rng.standard_normal(prototypes.shape, np.float32)
    descriptors, detections = (
        quantise_vectors(v, np.zeros(10)) for v in np.hsplit(vectors, [CODE_BITS])
    )
    return RegionBatch(np.array([0, 10]), rows, descriptors, descriptors[:1], detections=detections)


def get_prototype_box(prototype_id):
    return prototype_id / 10, 0, (prototype_id + 1) / 10, 1


def get_prototype_ids(photos):
    return np.rint(photos.regions["box"][:, 0] / COORDINATE_SCALE * 10).astype(int)


def make_text_scorer_factory(text_probabilities):
    """Stub the text scorer: `text_probabilities` maps a prototype id to its score, default 1e-3."""
    prototype_probabilities = np.array(
        [text_probabilities.get(prototype_id, 1e-3) for prototype_id in range(10)], np.float32
    )

    def build_text_scorer(classes):
        def score_text(photos):
            probabilities = np.tile(
                prototype_probabilities[get_prototype_ids(photos)], (len(classes), 1)
            )
            return TextScores(probabilities, logit(probabilities) / 2 - 3)

        return score_text

    return build_text_scorer


def train_and_match(photo_count, text_probabilities, prototypes=PROTOTYPES):
    """Train on `photo_count` boxes of prototype 3; return the matching ids in five new photos."""
    photos, build_text_scorer = (
        [make_photo(seed, prototypes) for seed in range(photo_count)],
        make_text_scorer_factory(text_probabilities),
    )
    examples = [
        BoxExample(p, assign_object_targets([AnnotatedShape(1, get_prototype_box(3))], p, 2))
        for p in photos
    ]
    classes = [ClassSpec("unboxed"), ClassSpec("boxed")]
    unboxed, model = box_training.train_object_models(classes, build_text_scorer, examples)
    classes[1] = replace(classes[1], object_model=model)
    score_objects, test_photos = (
        object_models.build_object_scorer(classes, np.zeros(len(classes))),
        [make_photo(seed, prototypes) for seed in range(100, 105)],
    )
    text_scores = build_text_scorer(classes)(concatenate_batches(test_photos))
    batched = score_objects(concatenate_batches(test_photos), text_scores)
    assert unboxed is None and (batched[0] == text_scores.probabilities[0]).all()
    per_photo = [
        score_objects(photo, build_text_scorer(classes)(photo))[1] for photo in test_photos
    ]
    assert np.concatenate(per_photo) == pytest.approx(batched[1], abs=1e-4)
    return [
        sorted(get_prototype_ids(p)[scores >= 0.5])
        for p, scores in zip(test_photos, per_photo, strict=True)
    ]


@pytest.mark.parametrize("said", [{}, {7: 0.9}], ids=["nothing", "another thing"])
def test_five_boxes_train_class_despite_wrong_text_scores(said):
    assert train_and_match(5, said) == [[3]] * 5


@pytest.mark.parametrize("blind", [slice(CODE_BITS), slice(CODE_BITS, None)])
def test_one_discriminative_embedding_is_sufficient(blind):
    prototypes = 2 * PROTOTYPES
    prototypes[:, blind] = 0
    assert train_and_match(5, {}, prototypes) == [[3]] * 5


@pytest.mark.parametrize("kinds", [4, 10])
def test_five_boxes_select_one_prototype_among_text_matches(kinds):
    assert train_and_match(5, dict.fromkeys(range(kinds), 0.9)) == [[3]] * 5


@pytest.mark.parametrize("count", [1, 5, 40])
def test_training_preserves_correct_text_matches(count):
    assert train_and_match(count, {3: 0.7, 4: 0.2}) == [[3]] * 5


def test_training_raises_scores_just_below_threshold():
    assert train_and_match(10, {3: 0.2, 4: 0.2}) == [[3]] * 5


def test_text_matches_survive_one_contradicting_example():
    assert all(7 in matches for matches in train_and_match(1, {7: 0.99}))


def test_no_model_is_trained_without_matching_box():
    example = BoxExample(
        make_photo(0), assign_object_targets([AnnotatedShape(0, (0, 0, 1, 0.1))], make_photo(0), 1)
    )
    for examples in ([], [example]):
        assert box_training.train_object_models(
            [ClassSpec("a")], make_text_scorer_factory({}), examples
        ) == [None]


def test_training_on_one_object_gives_finite_weights():
    single_object = make_photo(0).select_rows(np.arange(10) == 0)
    (model,) = box_training.train_object_models(
        [ClassSpec("a")], make_text_scorer_factory({}), [BoxExample(single_object, np.ones((1, 1)))]
    )
    assert np.isfinite(np.frombuffer(model, "<f4")).all()


def test_objects_in_crowd_box_are_ignored():
    shapes = [
        AnnotatedShape(0, get_prototype_box(0)),
        AnnotatedShape(0, (0, 0, 0.3, 1), is_crowd=True),
    ]
    targets = assign_object_targets(shapes, make_photo(1), 1)[
        get_prototype_ids(make_photo(1)).argsort(), 0
    ]
    np.testing.assert_equal(targets[:4], [1, np.nan, np.nan, 0])


def test_box_is_assigned_to_best_overlapping_object():
    overlapping = make_photo(1)
    overlapping.regions["box"][:2] = np.array([[0, 0, 1, 0.7], [0, 0, 1, 0.9]]) * COORDINATE_SCALE
    targets = assign_object_targets([AnnotatedShape(0, (0, 0, 1, 1))], overlapping, 1)
    np.testing.assert_equal(targets[:3, 0], [np.nan, 1, 0])


def test_sampling_keeps_rare_class_examples():
    photo = make_photo(0)
    common, rare = (
        BoxExample(
            photo,
            assign_object_targets([AnnotatedShape(class_index, get_prototype_box(3))], photo, 2),
        )
        for class_index in (0, 1)
    )
    boxes = [common] * 5000 + [None] + [rare] * 5
    sample = dataset.sample_box_examples(
        TrainingPhoto(b"", photo, (), None, box_example=b) for b in boxes
    )
    assert len(sample) <= 1005 and sum(example is rare for example in sample) == 5


def test_detection_embedding_dequantises_to_its_dimension():
    vectors = PROTOTYPES[:, :DETECTION_DIMENSION]
    assert (
        np.abs(
            dequantise_vectors(quantise_vectors(vectors, np.zeros(10)), DETECTION_DIMENSION)
            - vectors
        ).mean()
        < 0.1
    )
