"""The learned profile's descriptors, regions and learners, on a tiny checkpoint."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regio_indexer.analysis import extract_regions
from regio_indexer.arrays import normalise_l2
from regio_indexer.batch import concatenate_batches
from regio_indexer.classify.class_words import ClassWords
from regio_indexer.classify.defaults import load_default_classes
from regio_indexer.compare.embeddings import compute_centred_cosines
from regio_indexer.describe import embeddings
from regio_indexer.profiles.base import CODE_BITS, ClassSpec, RegionExample
from regio_indexer.profiles.learned import build_learned_profile
from regio_indexer.siglip.space import load_normaliser_words
from regio_indexer.training.examples import compute_class_fractions
from regio_server.search.match import embedding_queries, ridge
from regio_server.search.match.region_query import RegionSample
from tests.synthetic_photos import CLASSES, SCENES, render_scene

seeds = st.integers(0, 2**32 - 1)


def sample_gaussian(seed, rows):
    return np.random.default_rng(seed).standard_normal((rows, CODE_BITS), np.float32)


@pytest.fixture(scope="module")
def profile(siglip_checkpoint, detector_checkpoint):
    return build_learned_profile(siglip_checkpoint, detector_checkpoint, "cpu")


@given(seeds)
def test_quantisation_round_trips_and_kernels_match_numpy(seed):
    vectors, others = sample_gaussian(seed, 25), normalise_l2(sample_gaussian(seed + 1, 3))
    for quantise, min_cosine in (
        (embeddings.quantise_vectors, 0.99),
        (embeddings.quantise_with_residual, 0.999),
    ):
        packed = quantise(vectors, np.arange(25))
        restored = embeddings.dequantise_vectors(packed)
        assert (
            np.median(np.sum(normalise_l2(restored) * normalise_l2(vectors), axis=1)) > min_cosine
        )  # outliers are clipped
        assert embeddings.compute_dot_products(others, packed) == pytest.approx(
            others @ restored.T, abs=5e-4
        )
        expected = others @ normalise_l2(restored - others[0]).T
        assert compute_centred_cosines(others, packed, others[0]) == pytest.approx(
            expected, abs=1e-4
        )
        assert embeddings.view_records(packed)["normaliser"].tolist() == list(range(25))


@given(seeds)
def test_outlier_region_gets_its_own_cluster_code(seed):
    vectors = sample_gaussian(seed, 1) + 0.5 * sample_gaussian(seed + 1, 60)
    vectors[7] = sample_gaussian(seed + 2, 1)
    packed = embeddings.quantise_vectors(vectors, np.zeros(60))
    codes = embeddings.compute_cluster_codes(packed, 12)
    assert len(codes) == 12
    assert (codes == embeddings.compute_binary_codes(packed)[7]).all(axis=1).any()


def test_feedback_downweights_component_shared_with_negatives():
    dog, sofa, noise = normalise_l2(sample_gaussian(0, 3))
    relevant, irrelevant = [normalise_l2(dog + sofa)] * 5, [normalise_l2(sofa + noise)] * 5
    direction = ridge.fit_direction(np.array(relevant + irrelevant), np.arange(10) < 5)
    assert direction @ dog > 1.3 * (direction @ sofa) > 0
    assert ridge.fit_direction(np.array(irrelevant), np.zeros(5, bool)) @ sofa < 0


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (4096, 64), (96, 128)])
def test_a_blank_photo_of_any_shape_has_regions_and_no_nan(profile, shape):
    pixels = np.full((*shape, 3), 200, np.uint8)
    extraction = profile.detection_stage.run_stage(pixels, extract_regions(pixels, profile))
    photo = extraction.batch
    assert np.isfinite(embeddings.dequantise_vectors(photo.descriptors)).all()
    statistics = profile.metric.fit_statistics(photo)
    target = embedding_queries.build_example_query(
        embedding_queries.WordModel(profile.query_encoder),
        RegionSample(photo.descriptors[:1]),
        statistics,
    )
    assert np.isfinite(target.compute_context_score(photo, target.compute_similarity(photo))).all()
    masks = [
        extraction.pyramid.compute_mask(row) for row in np.flatnonzero(photo.regions["counted"])
    ]
    assert (np.sum(masks, axis=0) == 1).all()


def test_training_on_masks_labels_new_photos(profile):
    def make_example(seed):
        pixels, mask = render_scene(list(SCENES)[seed % 3], seed)
        extraction = extract_regions(pixels, profile)
        return RegionExample(
            extraction.batch, compute_class_fractions(extraction.pyramid, mask, len(CLASSES) + 1)
        )

    names = [*CLASSES, "unicorn"]
    models = profile.learner.train_region_models(names, [make_example(seed) for seed in range(18)])
    assert [model is None for model in models] == [False] * len(CLASSES) + [True]
    classify = profile.learner.build_classifier(
        [ClassSpec(n, (), m) for n, m in zip(names, models, strict=True)]
    )
    is_correct = []
    for example in map(make_example, range(100, 106)):
        pure = example.class_fractions.max(axis=1) > 0.9
        is_correct += list(
            (classify(example.photo).argmax(axis=1) == example.class_fractions.argmax(axis=1))[pure]
        )
    assert np.mean(is_correct) > 0.75  # chance is 1/6, and the model's weights are random


def test_class_logit_is_maximum_over_synonyms(profile):
    photo = extract_regions(render_scene("street", 1)[0], profile).batch
    separate = ClassWords(profile.query_encoder, [ClassSpec(name) for name in "abcd"])
    grouped = ClassWords(profile.query_encoder, [ClassSpec("a", ("c", "d")), ClassSpec("b")])
    for separate_logits, grouped_logits in zip(
        separate.compute_logits(photo), grouped.compute_logits(photo), strict=True
    ):
        assert grouped_logits == pytest.approx(
            np.array([separate_logits[[0, 2, 3]].max(axis=0), separate_logits[1]])
        )
    labels = profile.learner.build_classifier(
        [ClassSpec("a", ("b",)), ClassSpec("b"), ClassSpec("a")]
    )(photo)
    assert (labels[:, 0] >= labels[:, 1:].max(axis=1) * 0.999).all()


def test_text_probabilities_are_independent_of_batch(profile):
    scenes = [render_scene(scene_name, 1)[0] for scene_name in SCENES]
    extractions = [extract_regions(pixels, profile) for pixels in scenes]
    photos = [
        extractions[0].batch,
        *(
            extraction.batch
            for extraction in map(profile.detection_stage.run_stage, scenes, extractions)
        ),
    ]
    texts = profile.encode_texts(["red bus", "a dog that sleeps on the sofa"])
    per_photo = [texts.compute_probabilities(photo) for photo in photos]
    batched = texts.compute_probabilities(concatenate_batches(photos))
    assert batched == pytest.approx(np.hstack(per_photo), rel=1e-3)


def test_the_default_classes_are_distinct():
    texts = [word for spec in load_default_classes() for word in (spec.name, *spec.synonyms)]
    assert len(texts) == len(set(texts)) and len(load_default_classes()) > 200


def test_the_vocabulary_of_stored_normalisers_is_that_of_the_first_release():
    listing = "\n".join(sorted(f"{word} {kind}" for word, kind in load_normaliser_words().items()))
    assert zlib.crc32(listing.encode()) == 1830051400
