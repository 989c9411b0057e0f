"""Linear discriminant analysis with exact leave-one-out scores, and their calibration."""

from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import log_softmax

from .._utils.threads import run, spans
from .._utils.types import Codes, Floats

CHUNK_ROWS = 512


class ClassSummary(NamedTuple):
    """The classes' sizes and means, and the scatter of all rows about their own class's mean."""

    counts: Floats
    means: Floats
    scatter: Floats


def summarise(
    features: Floats, codes: Codes, rows: Codes, count: int, n_jobs: int | None
) -> ClassSummary:
    """Summarise the given rows, a chunk at a time."""
    counts = np.bincount(codes[rows], minlength=count).astype(np.float64)
    members = csr_array(
        (1 / counts[codes[rows]], (codes[rows], rows)), shape=(count, len(features))
    )
    means = members @ features

    def scatter(some: slice) -> Floats:
        residuals = features[rows[some]] - means[codes[rows[some]]]
        return np.asarray(residuals.T @ residuals)

    return ClassSummary(
        counts, means, reduce(iadd, run(scatter, spans(len(rows), CHUNK_ROWS), n_jobs))
    )


def squared_distances(a: Floats, b: Floats) -> Floats:
    squares: Floats = (-2 * a) @ b.T
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.maximum(squares, 0, out=squares)


def whiten(factor: Floats, rows: Floats) -> Floats:
    """Coordinates in which the scatter ``factor @ factor.T`` is the identity.

    Columns beyond the factor's size are left out.
    """
    return np.asarray(
        solve_triangular(factor, rows[:, : len(factor)].T, lower=True, check_finite=False).T
    )


def leave_one_out(points: Floats, centres: Floats, codes: Codes, counts: Floats) -> Floats:
    """Each whitened point's squared distances to the classes, had it not been part of the fit.

    Removing a point moves its class's mean and takes a rank-one term from the scatter, so the
    Sherman-Morrison formula gives the new distances exactly.
    """
    residuals = points - centres[codes]
    growth = counts[codes] / (counts[codes] - 1)
    leverage = np.einsum("ij,ij->i", residuals, residuals)
    along = np.einsum("ij,ij->i", points, residuals)[:, None] - residuals @ centres.T
    slack = np.maximum(1 - growth * leverage, 1e-12)
    distances = squared_distances(points, centres) + (growth / slack)[:, None] * along**2
    distances[np.arange(len(codes)), codes] = growth**2 * leverage / slack
    return np.asarray(distances)


def linear_scores(factor: Floats, means: Floats) -> Floats:
    """Weights, with the bias as their last row, that score each class by -distance² / 2."""
    means = means[:, : len(factor)]
    weights = cho_solve((factor, True), means.T, check_finite=False)
    return np.vstack([weights, -np.einsum("ij,ji->i", means, weights) / 2])


def calibrate(distances: Floats, codes: Codes) -> tuple[float, Floats]:
    """The inverse temperature that gives held-out rows the least log loss, and their losses."""
    rows = np.arange(len(codes))
    scores = (distances.min(axis=1, keepdims=True) - distances) / 2
    gap = 1e-12 - float(np.median(np.partition(scores, -2, axis=1)[:, -2]))
    rivals = np.where(np.arange(scores.shape[1]) == codes[:, None], -np.inf, scores)
    rival = rivals.argmax(axis=1)
    # Label smoothing, of half an error in all, keeps the factor finite when no row is wrong.
    smoothing = 0.5 / (len(codes) + 1)

    def losses(log_factor: float) -> Floats:
        logs = log_softmax(scores * (np.exp(log_factor) / gap), axis=1)
        # Each row's loss is capped, or one outlier would set the factor.
        own = np.maximum(logs[rows, codes], -30)
        return np.asarray(-(1 - smoothing) * own - smoothing * logs[rows, rival])

    best = minimize_scalar(lambda t: losses(t).mean(), bounds=(-4, 6), options={"xatol": 0.02}).x
    return float(np.exp(best) / gap), losses(best)
