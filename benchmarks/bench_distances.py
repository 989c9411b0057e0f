"""pairwise_distances, from descriptors, with the inverses included."""

from functools import cache, partial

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


def inverting_once(keys):
    """pyRiemann's symmetric divergence, summed over the keys, for all pairs as one product."""
    traces = keys.reshape(len(keys), -1) @ np.linalg.inv(keys).reshape(len(keys), -1).T
    return (traces + traces.T) / 2 - keys.shape[1] * keys.shape[2]


def bench_beside_pyriemann(race):
    """Each side makes the whole matrix of the same images, and may invert each key only once.

    pyRiemann's call does not take that chance, so its formula is also raced in a form that does.
    """
    from pyriemann.geometry.distance import distance_kullback_sym

    some = described()[:64]
    keys = some.covariances

    def pyriemann():
        rows = range(len(keys) - 1)
        return [distance_kullback_sym(keys[i], keys[i + 1 :]).sum(axis=1) for i in rows]

    upper = inverting_once(keys)[np.triu_indices(len(keys), 1)]
    np.testing.assert_allclose(upper, np.concatenate(pyriemann()), rtol=1e-4)
    peers = {
        "pyRiemann, a row a call": (pyriemann, 1, None),
        "its formula in NumPy, inverting once": (partial(inverting_once, keys), 1, None),
    }
    call = partial(rrfd.pairwise_distances, some, None, "none", 1)
    race("`pairwise_distances`, 64 RGB, none", call, 1, peers)
