import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage import data

from regio_indexer.analysis import extract_regions
from regio_indexer.batch import RegionBatch
from regio_indexer.compare.appearance import MATCH_WEIGHTS, STATISTICS_DTYPE
from regio_indexer.describe.appearance import APPEARANCE_DTYPE
from regio_indexer.describe.global_descriptor import compute_global_descriptor
from regio_indexer.profiles.base import CODE_BITS, ClassSpec, RegionExample
from regio_indexer.profiles.classic import build_classic_profile
from regio_server.search.match.classic_queries import GLOBAL_FEATURE_WEIGHTS

CLASSIC = build_classic_profile()
MATERIALS = {  # (mean RGB, noise standard deviation)
    "sky": ((110, 160, 235), 1),
    "grass": ((50, 140, 40), 20),
    "sand": ((220, 195, 130), 5),
    "brick": ((170, 60, 40), 12),
}


def make_scene(top, bottom, seed):
    """Return the region batch of material `top` above `bottom`, and each region's material."""
    rng = np.random.default_rng(seed)
    horizon = rng.integers(40, 80)
    parts = [
        MATERIALS[name][0] + rng.normal(0, 5, 3) + rng.normal(0, MATERIALS[name][1], (rows, 160, 1))
        for name, rows in ((top, horizon), (bottom, 120 - horizon))
    ]
    extraction = extract_regions(np.vstack(parts).clip(0, 255).astype(np.uint8), CLASSIC)
    masks = [
        extraction.pyramid.compute_mask(region) for region in range(len(extraction.descriptors))
    ]
    return extraction.batch, [top if m[:horizon].sum() > m.sum() / 2 else bottom for m in masks]


def train_classes(names, pairs):
    scenes = [make_scene(*pair, seed) for seed, pair in enumerate(pairs * 4)]
    examples = [
        RegionExample(b, np.equal.outer(true_names, names).astype(float))
        for b, true_names in scenes
    ]
    models = CLASSIC.learner.train_region_models(names, examples)
    return [ClassSpec(name, model=model) for name, model in zip(names, models, strict=True)]


def predict_class_names(classes, photo):
    return [
        classes[index].name
        for index in CLASSIC.learner.build_classifier(classes)(photo).argmax(axis=1)
    ]


def compute_hamming_distance(query_code, codes):
    return np.bitwise_count(query_code ^ codes).sum(axis=-1)


@pytest.fixture(scope="module")
def samples():
    photos = [data.astronaut(), data.coffee(), data.chelsea(), data.rocket()]
    extractions = [extract_regions(pixels, CLASSIC) for pixels in photos]
    return RegionBatch(
        np.cumsum([0] + [len(extraction.descriptors) for extraction in extractions]),
        np.concatenate([extraction.geometry.regions for extraction in extractions]),
        np.concatenate([extraction.descriptors for extraction in extractions]),
        np.stack([extraction.global_descriptor for extraction in extractions]),
    )


def assert_pipeline_succeeds(pixels):
    extraction = extract_regions(pixels, CLASSIC)
    photo, count = extraction.batch, len(extraction.descriptors)
    statistics = CLASSIC.metric.fit_statistics(photo)
    box = CLASSIC.analyser.describe_box(pixels, (0.999, 0.999, 1, 1))
    (model,) = CLASSIC.learner.train_region_models(
        ["all"], [RegionExample(photo, np.ones((count, 1)))]
    )
    assert CLASSIC.learner.build_classifier([ClassSpec("all", model=model)])(
        photo
    ) == pytest.approx(1)
    assert np.isfinite(
        CLASSIC.metric.compute_region_similarity(box[None], photo.descriptors, statistics)
    ).all()
    assert np.isfinite(CLASSIC.metric.to_unit_vectors(photo.descriptors, statistics)).all()
    assert (
        CLASSIC.metric.compute_photo_similarities(
            extraction.global_descriptor, photo.global_descriptors, statistics
        )
        == 1
    ).all()
    assert CLASSIC.binary_encoder.encode_photo(extraction.global_descriptor).shape == (
        CODE_BITS // 8,
    )
    assert CLASSIC.binary_encoder.encode_regions(photo.descriptors).shape == (count, CODE_BITS // 8)
    assert len(CLASSIC.binary_encoder.compute_index_codes(photo))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [(1, 1), (11, 512), (512, 1), (512, 512)])
@pytest.mark.parametrize("levels", [(0, 1), (255, 256), (0, 256)], ids=["black", "white", "noise"])
def test_pipeline_handles_degenerate_images(shape, levels):
    assert_pipeline_succeeds(np.random.default_rng(0).integers(*levels, (*shape, 3), np.uint8))


@given(array_shapes(min_dims=2, max_dims=2, max_side=6), st.integers(1, 20), st.data())
def test_pipeline_handles_random_mosaics(shape, tile, draws):
    assert_pipeline_succeeds(
        draws.draw(arrays(np.uint8, (*shape, 3))).repeat(tile, 0).repeat(tile, 1)
    )


def test_describe_photo_is_deterministic():
    first, second = (
        CLASSIC.analyser.describe_photo(data.coffee()),
        CLASSIC.analyser.describe_photo(data.coffee()),
    )
    assert (first.pyramid.leaves == second.pyramid.leaves).all()
    assert (first.descriptors == second.descriptors).all()
    assert first.pyramid.level_ranges.max() == 2


