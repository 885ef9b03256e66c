import numpy as np
import pytest
from scipy.stats import multivariate_normal

from regio_indexer.classify import mixtures


def compute_covariance(component):
    return np.linalg.inv(component["root"] @ component["root"].T)


def make_clusters(centres, cluster_size=150):
    noise = np.random.default_rng(0).normal(size=(len(centres) * cluster_size, 2))
    return np.repeat(centres, cluster_size, axis=0) + noise


def test_equation_3_3_density():
    covariance = np.array([[2, 0.6], [0.6, 1]])
    root = np.linalg.cholesky(np.linalg.inv(covariance))
    mixture = np.array([(0.25, (1, -2), root)], mixtures.make_component_dtype(2))
    points = np.array([[1.0, -2], [0, 0], [4, 1]])
    expected = np.log(0.25) + multivariate_normal([1, -2], covariance).logpdf(points)
    assert mixtures.compute_log_densities(mixture, points)[0] == pytest.approx(expected, rel=1e-5)


def test_equations_3_4_and_3_5_with_weights_and_shrinkage():
    features, weights = np.array([[0.0, 0], [4, 0]]), np.array([3.0, 1])
    (component,) = mixtures.fit_mixture(features, weights, np.eye(2), 1)
    expected = (1 - mixtures.SHRINKAGE) * np.diag([3, 0]) + mixtures.SHRINKAGE * np.eye(2)
    assert (component["weight"], component["mean"].tolist()) == (4, [1, 0])
    assert compute_covariance(component) == pytest.approx(expected, abs=1e-5)


def test_components_converge_to_clusters():
    centres = np.array([[-10, 0], [0, 10], [15, 0]])
    mixture = mixtures.fit_mixture(make_clusters(centres), np.ones(450), np.eye(2), 3)
    order = mixture["mean"][:, 0].argsort()
    assert mixture["mean"][order] == pytest.approx(centres, abs=0.3)
    assert mixture["weight"] == pytest.approx([150] * 3, abs=1)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_held_out_likelihood_finds_the_number_of_clusters(size):
    features = make_clusters(np.array([[-10, 0], [0, 10], [15, 0]])[:size])
    photos = np.arange(len(features))
    assert (
        mixtures.select_component_count(features, np.ones(len(features)), np.eye(2), photos) == size
    )


def test_too_few_photos_to_hold_out_give_one_component():
    features = make_clusters(np.array([[-10, 0], [10, 0]]))
    assert (
        mixtures.select_component_count(features, np.ones(300), np.eye(2), np.arange(300) % 2) == 1
    )


def test_identical_examples_fit_and_an_unseen_class_has_no_mixture():
    weights = np.tile([1.0, 0], (6, 1))
    seen, unseen = mixtures.fit_class_mixtures(np.ones((6, 3)), weights, np.arange(6))
    assert unseen is None
    assert compute_covariance(seen[0]) == pytest.approx(
        mixtures.SHRINKAGE * mixtures.MIN_VARIANCE * np.eye(3), abs=1e-6
    )
