"""A bank of Gaussians for the good windows of one grid, which can be refitted to any part of them.

Each Gaussian stands for one look of a good part, such as its face, an edge or a glint.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri

from .._core import kernels
from .._utils.threads import run, spans
from .._utils.types import Codes, Floats, Mask, Vectors
from .geometry import squared_distances, squared_lengths

_MOST_GAUSSIANS = (4, 8, 16)  # for each grid; finer grids have more windows to score
_WINDOWS_EACH = 150  # the fewest, on average
_LEAST_WINDOWS = 10
_ROUNDS = 2
_TASK_WINDOWS = 1024

_SHRINKAGE = 0.2  # the least, of each covariance towards that of all the windows
_RIDGE = 1e-3  # of the mean variance
_LEAST_VARIANCE = 4e-4  # or a very even surface would make an alarm of any change of 2 %
_PRIOR_WINDOWS = 100  # what the next finer grid's covariance is worth
_PRIOR_SCALE = 1 / 3
_SPREAD_POWER = 0.5  # at 1, a wide Gaussian's distances would grow in step with its width


class Bank(NamedTuple):
    """``whiteners[k] @ [1, *vector]`` is the vector's offset from Gaussian k, in its own units.

    Those are scaled so that the median good window is at distance one. ``pooled`` is the
    covariance of all the windows.
    """

    whiteners: Vectors
    pooled: Floats


class GoodWindows:
    """One grid's windows, divided among Gaussians.

    ``finer`` is the next finer grid's bank, and ``emphasis`` weighs the whitened entries.
    """

    def __init__(
        self, vectors: Vectors, grid: int, finer: Bank | None, emphasis: Floats, n_jobs: int | None
    ) -> None:
        self.emphasis, self.n_jobs = emphasis, n_jobs
        self.centre = vectors.mean(axis=0)
        self.vectors = vectors - self.centre
        count = int(np.clip(len(vectors) // _WINDOWS_EACH, 1, _MOST_GAUSSIANS[grid]))
        self.members = _k_means(self.vectors, count, n_jobs)
        for _ in range(_ROUNDS):
            means, factors, spreads, _ = self._gaussians(np.ones(len(vectors), bool), finer)
            squares = _squares(self.vectors, means, factors, n_jobs)
            self.members = (squares + 2 * vectors.shape[1] * np.log(spreads)).argmin(axis=1)

    def bank(self, kept: Mask, finer: Bank | None) -> Bank:
        """The bank of these windows alone."""
        means, factors, spreads, pooled = self._gaussians(kept, finer)
        factors *= spreads[:, None, None] ** _SPREAD_POWER * self.emphasis[:, None]
        some = self.vectors[kept][:: 1 + np.count_nonzero(kept) // 512]
        usual = np.median(_squares(some, means, factors, 1).min(axis=1)) ** 0.5
        factors /= max(usual, 1)  # which is less only if the windows are all alike
        offsets = factors @ -(means + self.centre)[..., None]
        padding = (0, 0), (0, -len(pooled) % kernels.BLOCK_ROWS), (0, 0)
        return Bank(
            np.pad(np.concatenate([offsets, factors], 2, dtype=np.float32), padding), pooled
        )

    def _gaussians(self, kept: Mask, finer: Bank | None) -> tuple[Floats, Floats, Floats, Floats]:
        """The means, the covariances' inverse factors, their spreads, and the pooled covariance.

        A spread is the geometric mean of a Gaussian's deviations, over that of the pooled ones.
        """
        size = self.vectors.shape[1]
        parts = (kept & (self.members == k) for k in np.unique(self.members[kept]))
        moments = run(lambda part: _moments(self.vectors[part]), parts, self.n_jobs)
        counts, means, scatters = map(np.array, zip(*moments, strict=True))
        apart = means - counts @ means / counts.sum()
        scatter = scatters.sum(axis=0) + apart.T * counts @ apart
        prior = _PRIOR_SCALE * finer.pooled if finer else np.diag(scatter.diagonal()) / counts.sum()
        pooled = (scatter + _PRIOR_WINDOWS * prior) / (counts.sum() + _PRIOR_WINDOWS)
        floor = (_RIDGE * pooled.trace() / size + _LEAST_VARIANCE) * np.eye(size)

        used = counts >= min(_LEAST_WINDOWS, counts.max())
        counts = counts[used, None, None]
        shrinkage = np.maximum(_SHRINKAGE, 2 * size / (counts + 2 * size))
        covariances = (1 - shrinkage) * scatters[used] / counts + shrinkage * (pooled + floor)
        lower = np.linalg.cholesky([pooled + floor, *covariances])
        spreads = np.exp(np.log(lower.diagonal(axis1=1, axis2=2)).mean(axis=1))
        factors = np.array([dtrtri(factor, lower=True)[0] for factor in lower[1:]])
        return means[used], factors, spreads[1:] / spreads[0], pooled


def _moments(vectors: Vectors) -> tuple[int, Floats, Floats]:
    mean = vectors.mean(axis=0, dtype=np.float64)
    centred = vectors - mean
    return len(vectors), mean, centred.T @ centred


def _squares(vectors: Vectors, means: Floats, factors: Floats, n_jobs: int | None) -> Floats:
    """Each vector's squared distance from each Gaussian."""
    gaussians = list(zip(means.astype(np.float32), factors.astype(np.float32), strict=True))

    def measure(some: slice) -> Floats:
        whitened = ((vectors[some] - mean) @ factor.T for mean, factor in gaussians)
        return np.column_stack(list(map(squared_lengths, whitened)))

    return np.concatenate(list(run(measure, spans(len(vectors), _TASK_WINDOWS), n_jobs)))


def _k_means(vectors: NDArray[Any], count: int, n_jobs: int | None) -> Codes:
    centres = np.random.default_rng(0).choice(vectors, count, replace=False)

    def assign(some: slice) -> tuple[Codes, Floats]:
        nearest = squared_distances(vectors[some], centres).argmin(axis=1)
        return nearest, np.float32(np.arange(len(centres))[:, None] == nearest) @ vectors[some]

    for _ in range(8):
        parts, sums = zip(*run(assign, spans(len(vectors), 4 * _TASK_WINDOWS), n_jobs), strict=True)
        used, sizes = np.unique(nearest := np.concatenate(parts), return_counts=True)
        centres = np.sum(sums, axis=0)[used] / sizes[:, None].astype(np.float32)
    return np.asarray(nearest)
