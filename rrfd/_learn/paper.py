"""The paper's classifier, once it is fitted."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._features.describing import as_descriptors
from .._features.descriptors import Descriptors
from .._features.distances import pairwise_distances
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_choice, check_positive
from .._utils.types import Floats

# The paper's own settings.
PAPER_PROJECTION = "sum"
PAPER_ILLUMINATION = "paper"
PAPER_SIGMA = 55.0


def check_kernel_options(illumination: object, sigma: object) -> None:
    check_choice("illumination", illumination, kernels.ILLUMINATIONS)
    if sigma != "median":
        check_positive('sigma, if not "median",', sigma)


@dataclass(frozen=True)
class DistanceKernel:
    """Similarities to the training images. ``width`` is 2 σ², or the median distance."""

    training: Descriptors
    illumination: str
    sigma: float | str
    width: float

    def __post_init__(self) -> None:
        check_kernel_options(self.illumination, self.sigma)

    @classmethod
    def fit(
        cls, training: Descriptors, illumination: str, sigma: float | str, n_jobs: int | None
    ) -> tuple[Self, Floats]:
        """The kernel, and its matrix among the training images."""
        distances = pairwise_distances(training, None, illumination, n_jobs)
        if sigma == "median":
            apart = distances[distances > 0]
            width = float(np.median(apart)) if apart.size else 1.0
        else:
            width = 2 * float(sigma) ** 2
        kernel = cls(training, illumination, sigma, width)
        return kernel, kernel._of_distances(distances)

    def transform(self, described: Descriptors, n_jobs: int | None) -> Floats:
        distances = pairwise_distances(described, self.training, self.illumination, n_jobs)
        return self._of_distances(distances)

    def _of_distances(self, distances: Floats) -> Floats:
        scaled = distances / self.width
        return np.exp(-(np.sqrt(scaled) if self.sigma == "median" else scaled))


@dataclass(frozen=True)
class PairVotes:
    """A hyperplane for each pair of classes, positive on the side of the first of the pair."""

    classes: NDArray[Any]
    coef: Floats
    intercept: Floats

    def scores(self, points: Floats) -> Floats:
        """Each class's votes, with its margins to break ties; for two, the second's margin."""
        with single_threaded_blas():
            margins: Floats = self.coef @ points.T + self.intercept[:, None]
        if len(self.classes) == 2:
            return np.asarray(-margins[0])
        votes, totals = np.zeros((2, len(self.classes), len(points)))
        for (a, b), margin in zip(combinations(range(len(votes)), 2), margins, strict=True):
            votes[a] += margin > 0
            votes[b] += margin <= 0
            totals[a] += margin
            totals[b] -= margin
        return np.transpose(votes + totals / (3 * (1 + np.abs(totals))))

    def predict(self, points: Floats) -> NDArray[Any]:
        scores = self.scores(points)
        best = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes[best])


@dataclass(frozen=True)
class PaperModel:
    """The fitted steps together. ``alphas`` and ``eigenvalues`` are kernel LFDA's."""

    kernel: DistanceKernel
    alphas: Floats
    eigenvalues: Floats
    votes: PairVotes

    def predict(self, images: Any, n_jobs: int | None = None) -> NDArray[Any]:
        described = as_descriptors(images, self.kernel.training.settings, n_jobs)
        similarities = self.kernel.transform(described, n_jobs)
        with single_threaded_blas():
            return self.votes.predict(similarities @ self.alphas)
