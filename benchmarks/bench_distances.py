"""pairwise_distances, from descriptors, with the inverses included."""

from functools import cache

import numpy as np
import pytest
from inputs import textures

import rrfd


@cache
def described():
    return rrfd.describe(textures(2000, 100, classes=61))


@pytest.mark.parametrize(
    ("mode", "most"), [("none", 1.5), ("gain", 1.5), ("affine", 2.5), ("paper", 6)]
)
def bench_matrix(race, mode, most):
    a, b = np.ones((2000, 2970)), np.ones((2970, 2000))
    peers = {"one 2000 × 2970 × 2000 product": (lambda: a @ b, 1, 1 / most)}
    race(
        f"`pairwise_distances`, 2,000 RGB, {mode}",
        lambda: rrfd.pairwise_distances(described(), None, mode, 1),
        1,
        peers,
    )


def bench_pair(race):
    from pyriemann.geometry.distance import distance_kullback_sym

    keys = described()[:21].covariances

    def peer():
        return [distance_kullback_sym(keys[0], other).sum() for other in keys[1:]]

    def key_by_key():
        return sum(map(distance_kullback_sym, keys[0], keys[1]))

    peers = {
        "pyRiemann, a call a key": (key_by_key, 1, 5000),
        "pyRiemann, 110 keys a call": (peer, 20, 5000),
    }
    race(
        "`pairwise_distances`, a pair",
        lambda: rrfd.pairwise_distances(described(), n_jobs=1),
        2000 * 1999 / 2,
        peers,
        "distance, a pair",
    )
