"""The metric between local vectors: what counts as a difference between two textures.

Entries are evened out, and the directions in which zoom and a change of camera move a vector are
damped. A kind of change that is what tells two classes apart is left undamped.
"""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.sparse import csr_array

from .._features.embedding import Embedding
from .._utils.threads import run, run_all, spans
from .._utils.types import Codes, Floats, Vectors
from .calibration import calibrate, clearly_best
from .discriminant import CHUNK_ROWS, summarise
from .geometry import squared_distances
from .holding_out import HeldOut
from .similarity import KERNEL_WIDTH, Samples

MOST_TRIED = 256  # training images on which changes of camera are tried

_ZOOM_DAMPING = 125
_MORE_ZOOM_DAMPING = 475  # which, like a change of camera, is given up where it hides a class
_PARTS = ("local", "pooled", "alignment")
# The parts' shares of the variance: the usual ones, and those for classes that have no structure.
_SHARES = [(1, 0.25, 0.1), (1, 0.03, 0.005)]
_BETWEEN_SHARE = 0.15  # of an entry's variance between classes, in the spread that evens it out

# A pair of classes' separation is its mean held-out margin, in that margin's deviations.
_REAL_SEPARATION = 0.5
_AMPLE_SEPARATION = 2.5
_LOST_SHARE = 0.5  # damping hides a pair if it leaves less than this of a real separation
_RESTORED_SHARE = 0.9


class Nuisance(NamedTuple):
    """What the metric needs to know beside the samples."""

    parts: Codes  # the part of the vector that each entry is in, as ``vector_parts`` numbers them
    rows: Codes  # the samples on which the changes of camera were tried
    directions: Vectors  # as ``camera_directions`` gives them


def vector_parts(embedding: Embedding) -> Codes:
    """Number each entry by its part. The few that options add count with the local key."""
    numbers = {name: number for number, name in enumerate(_PARTS)}
    return np.array([numbers.get(name.partition("__")[0], 0) for name in embedding.local_names()])


