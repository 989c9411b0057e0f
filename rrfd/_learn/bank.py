"""A bank of Gaussians for the good windows of one grid, which can be refitted to any part of them.

Each Gaussian stands for one look of a good part, such as its face, an edge or a glint.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

from .._core import kernels
from .._utils.threads import run_all, spans
from .._utils.types import Codes, Floats, Mask, Vectors
from .geometry import k_means_step, squared_lengths

_MOST_GAUSSIANS = (4, 8, 16)  # for each grid; finer grids have more windows to score
_WINDOWS_EACH = 150  # the fewest, on average
_LEAST_WINDOWS = 10
_ROUNDS = 2
_CACHED_WINDOWS = 1024

_SHRINKAGE = 0.2  # the least, of each covariance towards that of all the windows
_RIDGE = 1e-3  # of the mean variance
_LEAST_VARIANCE = 4e-4  # or a very even surface would make an alarm of any change of 2 %
_PRIOR_WINDOWS = 100  # what the next finer grid's covariance is worth
_PRIOR_SCALE = 1 / 3
_SPREAD_POWER = 0.5  # at 1, a wide Gaussian's distances would grow in step with its width


class GoodWindows:
    """One grid's windows, divided among Gaussians.

    ``finer`` is the next finer grid's pooled covariance, and ``emphasis`` weighs the whitened
    entries.
    """

    def __init__(self, vectors: Vectors, grid: int, finer: Floats | None, emphasis: Floats) -> None:
        self.emphasis, self.centre = emphasis, vectors.mean(axis=0)
        self.vectors = vectors - self.centre
        count = int(np.clip(len(vectors) // _WINDOWS_EACH, 1, _MOST_GAUSSIANS[grid]))
        self.members = _k_means(self.vectors, count)
        for _ in range(_ROUNDS):
            means, factors, spreads, _ = self._gaussians(np.ones(len(vectors), bool), finer, 1)
            squares = _squares(self.vectors, means, factors)
            self.members = (squares + 2 * vectors.shape[1] * np.log(spreads)).argmin(axis=1)

    def bank(self, kept: Mask, finer: Floats | None, n_jobs: int | None) -> tuple[Vectors, Floats]:
        """The whiteners of these windows alone, and their pooled covariance.

        ``whiteners[k] @ [1, *vector]`` is the vector's offset from Gaussian k, in its own units.
        Those are scaled so that the median good window is at distance one.
        """
        means, factors, spreads, pooled = self._gaussians(kept, finer, n_jobs)
        factors *= spreads[:, None, None] ** _SPREAD_POWER * self.emphasis[:, None]
        some = self.vectors[np.flatnonzero(kept)[:: 1 + np.count_nonzero(kept) // 512]]
        usual = np.median(_squares(some, means, factors).min(axis=1)) ** 0.5
        factors /= max(usual, 1)  # which is less only if the windows are all alike
        offsets = factors @ -(means + self.centre)[..., None]
        padding = (0, 0), (0, -len(pooled) % kernels.BLOCK_ROWS), (0, 0)
        return np.pad(np.concatenate([offsets, factors], 2, dtype=np.float32), padding), pooled

    def _gaussians(
        self, kept: Mask, finer: Floats | None, n_jobs: int | None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The means, the covariances' inverse factors, their spreads, and the pooled covariance.

        A spread is the geometric mean of a Gaussian's deviations, over that of the pooled ones.
        """
        size = self.vectors.shape[1]

        def measure(k: int) -> tuple[int, Floats, Floats]:
            return moments(self.vectors[kept & (self.members == k)])

        present = np.flatnonzero(np.bincount(self.members[kept])).tolist()
        counts, means, scatters = map(
            np.array, zip(*run_all(measure, present, n_jobs), strict=True)
        )
        apart = means - counts @ means / counts.sum()
        scatter = scatters.sum(axis=0) + apart.T * counts @ apart
        pooled = pooled_covariance(counts.sum(), scatter, finer)
        floor = (_RIDGE * pooled.trace() / size + _LEAST_VARIANCE) * np.eye(size)

        used = counts >= min(_LEAST_WINDOWS, counts.max())
        counts = counts[used, None, None]
        shrinkage = np.maximum(_SHRINKAGE, 2 * size / (counts + 2 * size))
        covariances = (1 - shrinkage) * scatters[used] / counts + shrinkage * (pooled + floor)
        lower = np.linalg.cholesky([pooled + floor, *covariances])
        spreads = np.exp(np.log(lower.diagonal(axis1=1, axis2=2)).mean(axis=1))
        factors = np.array([dtrtri(factor, lower=True)[0] for factor in lower[1:]])
        return means[used], factors, spreads[1:] / spreads[0], pooled


def moments(vectors: Vectors) -> tuple[int, Floats, Floats]:
    """The count, the mean and the scatter."""
    centred = vectors.astype(np.float64)
    centred -= (mean := np.ones(len(vectors)) @ centred / len(vectors))
    return len(vectors), mean, centred.T @ centred


def pooled_covariance(count: int, scatter: Floats, finer: Floats | None) -> Floats:
    """The covariance of all a grid's windows, drawn towards that of the next finer grid."""
    prior = np.diag(scatter.diagonal()) / count if finer is None else _PRIOR_SCALE * finer
    return np.asarray((scatter + _PRIOR_WINDOWS * prior) / (count + _PRIOR_WINDOWS))


def _squares(vectors: Vectors, means: Floats, factors: Floats) -> Floats:
    """Each vector's squared distance from each Gaussian."""
    gaussians = list(zip(means.astype(np.float32), factors.astype(np.float32), strict=True))

    def measure(some: slice) -> Floats:
        whitened = ((vectors[some] - mean) @ factor.T for mean, factor in gaussians)
        return np.column_stack(list(map(squared_lengths, whitened)))

    return np.concatenate(list(map(measure, spans(len(vectors), _CACHED_WINDOWS))))


def _k_means(vectors: Vectors, count: int) -> Codes:
    centres = np.random.default_rng(0).choice(vectors, count, replace=False)
    for _ in range(8):
        nearest, centres = k_means_step(vectors, centres)
    return nearest