def test_mixtures_label_new_photos_and_new_pairings():
    classes = train_classes(list(MATERIALS), [("sky", "grass"), ("brick", "sand")])
    for pair in [("sky", "grass"), ("brick", "sand"), ("sky", "sand"), ("grass", "brick")]:
        photo, true_names = make_scene(*pair, seed=99)
        assert predict_class_names(classes, photo) == true_names


def test_models_from_separate_trainings_work_together():
    classes = train_classes(["sky", "grass"], [("sky", "grass")]) + train_classes(
        ["sand"], [("sky", "sand")]
    )
    photo, true_names = make_scene("sky", "sand", seed=99)
    assert predict_class_names(classes, photo) == true_names


def test_a_class_without_a_model_has_no_probability():
    classes = train_classes(["brick", "sky", "grass"], [("sky", "grass")])
    photo, _ = make_scene("brick", "grass", seed=99)
    assert classes[0].model is None
    assert not CLASSIC.learner.build_classifier(classes)(photo)[:, 0].any()
    assert not CLASSIC.learner.build_classifier(classes[:1])(photo).any()


def test_positive_example_matches_only_similar_regions():
    example_photo, true_names = make_scene("sky", "grass", seed=50)
    lawn = ClassSpec(
        "lawn", positive_examples=(example_photo.descriptors[true_names.index("grass")].tobytes(),)
    )
    photo, true_names = make_scene("sky", "grass", seed=51)
    assert (CLASSIC.learner.build_classifier([lawn])(photo)[:, 0] > 0.5).tolist() == [
        t == "grass" for t in true_names
    ]
    classes = [*train_classes(["sky", "grass"], [("sky", "grass")]), lawn]
    assert predict_class_names(classes, photo) == [
        name.replace("grass", "lawn") for name in true_names
    ]


def test_equations_3_20_and_3_21_weigh_normalised_distances():
    records, statistics = np.zeros(2, APPEARANCE_DTYPE), np.zeros(1, STATISTICS_DTYPE)
    records["colours"][:, 0] = 50, 0, 0, 1  # a colour distance of -1
    records["match_texture"][1] = 0.25  # a texture distance of 12
    statistics["match_mean"], statistics["match_deviation"] = (20, 0.5), (4, 0.5)
    rows = records[:, None].view(np.uint8)
    similarity = CLASSIC.metric.compute_region_similarity(
        rows[:1], rows, statistics.view(np.float32)
    )
    assert similarity[0] == pytest.approx([MATCH_WEIGHTS @ [5, 3], MATCH_WEIGHTS @ [2, 3]])


def test_mean_region_similarity_is_near_zero(samples):
    statistics = CLASSIC.metric.fit_statistics(samples)
    scores = CLASSIC.metric.compute_region_similarity(
        samples.descriptors, samples.descriptors, statistics
    )
    assert scores.mean() == pytest.approx(0, abs=0.01)
    assert 0.7 < scores.std() <= 1


def test_equation_2_12_finds_a_smaller_copy(samples):
    copy = compute_global_descriptor(data.chelsea()[::2, ::2].copy())
    similarities = CLASSIC.metric.compute_photo_similarities(
        copy, samples.global_descriptors, CLASSIC.metric.fit_statistics(samples)
    )
    codes = np.array(
        [
            CLASSIC.binary_encoder.encode_photo(descriptor)
            for descriptor in samples.global_descriptors
        ]
    )
    assert ((similarities >= 0) & (similarities <= 1)).all()
    assert GLOBAL_FEATURE_WEIGHTS.sum() == pytest.approx(1)
    assert (similarities @ GLOBAL_FEATURE_WEIGHTS).argmax() == 2
    assert compute_hamming_distance(CLASSIC.binary_encoder.encode_photo(copy), codes).argmin() == 2


def test_box_query_ranks_source_photo_first(samples):
    sky = CLASSIC.analyser.describe_box(data.rocket(), (0.2, 0.05, 0.4, 0.4))
    scores = CLASSIC.metric.compute_region_similarity(
        sky[None], samples.descriptors, CLASSIC.metric.fit_statistics(samples)
    )
    assert samples.photo_indices[scores.argmax()] == 3


def test_hamming_distance_correlates_with_similarity(samples):
    rows, codes = samples.descriptors, CLASSIC.binary_encoder.encode_regions(samples.descriptors)
    scores = CLASSIC.metric.compute_region_similarity(
        rows, rows, CLASSIC.metric.fit_statistics(samples)
    )
    assert (
        np.corrcoef(scores.ravel(), compute_hamming_distance(codes[:, None], codes).ravel())[0, 1]
        < -0.85
    )


def test_tiny_and_near_parent_regions_get_no_index_code(samples):
    regions = np.zeros(5, samples.regions.dtype)
    regions["parent"], regions["area"] = [3, 3, 255, 255, 255], [5000, 40000, 100, 45000, 20435]
    codes = CLASSIC.binary_encoder.compute_index_codes(
        RegionBatch(np.array([0, 5]), regions, samples.descriptors[:5], None)
    )
    assert (codes == CLASSIC.binary_encoder.encode_regions(samples.descriptors[[0, 3, 4]])).all()
