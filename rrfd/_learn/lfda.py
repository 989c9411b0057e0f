"""The mathematics of kernel local Fisher discriminant analysis (M. Sugiyama, JMLR 8, 2007)."""

import numpy as np
from scipy.linalg import solve_triangular

from .._utils.types import Codes, Floats


def lfda_directions(
    kernel: Floats, codes: Codes, neighbours: int, epsilon: float, count: int
) -> tuple[Floats, Floats]:
    """The ``count`` largest eigenvalues and their vectors, each with its largest entry positive."""
    values, vectors = _solve(*_scatters(kernel, codes, neighbours), epsilon, count)
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(count)])


def _solve(between: Floats, within: Floats, epsilon: float, count: int) -> tuple[Floats, Floats]:
    """The largest generalised eigenvalues, falling, and their vectors.

    SciPy's ``eigh`` does this in one call, but keeps the GIL, and with it Ctrl-C, for all of it.
    """
    # The second term keeps rounding from making a large kernel's scatter indefinite.
    within[np.diag_indices(len(within))] += epsilon + 1e-13 * np.trace(within)
    factor = np.linalg.cholesky(within)
    half = solve_triangular(factor, between, lower=True)
    values, vectors = np.linalg.eigh(solve_triangular(factor, half.T, lower=True))
    best = np.arange(-1, -count - 1, -1)
    directions = solve_triangular(factor.T, vectors[:, best])
    return np.asarray(values[best]), np.ascontiguousarray(directions)


def _scatters(kernel: Floats, codes: Codes, neighbours: int) -> tuple[Floats, Floats]:
    """K Lb K and K Lw K. Both Laplacians are constant but for a block for each class."""
    count = len(kernel)
    centred = kernel - kernel.mean(axis=0)
    between_rows, within_rows = centred.copy(), np.zeros_like(kernel)
    for code in range(codes.max() + 1):
        members = np.flatnonzero(codes == code)
        size = len(members)
        affinity = _affinity(kernel[np.ix_(members, members)], neighbours)
        within_rows[members] = _laplacian(affinity / size) @ centred[members]
        own = affinity * (1 / count - 1 / size) - 1 / count
        between_rows[members] += _laplacian(own) @ centred[members]
    return centred.T @ between_rows, centred.T @ within_rows


def _affinity(kernel: Floats, neighbours: int) -> Floats:
    """How near the points of one class are to each other, each on its own local scale."""
    squared = np.maximum(np.add.outer(kernel.diagonal(), kernel.diagonal()) - kernel - kernel.T, 0)
    scale = np.sqrt(np.sort(squared, axis=1)[:, min(neighbours, len(kernel) - 1)])
    # Duplicates have a scale of zero: they attract each other and nothing else.
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(-squared / np.maximum(np.outer(scale, scale), 1e-300)))


def _laplacian(weights: Floats) -> Floats:
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)