def fit_metric(
    samples: Samples, codes: Codes, groups: Codes, nuisance: Nuisance, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """The centre and the matrix that make ``(vector - centre) @ matrix`` Euclidean."""
    vectors, count = samples.vectors, len(codes)
    centre = vectors.mean(axis=0, dtype=np.float64)

    def scatters(some: slice) -> Floats:
        both = np.stack([vectors[some] - centre, samples.zooms[some]])
        return np.array([part.T @ part / count for part in both])

    covariance, zoom = reduce(iadd, run(scatters, spans(count, CHUNK_ROWS), n_jobs))
    sizes = np.bincount(codes)
    means = csr_array((1 / sizes[codes], (codes, np.arange(count)))) @ vectors - centre
    scales = partial(_scales, covariance.diagonal(), sizes @ means**2 / count, nuisance.parts)
    basis = _ZOOM_DAMPING * zoom
    if not len(nuisance.directions):
        return centre, _whitening(covariance, scales(_SHARES[0]), basis)
    kinds = run_all(lambda rows: rows.T @ rows, nuisance.directions.astype(np.float64), n_jobs)
    kinds.append(_MORE_ZOOM_DAMPING * zoom)
    tried = vectors[nuisance.rows] - centre, codes[nuisance.rows], groups[nuisance.rows]

    def best_with(shares: tuple[float, ...]) -> _Trial:
        metric = partial(_whitening, covariance, scales(shares))
        return _damp_what_is_safe(basis, kinds, lambda damping: _Trial(metric(damping), *tried))

    attempts = run(best_with, _SHARES, n_jobs)  # one thread makes the second only if it is asked
    first = next(attempts)
    if np.all(first.separations > _AMPLE_SEPARATION):
        return centre, first.matrix
    trials = first, *attempts
    return centre, trials[clearly_best([trial.losses() for trial in trials], first.truth)].matrix


def _whitening(covariance: Floats, scale: Floats, damping: Floats) -> Floats:
    """The matrix that scales the entries, damps a scatter, and gives the kernel's width."""
    total = damping * np.outer(scale, scale)
    # Beside enormous damping, as of images that hardly differ, rounding would lose the identity.
    total[np.diag_indices(len(total))] += 1 + 1e-12 * np.trace(total)
    inverse = dtrtri(np.linalg.cholesky(total).T)[0]
    matrix = scale[:, None] * inverse
    variance = np.sum(covariance @ matrix * matrix)
    return np.asarray(matrix * np.sqrt(KERNEL_WIDTH / (2 * variance + 1e-6)))


def _damp_what_is_safe(
    basis: Floats, kinds: list[Floats], attempt: Callable[[Floats], "_Trial"]
) -> "_Trial":
    """The metric that damps every kind of change, or else those that hide no pair of classes."""
    fully = attempt(basis + sum(kinds))
    damped = fully.separations
    if np.all(damped > _AMPLE_SEPARATION):
        return fully
    best = attempt(basis)
    plain = best.separations
    hidden = (plain > _REAL_SEPARATION) & (damped < _AMPLE_SEPARATION)
    hidden &= damped < _LOST_SHARE * plain
    if not hidden.any():
        return fully
    needed = np.minimum(_RESTORED_SHARE * plain[hidden], 1.5 * _AMPLE_SEPARATION)
    for kind in kinds:
        trial = attempt(basis + kind)
        if np.all(trial.separations[hidden] >= needed):
            basis, best = basis + kind, trial
    return best


def _scales(variances: Floats, between: Floats, parts: Codes, shares: tuple[float, ...]) -> Floats:
    """Factors that even out the entries' spreads, and give each part its share of one."""
    spreads = np.sqrt(np.maximum(variances - (1 - _BETWEEN_SHARE) * between, 0))
    scale = (
        spreads + 0.01 * (np.bincount(parts, spreads) / np.bincount(parts))[parts] + 1e-6
    ) ** -0.5
    used = np.array(shares[: parts.max() + 1])
    totals = np.bincount(parts, variances * scale**2) + 1e-6
    return np.asarray(scale * np.sqrt(used / used.sum() / totals)[parts])


class _Trial:
    """A metric, and the held-out distances to the classes of a quick classifier that uses it."""

    def __init__(self, matrix: Floats, vectors: Floats, codes: Codes, groups: Codes) -> None:
        points = vectors @ matrix
        kernel = np.exp(-squared_distances(points, points))
        classes = summarise(kernel, codes, np.arange(len(codes)), np.ones(codes.max() + 1), 1)
        shrinkage = 0.03 * (1 + 1e-6 - kernel.mean()) * (kernel + 1e-6 * np.eye(len(kernel)))
        held = HeldOut(kernel, codes, groups, classes, 1)
        self.matrix, self.counts, self.truth = matrix, classes.counts, codes[held.rows]
        self.distances = held.distances(lambda rest: np.linalg.cholesky(rest.scatter + shrinkage))

    def losses(self) -> Floats:
        return calibrate(self.distances, self.truth, self.counts)[1]

    @cached_property
    def separations(self) -> Floats:
        """How well each pair of classes is told apart; infinite if too few images are held out."""
        distances, own, count = self.distances, self.truth, len(self.counts)
        margins = np.clip(distances - distances[np.arange(len(own)), own, None], -1e12, 1e12)
        members = np.arange(count)[:, None] == own
        sizes = members.sum(axis=1)[:, None]
        means = members @ margins / np.maximum(sizes, 1)
        variances = members @ (margins - means[own]) ** 2 / np.maximum(sizes - 1, 1)
        separations = (means + means.T) / np.sqrt(2 * (variances + variances.T) + 1e-300)
        judged = (np.minimum(sizes, sizes.T) > 2) & ~np.eye(count, dtype=bool)
        return np.where(judged, separations, np.inf)
