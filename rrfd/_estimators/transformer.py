"""Images as fixed-length vectors, for scikit-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from .._learn.vectoriser import Vectoriser
from .._utils.types import Floats
from .base import HoldsModel, MakesVectors


class RRFDTransformer(HoldsModel[Vectoriser], TransformerMixin, MakesVectors):
    """Turn images, or descriptors with the local key, into vectors for any estimator.

    Each key's Gaussian, of mean μ and covariance Σ, becomes the entries of a matrix logarithm::

        log [[1, μᵀ], [μ, Σ + μμᵀ]]

    Euclidean distances between the vectors are then log-Euclidean distances between Gaussians.
    Nothing is learnt from the pixels: ``fit`` only fixes the number of channels, and with it the
    vectors' length (385 for grey, 617 for RGB).

    Parameters
    ----------
    illumination : {"gain", "affine", "none"}, default "gain"
        What the vectors ignore: a factor on the pixels, a factor and an offset, or nothing.
    oriented : bool, default False
        Add the texture's direction, which the vectors otherwise ignore.
    downscale : int, default 1
        First average blocks of this many pixels a side, for textures coarser than about 30 pixels.
    recipe : {1, 2}, optional
        The version of the path from pixels to vectors. By default it is the latest, or that of the
        descriptors given to ``fit``. 1 gives the vectors of rrfd 0.1.0.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores. It may be changed at any
        time; the other parameters take effect at the next ``fit``.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((4, 64, 64, 3))
    >>> RRFDTransformer().fit_transform(images).shape
    (4, 617)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the images' channel count.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        y : None
            Ignored.

        Returns
        -------
        RRFDTransformer
            This transformer, fitted.
        """
        return self._holding(self._unfitted_vectoriser(X).fit(X, self.n_jobs))

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Do ``fit`` and ``transform``, reading each image once.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (images, features)
            The vectors, as float64. That of a window outside its mask is NaN.
        """
        self._fitted, vectors = self._unfitted_vectoriser(X).fit_transform(X, self.n_jobs)
        return vectors

    def transform(self, X: Any) -> Floats:
        """Give each image's vector. Before any ``fit``, these images decide the channel count.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.

        Returns
        -------
        ndarray of shape (images, features)
            The vectors, as float64. That of a window outside its mask is NaN.
        """
        if self.__sklearn_is_fitted__():
            return self._model.transform(X, self.n_jobs)
        return self._unfitted_vectoriser(X).fit_transform(X, self.n_jobs)[1]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name each entry by its key and by the two values whose moment it stands for.

        Parameters
        ----------
        input_features : None
            Ignored, as images have no columns.

        Returns
        -------
        ndarray of str, of shape (features,)
            Such as ``"local__slope0__saddle1"``.
        """
        return np.array(self._model.names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _check_collection(self, X: Any) -> None:
        self._model.check_collection(X)
