"""Kernel local Fisher discriminant analysis (M. Sugiyama, JMLR 8, 2007)."""

from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .blas import single_threaded_blas
from .projection import Floats
from .settings import check_count, check_positive
from .threads import run_aside


class KernelLFDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Project onto the directions that part the classes while keeping neighbours together.

    It solves ``K Lb K α = λ (K Lw K + εI) α``, where ``Lb`` and ``Lw`` are the Laplacians of the
    local between-class and within-class graphs. The kernel may be indefinite.

    Parameters
    ----------
    n_components : int, optional
        By default one fewer than the classes.
    kernel : str or callable
        Any of :func:`sklearn.metrics.pairwise.pairwise_kernels`, or ``"precomputed"``.
    gamma : float, optional
        The kernel's coefficient, for kernels that have one.
    n_neighbors : int
        The neighbour within its class that sets each point's scale of affinity.
    epsilon : float
        ε above.

    Attributes
    ----------
    alphas_ : ndarray of shape (training points, n_components)
        A point maps to its row of the kernel times this.
    eigenvalues_ : ndarray of shape (n_components,)
        In falling order.

    Examples
    --------
    >>> KernelLFDA().fit_transform([[0.0], [0.1], [1.0], [1.1]], [0, 0, 1, 1]).shape
    (4, 1)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "rbf",
        gamma: float | None = None,
        n_neighbors: int = 7,
        epsilon: float = 1e-3,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.epsilon = epsilon

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the directions from points (or a square kernel matrix) and their classes."""
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("KernelLFDA got 1 class; it needs at least two.")
        count = len(X)
        wanted = len(classes) - 1 if self.n_components is None else self.n_components
        wanted = min(check_count("n_components", wanted), count)
        if self.kernel != "precomputed":
            self.X_fit_ = X.copy()
        elif X.shape[1] != count:
            raise ValueError(f"A precomputed kernel must be square, but its shape is {X.shape}.")

        neighbours = check_count("n_neighbors", self.n_neighbors)
        epsilon = check_positive("epsilon", self.epsilon)
        with single_threaded_blas():
            values, vectors = run_aside(
                lambda: _directions(*_scatters(self._kernel(X), codes, neighbours), epsilon, wanted)
            )
        self.alphas_ = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(wanted)])
        self.eigenvalues_ = values
        return self

    def transform(self, X: Any) -> Floats:
        """Project points, or the rows of their kernel with the training points."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        with single_threaded_blas():
            projected: Floats = self._kernel(X) @ self.alphas_
        return projected

    def _kernel(self, X: Floats) -> Floats:
        if self.kernel == "precomputed":
            return X
        options = {} if self.gamma is None else {"gamma": self.gamma}
        return np.asarray(
            pairwise_kernels(X, self.X_fit_, self.kernel, filter_params=True, **options)
        )

    @property
    def _n_features_out(self) -> int:
        return int(self.alphas_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.target_tags.required = True
        return tags


def _directions(
    between: Floats, within: Floats, epsilon: float, count: int
) -> tuple[Floats, Floats]:
    """The largest generalised eigenvalues, falling, and their vectors.

    SciPy's ``eigh`` does this in one call, but keeps the GIL, and with it Ctrl-C, for all of it.
    """
    # The second term keeps rounding from making a large kernel's scatter indefinite.
    within[np.diag_indices(len(within))] += epsilon + 1e-13 * np.trace(within)
    factor = np.linalg.cholesky(within)
    half = solve_triangular(factor, between, lower=True)
    values, vectors = np.linalg.eigh(solve_triangular(factor, half.T, lower=True))
    best = np.arange(-1, -count - 1, -1)
    return np.asarray(values[best]), np.ascontiguousarray(
        solve_triangular(factor.T, vectors[:, best])
    )


def _scatters(kernel: Floats, codes: Any, neighbours: int) -> tuple[Floats, Floats]:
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
    squared = np.maximum(np.add.outer(kernel.diagonal(), kernel.diagonal()) - kernel - kernel.T, 0)
    scale = np.sqrt(np.sort(squared, axis=1)[:, min(neighbours, len(kernel) - 1)])
    # Duplicates have a scale of zero: they attract each other and nothing else.
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(-squared / np.maximum(np.outer(scale, scale), 1e-300)))


def _laplacian(weights: Floats) -> Floats:
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)
