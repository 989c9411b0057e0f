"""Clustering a sample of windows into textures.

A texture, however small, is told from noise by neighbours that agree.
"""

from contextlib import suppress
from functools import cache
from itertools import combinations
from operator import itemgetter

import numpy as np
from scipy.cluster.vq import ClusterError, kmeans2
from scipy.linalg import eigh

from .._scenes.sampling import Sample
from .._utils.threads import even_spans, run_all, spans
from .._utils.types import Codes, Floats, Mask, Vectors
from .geometry import k_means_step, squared_distances, squared_lengths

_UNIFORM_SHARE = 0.8  # of the windows, taken to lie within one texture
_REMOTE_ROUGHNESS = 2.5  # the most that passes as uniform, over the squared distance from the bulk
_SPARE_CLUSTERS, _REMOTE_CLUSTERS = 5, 3
_AMPLE_WINDOWS = 60  # more than about this many do not make a cluster more of a texture
_ATTEMPTS = 5
_TASK_WINDOWS = 1024


def slow_directions(sample: Sample, count: int, n_jobs: int | None) -> tuple[Vectors, Sample]:
    """Find the directions in which windows differ across the image but not from their neighbours.

    Returns the projection onto ``count`` such directions, and the projected windows that are
    uniform: so like their neighbours that they must lie within one texture.
    """
    vectors, size = sample.vectors, sample.vectors.shape[1]
    uniform = _uniform(sample, n_jobs)
    for _ in range(2):
        noise, spread = _covariances(Sample(vectors, sample.sides[:, uniform]), n_jobs)
        noise += (0.3 * np.trace(noise) / size + 1e-6) * np.eye(size)
        projection = eigh(spread, noise, subset_by_index=(size - count, size - 1))[1]
        projection = projection.astype(np.float32)
        projected = Sample((vectors @ projection).astype(np.float64), sample.sides)
        uniform = _uniform(projected, 1)
    return projection, projected._replace(sides=sample.sides[:, uniform])


def _covariances(sample: Sample, n_jobs: int | None) -> Floats:
    """Those of the changes across the windows, and of the windows themselves."""
    count = sample.sides.shape[1]
    mean = (np.bincount(sample.sides[0], minlength=len(sample.vectors)) / count).astype(np.float32)
    mean = mean @ sample.vectors

    def scatters(some: slice) -> Floats:
        changes = sample.changes(some).reshape(-1, len(mean))
        centred = sample.vectors[sample.sides[0, some]] - mean
        return np.array([changes.T @ changes / 2, centred.T @ centred], np.float64)

    return np.asarray(sum(run_all(scatters, even_spans(count, _TASK_WINDOWS), n_jobs)) / count)


def _uniform(sample: Sample, n_jobs: int | None) -> Mask:
    """The smoothest windows, and those of a rough texture that stands far from the rest."""
    vectors, sides = sample

    def medians(entries: slice) -> Floats:
        own = np.ascontiguousarray(vectors[sides[0], entries].T)
        return np.asarray(np.sort(own)[:, own.shape[1] // 2])

    def measure(some: slice) -> Floats:
        changes = sample.changes(some)
        return np.asarray(np.einsum("aij,aij->i", changes, changes))

    middle = np.concatenate(run_all(medians, spans(vectors.shape[1], 64), n_jobs))
    roughness = np.concatenate(run_all(measure, even_spans(sides.shape[1], _TASK_WINDOWS), n_jobs))
    remoteness = squared_lengths(vectors - middle)[sides].min(axis=0)
    usual = np.quantile(roughness, _UNIFORM_SHARE)
    return np.asarray(roughness <= np.maximum(usual, _REMOTE_ROUGHNESS * remoteness))


def cluster(sample: Sample, count: int, n_jobs: int | None) -> tuple[Floats, Codes]:
    """Return clusters' centres and the texture of each, numbered by falling size.

    k-means alone would rather split a varied texture than part two similar ones, so it makes
    spare clusters, and the least distinct are merged until ``count`` textures are left. Of a few
    attempts, the one whose closest textures are the most distinct stands.
    """

    def attempt(seed: int) -> tuple[float, Floats, Codes]:
        return _merged(sample, _centres(sample, count + _SPARE_CLUSTERS, seed), count)

    attempts = run_all(attempt, range(_ATTEMPTS), n_jobs)
    return max(attempts, key=itemgetter(0))[1:]


def _centres(sample: Sample, count: int, seed: int) -> Floats:
    """About ``count`` centres by k-means, and a few for small regions that it would pass over."""
    rng = np.random.default_rng(seed)
    points = sample.vectors[sample.sides[0]]
    points += rng.normal(0, 1e-6, points.shape)  # k-means++ needs distinct points
    centres = points.mean(axis=0, keepdims=True)
    if len(points) > 1:
        with suppress(ClusterError):
            wanted = min(count, len(points))
            centres = kmeans2(points, wanted, 15, minit="++", missing="raise", seed=rng)[0]
    for _ in range(_REMOTE_CLUSTERS):
        least = squared_distances(centres, sample.vectors).min(axis=0)
        farthest = sample.sides[:, least[sample.sides].min(axis=0).argmax()]
        centres = np.vstack([centres, sample.vectors[farthest].mean(axis=0)])
    for _ in range(3):
        centres = k_means_step(points, centres)[1]
    return np.asarray(centres)


def _merged(sample: Sample, centres: Floats, count: int) -> tuple[float, Floats, Codes]:
    """Merge clusters into textures; returns their least separation, and what ``cluster`` does."""
    members = squared_distances(sample.vectors, centres).argmin(axis=1)[sample.sides]
    used, points = np.unique(members[0]), sample.vectors[sample.sides[0]]
    groups = [_Cluster(points, members, [k]) for k in used]
    separation = cache(_Cluster.separation)
    least = 0.0
    while len(groups) > 1:
        a, b = min(combinations(groups, 2), key=lambda pair: separation(*pair))
        if len(groups) <= count and separation(a, b) > 1e-9:
            least = separation(a, b)
            break
        groups = [group for group in groups if group not in (a, b)]
        groups.append(_Cluster(points, members, a.parts + b.parts))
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
