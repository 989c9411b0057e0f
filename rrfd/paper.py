"""The paper's classifier, as a pipeline of four steps."""

from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted, validate_data

from .base import TakesImages
from .blas import single_threaded_blas
from .describing import as_descriptors
from .descriptors import Descriptors
from .distances import pairwise_distances
from .lfda import KernelLFDA
from .projection import Floats
from .settings import Settings, check_positive
from .threads import run_aside


class Describer(TakesImages, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """:func:`rrfd.describe` as a pipeline step. Descriptors of the same settings pass through."""

    def __init__(
        self,
        angle_step: float = 30,
        bin_size: float = 0.1,
        projection: str = "mean",
        downscale: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.angle_step = angle_step
        self.bin_size = bin_size
        self.projection = projection
        self.downscale = downscale
        self.n_jobs = n_jobs

    @property
    def settings(self) -> Settings:
        return Settings(self.angle_step, self.bin_size, self.projection, downscale=self.downscale)

    def fit(self, X: Any, y: Any = None) -> Self:
        """There is nothing to learn."""
        return self

    def transform(self, X: Any) -> Descriptors:
        return as_descriptors(X, self.settings, self.n_jobs)

    def __sklearn_is_fitted__(self) -> bool:
        return True


class JeffreyKernel(TakesImages, TransformerMixin, BaseEstimator):
    """Turn descriptors into their kernel with the training descriptors.

    Parameters
    ----------
    illumination : {"gain", "affine", "none", "paper"}
        As in :func:`rrfd.pairwise_distances`.
    sigma : float or "median"
        A number gives the paper's ``exp(-d / (2 sigma²))``; its 55 suits colour images only.
        ``"median"`` takes the width from the training data: ``exp(-sqrt(d / median d))``.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Attributes
    ----------
    descriptors_ : Descriptors
    width_ : float
        ``2 sigma²``, or the median distance.
    """

    def __init__(
        self, illumination: str = "gain", sigma: float | str = "median", n_jobs: int | None = None
    ) -> None:
        self.illumination = illumination
        self.sigma = sigma
        self.n_jobs = n_jobs

    def fit(self, X: Descriptors, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Descriptors, y: Any = None) -> Floats:
        distances = pairwise_distances(X, None, self.illumination, self.n_jobs)
        self.descriptors_ = X
        return self.fit_width(distances).from_distances(distances)

    def transform(self, X: Descriptors) -> Floats:
        check_is_fitted(self)
        distances = pairwise_distances(X, self.descriptors_, self.illumination, self.n_jobs)
        return self.from_distances(distances)

    def fit_width(self, distances: Floats) -> Self:
        """Set the width from the distances among the training images."""
        if self.sigma == "median":
            apart = distances[distances > 0]
            self.width_ = float(np.median(apart)) if apart.size else 1.0
        else:
            self.width_ = 2 * check_positive('sigma, if not "median",', self.sigma) ** 2
        return self

    def from_distances(self, distances: Floats) -> Floats:
        scaled = distances / self.width_
        return np.exp(-(np.sqrt(scaled) if self.sigma == "median" else scaled))


class OneAgainstOneSVM(ClassifierMixin, BaseEstimator):
    """scikit-learn's linear ``SVC``, kept as plain arrays so that it can be saved without pickle.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        A row for each pair of classes, positive for the first of the pair.
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        svm = run_aside(lambda: SVC(C=self.C, kernel="linear").fit(X, y))
        sign = -1 if len(svm.classes_) == 2 else 1  # SVC turns a lone pair round
        self.classes_ = svm.classes_
        self.coef_, self.intercept_ = sign * svm.coef_, sign * svm.intercept_
        return self

    def decision_function(self, X: Any) -> Floats:
        """Votes for each class, plus under half a vote for their margins, which breaks ties.

        For two classes, the margin in favour of the second.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        with single_threaded_blas():
            margins: Floats = self.coef_ @ X.T + self.intercept_[:, None]
        if len(self.classes_) == 2:
            return np.asarray(-margins[0])
        votes, totals = np.zeros((2, len(self.classes_), len(X)))
        for (a, b), margin in zip(combinations(range(len(votes)), 2), margins, strict=True):
            votes[a] += margin > 0
            votes[b] += margin <= 0
            totals[a] += margin
            totals[b] -= margin
        return np.transpose(votes + totals / (3 * (1 + np.abs(totals))))

    def predict(self, X: Any) -> NDArray[Any]:
        scores = self.decision_function(X)
        best = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.asarray(self.classes_[best])


def paper_classifier(sigma: float | str = 55.0, n_jobs: int | None = None) -> Pipeline:
    """Build the classifier of Liu, Lin and Yu (2009), with the paper's settings.

    Its steps are ``describe`` (:class:`Describer`), ``kernel`` (:class:`JeffreyKernel`),
    ``lfda`` (:class:`rrfd.KernelLFDA`) and ``svm`` (:class:`OneAgainstOneSVM`).

    Parameters
    ----------
    sigma : float or "median"
        The kernel's width. Use ``"median"`` for grey images, whose distances are far smaller.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Examples
    --------
    >>> paper_classifier().set_params(describe__angle_step=15)["describe"]
    Describer(angle_step=15, projection='sum')
    """
    return Pipeline(
        [
            ("describe", Describer(projection="sum", n_jobs=n_jobs)),
            ("kernel", JeffreyKernel("paper", sigma, n_jobs)),
            ("lfda", KernelLFDA(kernel="precomputed")),
            ("svm", OneAgainstOneSVM()),
        ]
    )
