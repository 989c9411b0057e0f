"""Linear discriminant analysis with exact held-out scores."""

from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.sparse import csr_array

from .._utils.threads import run, spans
from .._utils.types import Codes, Floats
from .geometry import squared_distances

CHUNK_ROWS = 512


class ClassSummary(NamedTuple):
    """The classes' sizes and means, and the scatter of all rows about their own class's mean.

    A row counts in the scatter with its class's entry in ``weights``.
    """

    counts: Floats
    weights: Floats
    means: Floats
    scatter: Floats


def summarise(
    features: Floats, codes: Codes, rows: Codes, weights: Floats, n_jobs: int | None
) -> ClassSummary:
    """Summarise the given rows, a chunk at a time. ``weights`` has an entry for each class."""
    counts = np.bincount(codes[rows], minlength=len(weights)).astype(np.float64)
    members = csr_array(
        (1 / counts[codes[rows]], (codes[rows], rows)), shape=(len(weights), len(features))
    )
    means = members @ features

    def scatter(some: slice) -> Floats:
        own = codes[rows[some]]
        residuals = features[rows[some]] - means[own]
        residuals *= np.sqrt(weights[own, None])
        return np.asarray(residuals.T @ residuals)

    total = reduce(iadd, run(scatter, spans(len(rows), CHUNK_ROWS), n_jobs))
    return ClassSummary(counts, weights, means, total)


def leave_group_out(
    points: Floats, centres: Floats, codes: Codes, groups: Codes, classes: ClassSummary
) -> Floats:
    """Each whitened point's squared distances to the classes, had its group not been in the fit.

    The points hold whole groups, each of one class. Removing m of a class's n points, whose
    residuals are R, moves its mean and takes ``w Rᵀ (I + 11ᵀ / (n - m)) R`` from the scatter. The
    Woodbury identity then gives the new distances exactly.
    """
    distances = np.empty((len(points), len(centres)))
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)[groups]
    for size in np.unique(sizes):  # groups of one size are solved together
        rows = order[sizes[order] == size].reshape(-1, size)
        own, members = codes[rows[:, 0]], points[rows]
        count, weight = classes.counts[own, None, None], classes.weights[own, None, None]
        residuals = members - centres[own, None]
        gram = residuals @ residuals.transpose(0, 2, 1)
        inverse = np.linalg.inv((np.eye(size) - 1 / count) / weight - gram + 1e-12 * np.eye(size))
        # The product of each residual with each member's offset from each class's mean.
        with_centres = (residuals.reshape(rows.size, -1) @ centres.T).reshape(*rows.shape, 1, -1)
        along = (residuals @ members.transpose(0, 2, 1))[..., None] - with_centres
        plain = squared_distances(members.reshape(rows.size, -1), centres).reshape(*rows.shape, -1)
        moved = np.eye(size) + 1 / (count - size)  # from residuals to offsets from the new mean
        along[np.arange(len(own)), ..., own] = gram @ moved
        plain[np.arange(len(own)), :, own] = np.sum(moved * (gram @ moved), axis=1)
        flat = along.reshape(*rows.shape, -1)
        distances[rows] = plain + np.sum(flat * (inverse @ flat), axis=1).reshape(plain.shape)
    return distances


def linear_scores(factor: Floats, means: Floats) -> Floats:
    """Weights, with the bias as their last row, that score each class by -distance² / 2."""
    means = means[:, : len(factor)]
    weights = cho_solve((factor, True), means.T, check_finite=False)
    return np.vstack([weights, -np.einsum("ij,ji->i", means, weights) / 2])
