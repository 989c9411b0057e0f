"""The discriminant's shortcuts against doing the work in full."""

import numpy as np
import pytest

from rrfd._learn.discriminant import leave_group_out, summarise
from rrfd._learn.geometry import squared_distances, whiten


@pytest.mark.parametrize("groups", [np.arange(11), np.array([0, 1, 2, 7, 2, 7, 2, 4, 5, 5, 4])])
def test_leaving_a_group_out_equals_refitting(groups):
    rng = np.random.default_rng(0)
    codes, weights = np.repeat([0, 1, 2], [2, 5, 4]), np.array([1, 0.3, 0.6])
    features = rng.normal(size=(11, 6)) + codes[:, None]

    def fit(rows):
        classes = summarise(features, codes, rows, weights, 1)
        factor = np.linalg.cholesky(classes.scatter + np.eye(6))
        return whiten(factor, features), whiten(factor, classes.means), classes

    points, centres, classes = fit(np.arange(11))
    others = [np.flatnonzero(groups != group) for group in groups]
    refitted = [squared_distances(*fit(rows)[:2])[i] for i, rows in enumerate(others)]
    np.testing.assert_allclose(leave_group_out(points, centres, codes, groups, classes), refitted)
