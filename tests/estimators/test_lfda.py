import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from rrfd import KernelLFDA


@parametrize_with_checks([KernelLFDA(), KernelLFDA(kernel="precomputed")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_solves_the_stated_eigenproblem():
    y = np.repeat([0, 1, 2], [12, 4, 9])
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + y[:, None]
    K, n, same = rbf_kernel(X), len(y), y[:, None] == y
    squared = 2 - 2 * K
    sizes = same.sum(axis=1)
    scale = np.sqrt([np.sort(squared[i, same[i]])[min(7, sizes[i] - 1)] for i in range(n)])
    A = np.exp(-squared / np.outer(scale, scale))
    weights = np.where(same, A * (1 / n - 1 / sizes), 1 / n), np.where(same, A / sizes, 0)
    between, within = (K @ (np.diag(W.sum(axis=1)) - W) @ K for W in weights)
    values, vectors = eigh(between, within + 1e-3 * np.eye(n))

    model = KernelLFDA().fit(X, y)
    np.testing.assert_allclose(model.eigenvalues_, values[:-3:-1], 1e-6)
    np.testing.assert_allclose(abs(model.transform(X)), abs(K @ vectors[:, :-3:-1]), 1e-5, 1e-6)
    precomputed = KernelLFDA(kernel="precomputed").fit_transform(K, y)
    np.testing.assert_allclose(precomputed, model.transform(X), atol=1e-8)


@pytest.mark.parametrize("y", [[0, 0, 0, 1, 1, 1], [0, 1, 2, 3, 4, 5]])
def test_duplicates_and_lone_points_stay_finite(y):
    X = np.repeat([[0.0], [1.0]], 3, axis=0)
    projected = KernelLFDA().fit_transform(X, y)
    assert np.isfinite(projected).all()
    assert abs(projected[0, 0] - projected[5, 0]) > 0.1
