"""An image's features: its similarities to some of the training images.

They are Gaussian ones between local vectors, to the landmarks, and ones from the Radon keys'
distance, to the anchors.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._utils.threads import even_spans, run_all
from .._utils.types import Codes, Floats, Vectors
from .geometry import squared_distances, squared_lengths

LANDMARKS = 1024
ANCHORS = 256

KERNEL_WIDTH = 0.35  # the mean squared distance between training images, under the metric

_PANELS = 6
_RADON_REACH = 2.0
_LEAST_SPACING = 2e-3  # landmarks that are nearer than this are as good as copies
_WIDEST_SPACING = 26 * KERNEL_WIDTH  # over a window's side, the most that its noise accounts for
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
    as ``landmark_spacings`` gives them, and ``radon_unit`` and ``radon_reach`` as ``radon_scales``.
    """

    centre: Floats
    metric: Floats
    landmarks: Floats
    spacings: Floats
    radon_unit: float
    radon_reach: float

    def in_single_precision(self) -> "Similarity":
        """The same in a form that is twice as fast, and rounds by each vector's batch."""
        names = "centre", "metric", "landmarks"
        single: dict[str, Any] = {name: getattr(self, name).astype(np.float32) for name in names}
        return replace(self, **single)

    def for_smaller_images(self, side: int, trained_on: int) -> "Similarity":
        """The same for images of a smaller side than it was trained on, which scatter more."""
        widened = np.minimum(self.spacings * (trained_on / side) ** 2, _WIDEST_SPACING / side)
        return replace(self, spacings=np.maximum(self.spacings, widened))

    def points(self, vectors: Vectors) -> Floats:
        """The vectors in the landmarks' space, where distances are Euclidean."""
        centred = vectors - self.centre
        return np.hstack([centred[:, : len(panel)] @ panel for panel in self._panels])

    @cached_property
    def _panels(self) -> list[Floats]:
        """The metric's columns in a few groups, without the zeros below a triangular one."""
        panels = np.array_split(self.metric, _PANELS, axis=1)
        heights = (np.flatnonzero(panel.any(axis=1)).max(initial=0) + 1 for panel in panels)
        return [panel[:height].copy() for panel, height in zip(panels, heights, strict=True)]

    @cached_property
    def _landmark_squares(self) -> Floats:
        return squared_lengths(self.landmarks)

    def features(self, vectors: Vectors, distances: Floats | None) -> tuple[Floats, Floats]:
        """The features, and how familiar each image is: 1 near a landmark, falling to 0."""
        local = squared_distances(self.points(vectors), self.landmarks, self._landmark_squares)
        local = local.astype(np.float64, copy=False)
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


def radon_scales(among_anchors: Floats, groups: Codes) -> tuple[float, float]:
    """The median distance between anchors, and how far from all of them a familiar image may be."""
    nearest = among_anchors.min(
        axis=1, where=groups[:, None] != groups, initial=among_anchors.max()
    )
    reach = _RADON_REACH * np.quantile(nearest, 0.95)
    return float(np.median(among_anchors)) + 1e-6, float(reach) + 1e-6


def landmark_spacings(
    landmarks: Floats, groups: Codes | None = None, n_jobs: int | None = 1
) -> Floats:
    """The squared distance at which another specimen is to be expected near each landmark.

    It is the geometric mean of the distance to the nearest landmark of another group, and of that
    distance's median, as one neighbour alone is a noisy guide.
    """

    def least(some: slice) -> Floats:
        apart = squared_distances(landmarks[some], landmarks)
        related = apart < _LEAST_SPACING if groups is None else groups[some, None] == groups
        return np.asarray(apart.min(axis=1, where=~related, initial=KERNEL_WIDTH))

    parts = run_all(least, even_spans(len(landmarks), LANDMARKS // 4), n_jobs)
    nearest = np.concatenate(parts).clip(_LEAST_SPACING)
    return np.asarray(np.sqrt(nearest * np.median(nearest)))
