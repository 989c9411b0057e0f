"""The discriminant's shortcuts against doing the work in full."""

import numpy as np

from rrfd._learn.discriminant import leave_one_out, squared_distances, summarise, whiten


def test_leave_one_out_equals_refitting():
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], [2, 5, 4])
    features = rng.normal(size=(11, 6)) + codes[:, None]

    def fit(rows):
        classes = summarise(features, codes, rows, 3, 1)
        factor = np.linalg.cholesky(classes.scatter + np.eye(6))
        return whiten(factor, features), whiten(factor, classes.means), classes.counts

    points, centres, counts = fit(np.arange(11))
    refitted = [squared_distances(*fit(np.delete(np.arange(11), i))[:2])[i] for i in range(11)]
    np.testing.assert_allclose(leave_one_out(points, centres, codes, counts), refitted)
