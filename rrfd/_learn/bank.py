"""A bank of Gaussians for the good windows of one grid, which can be refitted to any part of them.

Each Gaussian stands for one look of a good part, such as its face, an edge or a glint.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

from .._core import kernels
from .._utils.threads import spans
from .._utils.types import Codes, Floats, Mask, Vectors
from .geometry import k_means_step, squared_lengths

_MOST_GAUSSIANS = (4, 8, 16)  # for each grid; finer grids have more windows to score
_WINDOWS_EACH = 150  # the fewest, on average
_LEAST_WINDOWS = 10
_ROUNDS = 2
_CACHED_WINDOWS = 256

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
        everyone = np.ones(len(vectors), bool)
        for _ in range(_ROUNDS):
            means, factors, spreads, _ = _gaussians(self._sums(everyone), finer)
            squares = _squares(self.vectors, means, factors)
            self.members = (squares + 2 * vectors.shape[1] * np.log(spreads)).argmin(axis=1)
        self._totals = self._sums(everyone)

    def bank(self, kept: Mask, finer: Floats | None) -> tuple[Vectors, Floats]:
        """The whiteners of these windows alone, and their pooled covariance.

        ``whiteners[k] @ [1, *vector]`` is the vector's offset from Gaussian k, in its own units.
        Those are scaled so that the median good window is at distance one.
        """
        means, factors, spreads, pooled = _gaussians(self._totals - self._sums(~kept), finer)
        factors *= spreads[:, None, None] ** _SPREAD_POWER * self.emphasis[:, None]
        some = self.vectors[np.flatnonzero(kept)[:: 1 + np.count_nonzero(kept) // 512]]
        usual = np.median(_squares(some, means, factors).min(axis=1)) ** 0.5
        factors /= max(usual, 1)  # which is less only if the windows are all alike
        offsets = factors @ -(means + self.centre)[..., None]
        padding = (0, 0), (0, -len(pooled) % kernels.BLOCK_ROWS), (0, 0)
        return np.pad(np.concatenate([offsets, factors], 2, dtype=np.float32), padding), pooled

    def _sums(self, chosen: Mask) -> Floats:
        """The ``product_sums`` of each Gaussian's windows, among these."""
        parts = (chosen & (self.members == k) for k in range(self.members.max() + 1))
        return np.array([product_sums(self.vectors[part]) for part in parts])


def _gaussians(sums: Floats, finer: Floats | None) -> tuple[Floats, Floats, Floats, Floats]:
    """The means, the covariances' inverse factors, their spreads, and the pooled covariance.

    A spread is the geometric mean of a Gaussian's deviations, over that of the pooled ones.
    """
    pooled = pooled_covariance(sums.sum(axis=0), finer)
    size = len(pooled)
    floor = (_RIDGE * pooled.trace() / size + _LEAST_VARIANCE) * np.eye(size)
    sums = sums[sums[:, 0, 0] >= min(_LEAST_WINDOWS, sums[:, 0, 0].max())]
    shrinkage = np.maximum(_SHRINKAGE, 2 * size / (sums[:, :1, :1] + 2 * size))
    covariances = (1 - shrinkage) * _covariance(sums) + shrinkage * (pooled + floor)
    lower = np.linalg.cholesky([pooled + floor, *covariances])
    spreads = np.exp(np.log(lower.diagonal(axis1=1, axis2=2)).mean(axis=1))
    factors = np.array([dtrtri(factor, lower=True)[0] for factor in lower[1:]])
    return sums[:, 0, 1:] / sums[:, 0, :1], factors, spreads[1:] / spreads[0], pooled


def product_sums(vectors: Vectors) -> Floats:
    """The sums of the products of ``[1, *vector]``, from which a part's can be taken."""
    rows = np.ones((len(vectors), 1 + vectors.shape[1]))
    rows[:, 1:] = vectors
    return rows.T @ rows


def _covariance(sums: Floats) -> Floats:
    means = sums / sums[..., :1, :1]
    return means[..., 1:, 1:] - means[..., 1:, :1] * means[..., :1, 1:]


def pooled_covariance(sums: Floats, finer: Floats | None) -> Floats:
    """The covariance of all a grid's windows, drawn towards that of the next finer grid."""
    own, share = _covariance(sums), _PRIOR_WINDOWS / (sums[0, 0] + _PRIOR_WINDOWS)
    prior = np.diag(own.diagonal()) if finer is None else _PRIOR_SCALE * finer
    return np.asarray(own + share * (prior - own))


def _squares(vectors: Vectors, means: Floats, factors: Floats) -> Floats:
    """Each vector's squared distance from each Gaussian."""
    stacked = np.ascontiguousarray(np.vstack(list(factors)).T, np.float32)
    offsets = (factors @ means[..., None]).astype(np.float32).ravel()

    def measure(some: slice) -> Floats:
        whitened = vectors[some] @ stacked
        whitened -= offsets
        return squared_lengths(whitened.reshape(-1, means.shape[1])).reshape(-1, len(means))

    return np.concatenate(list(map(measure, spans(len(vectors), _CACHED_WINDOWS))))


def _k_means(vectors: Vectors, count: int) -> Codes:
    centres = np.random.default_rng(0).choice(vectors, count, replace=False)
    for _ in range(8):
        nearest, centres = k_means_step(vectors, centres)
    return nearest
