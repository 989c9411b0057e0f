"""Clustering a sample of windows into textures.

A sample is an array (5, windows, values): some windows, then their neighbours to the right, below,
to the left and above. A texture, however small, is told from noise by neighbours that agree.
"""

from contextlib import suppress
from functools import cache
from itertools import combinations
from operator import itemgetter

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2
from scipy.linalg import eigh

from .._utils.threads import run
from .._utils.types import Codes, Floats, Mask
from .geometry import squared_distances

_UNIFORM_SHARE = 0.8  # of the windows, taken to lie within one texture
_REMOTE_ROUGHNESS = 2.5  # the most that passes as uniform, over the squared distance from the bulk
_SPARE_CLUSTERS, _REMOTE_CLUSTERS = 5, 3
_AMPLE_WINDOWS = 60  # more than about this many do not make a cluster more of a texture
_ATTEMPTS = 5


def slow_directions(windows: Floats, count: int, n_jobs: int | None) -> tuple[Floats, Mask]:
    """Find the directions in which windows differ across the image but not from their neighbours.

    Returns the projection onto ``count`` such directions, and which windows are uniform: so like
    their neighbours that they must lie within one texture.
    """
    changes, size = windows[1:3] - windows[3:], windows.shape[2]
    uniform = _uniform(windows)
    for _ in range(2):
        steps = changes[:, uniform].reshape(-1, size)
        centred = windows[0, uniform] - windows[0, uniform].mean(axis=0)
        noise, spread = run(lambda rows: rows.T @ rows / len(rows), (steps, centred), n_jobs)
        noise += (0.3 * np.trace(noise) / size + 1e-6) * np.eye(size)
        projection = eigh(spread, noise, subset_by_index=(size - count, size - 1))[1]
        uniform = _uniform(windows @ projection)
    return projection, uniform


def _uniform(windows: Floats) -> Mask:
    """The smoothest windows, and those of a rough texture that stands far from the rest."""
    changes = windows[1:3] - windows[3:]
    roughness = np.einsum("aij,aij->i", changes, changes)
    remoteness = _least_distances(windows, np.median(windows[0], axis=0, keepdims=True))
    usual = np.quantile(roughness, _UNIFORM_SHARE)
    return np.asarray(roughness <= np.maximum(usual, _REMOTE_ROUGHNESS * remoteness))


def _least_distances(windows: Floats, centres: Floats) -> Floats:
    """The least squared distance to any centre from each window or any of its neighbours."""
    return np.asarray(np.min([squared_distances(side, centres) for side in windows], axis=(0, 2)))


def cluster(windows: Floats, count: int, n_jobs: int | None) -> tuple[Floats, Codes]:
    """Return clusters' centres and the texture of each, numbered by falling size.

    k-means alone would rather split a varied texture than part two similar ones, so it makes
    spare clusters, and the least distinct are merged until ``count`` textures are left. Of a few
    attempts, the one whose closest textures are the most distinct stands.
    """

    def attempt(seed: int) -> tuple[float, Floats, Codes]:
        return _merged(windows, _centres(windows, count + _SPARE_CLUSTERS, seed), count)

    attempts = run(attempt, range(_ATTEMPTS), n_jobs)
    return max(attempts, key=itemgetter(0))[1:]


def _centres(windows: Floats, count: int, seed: int) -> Floats:
    """About ``count`` centres by k-means, and a few for small regions that it would pass over."""
    rng = np.random.default_rng(seed)
    points = windows[0] + rng.normal(0, 1e-6, windows[0].shape)  # k-means++ needs distinct points
    centres = points.mean(axis=0, keepdims=True)
    if len(points) > 1:
        with suppress(ClusterError):
            wanted = min(count, len(points))
            centres = kmeans2(points, wanted, 15, minit="++", missing="raise", seed=rng)[0]
    for _ in range(_REMOTE_CLUSTERS):
        farthest = _least_distances(windows, centres).argmax()
        centres = np.vstack([centres, windows[:, farthest].mean(axis=0)])
    for _ in range(3):
        members = squared_distances(points, centres).argmin(axis=1)
        centres = np.array([points[members == k].mean(axis=0) for k in np.unique(members)])
    return np.asarray(centres)


def _merged(windows: Floats, centres: Floats, count: int) -> tuple[float, Floats, Codes]:
    """Merge clusters into textures; returns their least separation, and what ``cluster`` does."""
    members = np.array([squared_distances(side, centres).argmin(axis=1) for side in windows])
    used = np.unique(members[0])
    groups = [_Cluster(windows[0], members, [k]) for k in used]
    separation = cache(_Cluster.separation)
    least = 0.0
    while len(groups) > 1:
        a, b = min(combinations(groups, 2), key=lambda pair: separation(*pair))
        if len(groups) <= count and separation(a, b) > 1e-9:
            least = separation(a, b)
            break
        groups = [group for group in groups if group not in (a, b)]
        groups.append(_Cluster(windows[0], members, a.parts + b.parts))
    texture_of = np.empty(len(centres), np.intp)
    for texture, group in enumerate(sorted(groups, key=lambda group: -group.size)):
        texture_of[group.parts] = texture
    return least, centres[used], texture_of[used]


class _Cluster:
    """The points of some k-means clusters, as a Gaussian, and the clusters of their neighbours."""

    def __init__(self, points: Floats, members: Codes, parts: list[int]) -> None:
        own = np.isin(members[0], parts)
        self.parts, self.size, self.mean = parts, np.count_nonzero(own), points[own].mean(axis=0)
        ridge = 0.2 + 30 / self.size  # a few overlapping windows understate a texture's spread
        self.spread = np.cov(points[own].T, bias=True) + ridge * np.eye(points.shape[1])
        self.contacts = np.bincount(members[1:, own].ravel(), minlength=members.max() + 1)

    def separation(self, other: "_Cluster") -> float:
        """Fisher's criterion, lowered for slivers and for clusters that mingle in the image."""
        gap = self.mean - other.mean
        fisher = gap @ np.linalg.solve(self.spread + other.spread, gap)
        size = 1 / (1 / self.size + 1 / other.size + 1 / _AMPLE_WINDOWS)
        contacts = (self.contacts[other.parts].sum() + other.contacts[self.parts].sum()) / 2
        mingling = min(contacts / (4 * min(self.size, other.size)), 0.9)
        return float(np.log1p(fisher) * size**0.3 * (1 - mingling) ** 2)
