"""An image's features: its similarities to some of the training images.

They are Gaussian ones between local vectors, to the landmarks, and ones from the Radon keys'
distance, to the anchors.
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from .._utils.threads import run, spans
from .._utils.types import Codes, Floats, Vectors
from .discriminant import CHUNK_ROWS, squared_distances

LANDMARKS = 1024
ANCHORS = 256

_KERNEL_WIDTH = 0.25  # the mean squared distance between training images, under the metric
_ZOOM_DAMPING = 125
_LEAST_SPACING = 2e-3  # landmarks that are nearer than this are as good as copies
_REACH = 2.0  # images within this many spacings of a landmark are familiar


class Samples(NamedTuple):
    """What fitting needs of each training image."""

    vectors: Vectors
    zooms: Vectors  # the direction in which zooming moves each vector
    distances: Floats  # of the Radon keys, to the anchors; without anchors, it has no columns

    def take(self, rows: Codes) -> "Samples":
        return Samples._make(part[rows] for part in self)


@dataclass(frozen=True)
class Similarity:
    """Features from local vectors and from distances to the anchors.

    A vector is compared with the landmarks after ``(vector - centre) @ metric``. ``spacings`` are
    as ``landmark_spacings`` gives them, and ``radon_unit`` is the median distance between anchors.
    """

    centre: Floats
    metric: Floats
    landmarks: Floats
    spacings: Floats
    radon_unit: float

    def features(self, vectors: Vectors, distances: Floats | None) -> tuple[Floats, Floats]:
        """The features, and how familiar each image is: 1 near a landmark, falling to 0."""
        local = squared_distances((vectors - self.centre) @ self.metric, self.landmarks)
        excess = np.maximum((local / self.spacings).min(axis=1) / _REACH, 1)
        both = (
            local if distances is None else np.hstack([local, np.sqrt(distances / self.radon_unit)])
        )
        return np.exp(np.negative(both, out=both), out=both), excess**-2


def spread_over_classes(codes: Codes, count: int) -> Codes:
    """Up to ``count`` rows, taken from the classes in turn, in a fixed shuffled order."""
    order = np.random.RandomState(0).permutation(len(codes))  # a stream that NumPy never changes
    order = order[np.argsort(codes[order], kind="stable")]
    rank = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return np.asarray(order[np.argsort(rank, kind="stable")[:count]])


def fit_similarity(
    samples: Samples, landmarks: Codes, groups: Codes, radon_unit: float, n_jobs: int | None
) -> Similarity:
    centre, metric = _fit_metric(samples, n_jobs)
    points = (samples.vectors[landmarks] - centre) @ metric
    spacings = landmark_spacings(points, groups[landmarks])
    return Similarity(centre, metric, points, spacings, radon_unit)


def landmark_spacings(landmarks: Floats, groups: Codes | None = None) -> Floats:
    """The squared distance at which another specimen is to be expected near each landmark.

    It is the geometric mean of the distance to the nearest landmark of another group, and of that
    distance's median, as one neighbour alone is a noisy guide.
    """
    apart = squared_distances(landmarks, landmarks)
    related = apart < _LEAST_SPACING if groups is None else groups[:, None] == groups
    nearest = apart.min(axis=1, where=~related, initial=_KERNEL_WIDTH).clip(_LEAST_SPACING)
    return np.asarray(np.sqrt(nearest * np.median(nearest)))


def _fit_metric(samples: Samples, n_jobs: int | None) -> tuple[Floats, Floats]:
    """The centre and the metric of ``Similarity``: even out the spreads, then damp zoom."""
    vectors, count = samples.vectors, len(samples.vectors)
    centre = vectors.mean(axis=0, dtype=np.float64)

    def scatters(some: slice) -> Floats:
        both = np.stack([vectors[some] - centre, samples.zooms[some]])
        return np.array([part.T @ part / count for part in both])

    covariance, zoom = reduce(iadd, run(scatters, spans(count, CHUNK_ROWS), n_jobs))
    spread = np.sqrt(covariance.diagonal())
    scale = (spread + 0.01 * spread.mean() + 1e-6) ** -0.5
    zoom *= np.outer(scale, scale) * (_ZOOM_DAMPING / (np.sum((spread * scale) ** 2) + 1e-6))
    metric = solve_triangular(
        np.linalg.cholesky(np.eye(len(zoom)) + zoom), np.diag(scale), lower=True
    ).T
    variance = np.sum(covariance @ metric * metric)
    return centre, metric * np.sqrt(_KERNEL_WIDTH / (2 * variance + 1e-6))
