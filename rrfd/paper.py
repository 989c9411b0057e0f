"""The paper's classifier, as a scikit-learn pipeline of four steps."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.validation import validate_data

from ._estimators.base import HoldsModel, TakesImages
from ._estimators.labels import encode_labels
from ._estimators.lfda import KernelLFDA
from ._features.describing import as_descriptors, join_if_listed, settings_for_fit
from ._features.descriptors import Descriptors
from ._features.settings import Settings
from ._io.layouts import refuse_one_image
from ._learn.paper import (
    PAPER_ILLUMINATION,
    PAPER_PROJECTION,
    PAPER_SIGMA,
    DistanceKernel,
    PairVotes,
    check_kernel_options,
)
from ._learn.training import blank_rows, indexable
from ._learn.unknown import with_unknown
from ._utils.checks import check_positive
from ._utils.threads import check_n_jobs, run_aside
from ._utils.types import Floats

__all__ = ["Describer", "JeffreyKernel", "OneAgainstOneSVM", "paper_classifier"]


class _FixedOutput:
    """A step whose output is no table. It lets ``Pipeline.set_output`` reach the others."""

    def set_output(self, *, transform: Any = None) -> Self:
        """Do nothing, as this step's output has one form.

        Parameters
        ----------
        transform : str, optional
            Ignored.

        Returns
        -------
        object
            This step.
        """
        return self


class Describer(
    _FixedOutput,
    HoldsModel[Settings],
    TakesImages,
    TransformerMixin,
    BaseEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Describe images as a step of a pipeline. Descriptors of the same settings pass through.

    Parameters
    ----------
    angle_step : float, default 30
        Degrees between projections. It must divide 180.
    bin_size : float, default 0.1
        Width of the invariants' bins. It must divide 1.
    projection : {"mean", "sum"}, default "mean"
        Whether a Radon pixel is its line's mean or, as in the paper, its integral.
    downscale : int, default 1
        First average blocks of this many pixels a side.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """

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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fix the settings, and note whether a fourth channel is alpha. Nothing is learnt.

        Parameters
        ----------
        X : collection of images, or Descriptors
            The training images.
        y : None
            Ignored.

        Returns
        -------
        Describer
            This step.
        """
        settings = self._check_parameters()
        # An iterator must be left for ``transform``.
        chosen = settings if isinstance(X, Iterator) else settings_for_fit(X, settings)[1]
        return self._holding(chosen)

    def transform(self, X: Any) -> Descriptors:
        """Describe the images, as :func:`rrfd.describe` does.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Descriptors must have this step's settings.

        Returns
        -------
        Descriptors
            One for each image, without the local key.
        """
        settings = self._model if self.__sklearn_is_fitted__() else self._check_parameters()
        return as_descriptors(X, settings, self.n_jobs)

    def _check_parameters(self) -> Settings:
        check_n_jobs(self.n_jobs)
        return Settings(self.angle_step, self.bin_size, self.projection, downscale=self.downscale)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


class JeffreyKernel(
    _FixedOutput, HoldsModel[DistanceKernel], TakesImages, TransformerMixin, BaseEstimator
):
    """Turn descriptors into their kernel with the training descriptors.

    Parameters
    ----------
    illumination : {"gain", "affine", "none", "paper"}, default "gain"
        What the distance d ignores, as in :func:`rrfd.pairwise_distances`.
    sigma : float or "median", default "median"
        A number gives the paper's ``exp(-d / (2 sigma²))``; its 55 suits colour images only.
        ``"median"`` takes the width from the training data: ``exp(-sqrt(d / median d))``.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """

    def __init__(
        self, illumination: str = "gain", sigma: float | str = "median", n_jobs: int | None = None
    ) -> None:
        self.illumination = illumination
        self.sigma = sigma
        self.n_jobs = n_jobs

    @property
    def descriptors_(self) -> Descriptors:
        """The training descriptors."""
        return self._model.training

    @property
    def width_(self) -> float:
        """The kernel's width: ``2 sigma²``, or the median distance."""
        return self._model.width

    def fit(self, X: Descriptors, y: Any = None) -> Self:
        """Keep the training descriptors, and set the width.

        Parameters
        ----------
        X : Descriptors
            Those of the training images.
        y : None
            Ignored.

        Returns
        -------
        JeffreyKernel
            This step, fitted.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Descriptors, y: Any = None) -> Floats:
        """Do ``fit`` and ``transform``, computing each distance once.

        Parameters
        ----------
        X : Descriptors
            Those of the training images.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (images, images)
            The kernel among them.
        """
        self._check_parameters()
        self._fitted, matrix = DistanceKernel.fit(X, self.illumination, self.sigma, self.n_jobs)
        return matrix

    def transform(self, X: Descriptors) -> Floats:
        """Compare images with the training images.

        Parameters
        ----------
        X : Descriptors
            Made with the settings of the training descriptors.

        Returns
        -------
        ndarray of shape (images, training images)
            The kernel between them.
        """
        return self._model.transform(X, self.n_jobs)

    def _check_parameters(self) -> None:
        check_kernel_options(self.illumination, self.sigma)
        check_n_jobs(self.n_jobs)


class OneAgainstOneSVM(HoldsModel[PairVotes], ClassifierMixin, BaseEstimator):
    """A linear support vector machine for each pair of classes.

    It is fitted by scikit-learn's ``SVC`` and kept as plain arrays, so it is saved without pickle.

    Parameters
    ----------
    C : float, default 1.0
        The penalty on points inside the margin.
    """

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        return self._model.classes

    @property
    def coef_(self) -> Floats:
        """The normal of each pair's hyperplane, pointing to the first class of the pair."""
        return self._model.coef

    @property
    def intercept_(self) -> Floats:
        """The offset of each pair's hyperplane."""
        return self._model.intercept

    def fit(self, X: Any, y: Any) -> Self:
        """Find each pair's hyperplane.

        Parameters
        ----------
        X : array of shape (points, features)
            The training points.
        y : array of shape (points,)
            Their classes.

        Returns
        -------
        OneAgainstOneSVM
            This classifier, fitted.
        """
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=np.float64)
        svm = run_aside(lambda: SVC(C=self.C, kernel="linear").fit(X, y))
        sign = -1 if len(svm.classes_) == 2 else 1  # SVC turns a lone pair round
        return self._holding(PairVotes(svm.classes_, sign * svm.coef_, sign * svm.intercept_))

    def decision_function(self, X: Any) -> Floats:
        """Count each class's votes, plus under half a vote for its margins, which breaks ties.

        Parameters
        ----------
        X : array of shape (points, features)
            The points to score.

        Returns
        -------
        ndarray of shape (points, classes), or (points,) for two classes
            The votes; for two classes, the margin in favour of the second.
        """
        return self._model.scores(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the class with the most votes.

        Parameters
        ----------
        X : array of shape (points, features)
            The points to classify.

        Returns
        -------
        ndarray of shape (points,)
            The labels.
        """
        return self._model.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def _check_parameters(self) -> None:
        if math.inf != self.C:  # infinity asks for a hard margin
            check_positive("C", self.C)


class _PaperPipeline(Pipeline):
    """A pipeline that checks all it can before reading any image, and knows blank windows."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        for _, step in self.steps:
            getattr(step, "_check_parameters", lambda: None)()
        if isinstance(self[0], Describer) and y is not None:
            X = indexable(X, self[0]._check_parameters())
            classes, codes = encode_labels(y, blank := blank_rows(X))
            X, y = X[~blank] if blank.any() else X, classes[codes[~blank]]
        super().fit(X, y, **params)
        return self

    def decision_function(self, X: Any, **params: Any) -> Floats:
        self._check_collection(X)
        return np.asarray(super().decision_function(X, **params))

    def _check_collection(self, X: Any) -> None:
        for _, step in self.steps:
            if isinstance(step, JeffreyKernel):
                training = step.descriptors_
                refuse_one_image(X, training.channels, training.settings.alpha)

    def predict(self, X: Any, **params: Any) -> NDArray[Any]:
        self._check_collection(X)
        X = join_if_listed(X)
        labels: NDArray[Any] = super().predict(X, **params)
        if isinstance(X, Descriptors) and (blank := X._blank()).any():
            with_blank = with_unknown(self.classes_)
            labels = labels.astype(with_blank.dtype)
            labels[blank] = with_blank[-1]
        return labels


def paper_classifier(sigma: float | str = PAPER_SIGMA, n_jobs: int | None = None) -> Pipeline:
    """Build the classifier of Liu, Lin and Yu [1]_, with the paper's settings.

    Its steps are ``describe`` (:class:`Describer`), ``kernel`` (:class:`JeffreyKernel`),
    ``lfda`` (:class:`rrfd.KernelLFDA`) and ``svm`` (:class:`OneAgainstOneSVM`). The kernel of two
    images at the distance d is ``exp(-d / (2 sigma²))``.

    Parameters
    ----------
    sigma : float or "median", default 55
        The kernel's width. Use ``"median"`` for grey images, whose distances are far smaller.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Returns
    -------
    sklearn.pipeline.Pipeline
        Not yet fitted. It takes images, or descriptors made with ``projection="sum"``.

    References
    ----------
    .. [1] G. Liu, Z. Lin and Y. Yu, "Radon Representation-Based Feature Descriptor for Texture
       Classification", IEEE Transactions on Image Processing 18(5), 2009.

    Examples
    --------
    >>> paper_classifier().set_params(describe__angle_step=15)["describe"]
    Describer(angle_step=15, projection='sum')
    """
    return _PaperPipeline(
        [
            ("describe", Describer(projection=PAPER_PROJECTION, n_jobs=n_jobs)),
            ("kernel", JeffreyKernel(PAPER_ILLUMINATION, sigma, n_jobs)),
            ("lfda", KernelLFDA(kernel="precomputed")),
            ("svm", OneAgainstOneSVM()),
        ]
    )
