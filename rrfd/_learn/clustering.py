"""Clustering a sample of windows into textures."""

from contextlib import suppress
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import ClusterError, kmeans2
from scipy.linalg import eigh

from .._utils.types import Codes, Floats

_UNIFORM_SHARE = 0.8  # of the windows, taken to lie within one texture
_SPARE_CLUSTERS = 5


def slow_directions(windows: Floats, count: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Find the directions in which windows differ across the image but not from their neighbours.

    ``windows`` holds the vectors of a sample, then of its neighbours to the right, below, to the
    left and above. Returns the projection onto ``count`` such directions, and which windows are
    uniform: so like their neighbours that they must lie within one texture.
    """
    vectors, changes, size = windows[0], windows[1:3] - windows[3:], windows.shape[2]
    projection = np.eye(size)

    def uniform() -> NDArray[np.bool_]:
        roughness = np.sum((changes @ projection) ** 2, axis=(0, 2))
        return np.asarray(roughness <= np.quantile(roughness, _UNIFORM_SHARE))

    for _ in range(2):
        chosen = uniform()
        steps = changes[:, chosen].reshape(-1, size)
        noise = steps.T @ steps / len(steps)
        noise += (0.3 * np.trace(noise) / size + 1e-6) * np.eye(size)
        spread = np.cov(vectors[chosen].T, bias=True)
        projection = eigh(spread, noise, subset_by_index=(size - count, size - 1))[1]
    return projection, uniform()


def cluster(points: Floats, count: int) -> tuple[Floats, Codes]:
    """Return clusters' centres and the texture of each, numbered by falling size.

    k-means alone would rather split a varied texture than part two similar ones, so it makes
    spare clusters, and the least distinct are merged until ``count`` textures are left.
    """
    rng = np.random.default_rng(0)
    points = points + rng.normal(0, 1e-6, points.shape)  # k-means++ needs distinct points
    attempts = [(points.mean(axis=0, keepdims=True), np.zeros(len(points), np.intp))]
    for _ in range(3 * (len(points) > 1)):
        with suppress(ClusterError):
            wanted = min(count + _SPARE_CLUSTERS, len(points))
            attempts.append(kmeans2(points, wanted, 15, minit="++", missing="raise", seed=rng))
    centres, members = min(attempts, key=lambda fit: np.sum((points - fit[0][fit[1]]) ** 2))

    texture_of = np.unique(members)
    centres, members = centres[texture_of], np.searchsorted(texture_of, members)
    texture_of = np.arange(len(centres))
    while len(textures := np.unique(texture_of)) > 1:
        groups = {texture: _Cluster(points[texture_of[members] == texture]) for texture in textures}
        cost, a, b = min(
            (groups[a].separation(groups[b]), a, b) for a, b in combinations(textures, 2)
        )
        if len(textures) <= count and cost > 1e-6:
            break
        texture_of[texture_of == b] = a
    sizes = np.bincount(texture_of[members], minlength=len(centres))
    return centres, np.argsort(np.argsort(-sizes, kind="stable"))[texture_of]


class _Cluster:
    """The points of one texture, as a Gaussian."""

    def __init__(self, points: Floats) -> None:
        self.size, self.mean = len(points), points.mean(axis=0)
        self.spread = np.cov(points.T, bias=True) + 0.2 * np.eye(points.shape[1])

    def separation(self, other: "_Cluster") -> float:
        """Fisher's criterion, weighted so that slivers along boundaries are merged first."""
        gap = self.mean - other.mean
        fisher = gap @ np.linalg.solve(self.spread + other.spread, gap)
        return float(np.log1p(fisher) * (self.size * other.size / (self.size + other.size)) ** 0.3)
