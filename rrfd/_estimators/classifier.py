"""The default classifier, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from .._features.embedding import Embedding
from .._features.settings import Settings
from .._io.raster import Raster
from .._learn.classifier import Classifier, check_reject, with_unknown
from .._learn.training import fit_classifier, indexable
from .._scenes.maps import check_map_sizes, map_grid
from .._scenes.painting import Painter
from .._utils.threads import check_n_jobs
from .._utils.types import Floats
from .base import HoldsModel, TakesImages
from .labels import encode_groups, encode_labels


class RRFDClassifier(HoldsModel[Classifier], TakesImages, ClassifierMixin, BaseEstimator):
    """Classify textures, with nothing to tune.

    It takes images, or descriptors made with ``local=True``. An image's features are its
    similarities to training images, by the local key's vector v and by the Radon distance d::

        exp(−‖M (v − vᵢ)‖²)   and   exp(−√(dⱼ / median d))

    A shrunk linear discriminant is fitted to them. Held-out training images choose the shrinkage
    and the weight of the Radon keys, and calibrate the probabilities.

    ``reject``, ``unknown_label``, ``n_jobs`` and ``progress`` may be changed at any time. The
    other parameters take effect at the next ``fit``.

    Parameters
    ----------
    illumination : {"gain", "affine", "none"}, default "gain"
        What to ignore: a factor on the pixels, a factor and an offset, or nothing.
    oriented : bool, default False
        Keep the texture's direction, for classes that differ in it.
    downscale : int, default 1
        First average blocks of this many pixels a side, for textures coarser than about 30 pixels.
    reject : float, optional
        Let ``predict`` answer ``unknown_label`` for strange images. This is about the share of
        familiar images that will be rejected too, such as 0.05.
    unknown_label : str or number, optional
        By default ``"unknown"`` among string labels and -1 among numbers.
    angle_step : float, default 30
        Degrees between projections, as in :func:`rrfd.describe`.
    bin_size : float, default 0.1
        Width of the invariants' bins, as in :func:`rrfd.describe`.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores.
    progress : bool, default False
        Show progress bars on stderr.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((6, 48, 48))
    >>> images = np.concatenate([noise[:3], noise[3:].cumsum(axis=1)])
    >>> model = RRFDClassifier().fit(images[[0, 1, 3, 4]], ["rough", "rough", "smooth", "smooth"])
    >>> model.predict(images[[2, 5]]).tolist()
    ['rough', 'smooth']
    """

    def __init__(
        self,
        *,
        illumination: str = "gain",
        oriented: bool = False,
        downscale: int = 1,
        reject: float | None = None,
        unknown_label: Any = None,
        angle_step: float = 30,
        bin_size: float = 0.1,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.illumination = illumination
        self.oriented = oriented
        self.downscale = downscale
        self.reject = reject
        self.unknown_label = unknown_label
        self.angle_step = angle_step
        self.bin_size = bin_size
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the classes.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        y : array of shape (images,)
            The class of each image. There must be at least two classes.
        groups : array of shape (images,), optional
            The specimen that each image shows. The inner validation holds a specimen's images out
            together, which keeps its choices and the probabilities honest.

        Returns
        -------
        RRFDClassifier
            This classifier, fitted.
        """
        settings = Settings(self.angle_step, self.bin_size, "mean", True, self.downscale)
        embedding = Embedding(1, self.illumination, self.oriented)
        check_reject(self.reject)
        check_n_jobs(self.n_jobs)
        images = indexable(X, settings)
        classes, codes = encode_labels(y, len(images))
        groups = encode_groups(groups, len(images))
        if self.reject is not None:
            with_unknown(classes, self.unknown_label)  # refuses a label that is taken
        model = fit_classifier(
            images, classes, codes, groups, settings, embedding, self.n_jobs, self.progress
        )
        model.novelty_threshold(self.reject)  # refuses if nothing could be held out
        return self._holding(model)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted. The columns of ``predict_proba`` follow them."""
        return self._model.classes

    @property
    def radon_weight_(self) -> float:
        """How much the Radon keys count, where the local key counts 1."""
        return self._model.discriminant.radon_weight

    @property
    def shrinkage_(self) -> float:
        """The regularisation that the inner validation chose."""
        return self._model.discriminant.shrinkage

    @property
    def held_out_accuracy_(self) -> float:
        """The accuracy of the inner validation; NaN if too few images could be held out."""
        return self._model.discriminant.held_out_accuracy

    def decision_function(self, X: Any) -> Floats:
        """Score each class for each image.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.

        Returns
        -------
        ndarray of shape (images, classes), or (images,) for two classes
            Log probabilities up to a constant a row; for two classes, the second's log odds.
        """
        scores = self._model.scores(X, self.n_jobs, self.progress)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Floats:
        """Give the probability of each class, calibrated on held-out training images.

        They assume that the classes are equally common and that the image is of one of them.
        Where no image could be held out, as with one a class, they only rank the classes.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.

        Returns
        -------
        ndarray of shape (images, classes)
            Each row sums to one. The columns follow ``classes_``.
        """
        return np.asarray(softmax(self._model.scores(X, self.n_jobs, self.progress), axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        """Give the likeliest class of each image.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.

        Returns
        -------
        ndarray of shape (images,)
            The labels. With ``reject``, a strange image gets ``unknown_label``.
        """
        return self.predict_with_probability(X)[0]

    def predict_with_probability(self, X: Any) -> tuple[NDArray[Any], Floats]:
        """Give the labels and their probabilities, reading each image once.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.

        Returns
        -------
        labels : ndarray of shape (images,)
            As ``predict`` gives them.
        probabilities : ndarray of shape (images,)
            That of each image's likeliest class.
        """
        return self._model.predict(X, self.reject, self.unknown_label, self.n_jobs, self.progress)

    def novelty_score(self, X: Any) -> Floats:
        """Measure how unlike every class each image is.

        With D₁ and D₂ the squared distances to the nearest class and to the next, it is
        ``D₁ / D₂ ** 0.75``, divided by its median over the held-out training images.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.

        Returns
        -------
        ndarray of shape (images,)
            About 1 for familiar images, and more for strange ones.
        """
        return self._model.novelty(X, self.n_jobs, self.progress)

    def predict_map(
        self,
        image: Any,
        window: int = 64,
        stride: int = 8,
        *,
        output: str = "labels",
        mask: Any = None,
        nodata: float | None = None,
    ) -> NDArray[Any]:
        """Classify every pixel of one image that shows several textures.

        Windows are classified by their local key. The boundaries between them are then moved to
        where the image's own textures change. ``reject`` does not apply.

        Parameters
        ----------
        image : array, path or Pillow image
            Of any size; it is worked on in tiles.
        window : int, default 64
            The windows' side, in pixels after any downscaling.
        stride : int, default 8
            The size of the cells at which boundaries are placed, in the same pixels. Windows are
            a quarter of their side apart, or ``stride`` if that is more.
        output : {"labels", "indices", "probabilities"}, default "labels"
            Indices into ``classes_`` take far less memory than string labels.
        mask : array of bool, optional
            True inside. The result is then a masked array.
        nodata : float, optional
            A pixel value that stands for outside the mask.

        Returns
        -------
        ndarray of shape (height, width), or (height, width, classes) for probabilities
            The map, in the image's own size. Probabilities are float32.
        """
        model, sizes = self._model, check_map_sizes(window, stride)
        painter = Painter(model.classes, output)
        check_n_jobs(self.n_jobs)
        raster = Raster.open(image, mask, nodata, model.settings.downscale)
        return model.predict_map(map_grid(raster, *sizes, len(model.classes)), painter, self.n_jobs)
