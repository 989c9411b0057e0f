"""Kernel local Fisher discriminant analysis, as a scikit-learn transformer."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .._learn.lfda import lfda_directions
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_count, check_positive
from .._utils.threads import run_aside
from .._utils.types import Floats


class KernelLFDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Project onto the directions that part the classes while keeping neighbours together.

    This is kernel local Fisher discriminant analysis [1]_. It solves::

        K Lb K α = λ (K Lw K + εI) α

    where ``Lb`` and ``Lw`` are the Laplacians of the local between-class and within-class graphs.
    The kernel K may be indefinite.

    Parameters
    ----------
    n_components : int, optional
        By default one fewer than the classes.
    kernel : str or callable, default "rbf"
        Any of :func:`sklearn.metrics.pairwise.pairwise_kernels`, or ``"precomputed"``.
    gamma : float, optional
        The kernel's coefficient, for kernels that have one.
    n_neighbors : int, default 7
        The neighbour within its class that sets each point's scale of affinity.
    epsilon : float, default 1e-3
        The ε of the equation.

    Attributes
    ----------
    alphas_ : ndarray of shape (training points, n_components)
        A point maps to its row of the kernel times this.
    eigenvalues_ : ndarray of shape (n_components,)
        In falling order.

    References
    ----------
    .. [1] M. Sugiyama, "Dimensionality Reduction of Multimodal Labeled Data by Local Fisher
       Discriminant Analysis", Journal of Machine Learning Research 8, 2007.

    Examples
    --------
    >>> KernelLFDA().fit_transform([[0.0], [0.1], [1.0], [1.1]], [0, 0, 1, 1]).shape
    (4, 1)
    """

    # From points to their kernel with the training points, as ``fit`` fixed it, or None.
    _kernel: Callable[[Floats], Floats] | None = None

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
        """Learn the directions.

        Parameters
        ----------
        X : array of shape (points, features), or (points, points) for a precomputed kernel
            The training points, or the kernel among them.
        y : array of shape (points,)
            Their classes.

        Returns
        -------
        KernelLFDA
            This transformer, fitted.
        """
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("KernelLFDA got 1 class; it needs at least two.")
        count = min(self.n_components or len(classes) - 1, len(X))
        kernel = None
        if self.kernel != "precomputed":
            options = {} if self.gamma is None else {"gamma": self.gamma}
            kernel = partial(
                pairwise_kernels, Y=X.copy(), metric=self.kernel, filter_params=True, **options
            )
        elif X.shape[1] != len(X):
            raise ValueError(f"A precomputed kernel must be square, but its shape is {X.shape}.")

        def solve() -> tuple[Floats, Floats]:
            matrix = X if kernel is None else kernel(X)
            return lfda_directions(matrix, codes, self.n_neighbors, self.epsilon, count)

        with single_threaded_blas():
            self.eigenvalues_, self.alphas_ = run_aside(solve)
        self._kernel = kernel
        return self

    def transform(self, X: Any) -> Floats:
        """Project points onto the directions.

        Parameters
        ----------
        X : array of shape (points, features), or (points, training points)
            The points or, for a precomputed kernel, their kernel with the training points.

        Returns
        -------
        ndarray of shape (points, n_components)
            The coordinates.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        with single_threaded_blas():
            return np.asarray((X if self._kernel is None else self._kernel(X)) @ self.alphas_)

    def _check_parameters(self) -> None:
        if self.n_components is not None:
            check_count("n_components", self.n_components)
        check_count("n_neighbors", self.n_neighbors)
        check_positive("epsilon", self.epsilon)

    @property
    def _n_features_out(self) -> int:
        return int(self.alphas_.shape[1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.target_tags.required = True
        return tags
