"""The default classifier, as a scikit-learn estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

from .._features.describing import recipe_for_fit
from .._features.embedding import Embedding
from .._features.settings import Settings
from .._io.raster import Raster
from .._io.sources import source
from .._learn.classifier import Answers, Classifier, check_reject
from .._learn.classifier_maps import classifier_drawing
from .._learn.training import blank_rows, fit_classifier, indexable
from .._learn.unknown import with_unknown
from .._scenes.drawing import Drawing, render
from .._scenes.painting import OUTPUTS
from .._scenes.walk import check_window_sizes
from .._utils.checks import check_choice
from .._utils.progress import Progress, in_stages
from .._utils.threads import check_n_jobs
from .._utils.types import Codes, Floats
from .base import HoldsModel, TakesImages
from .labels import encode_groups, encode_labels, label_accuracy


class RRFDClassifier(HoldsModel[Classifier], TakesImages, ClassifierMixin, BaseEstimator):
    """Classify textures, with nothing to tune.

    It takes images, or descriptors made with ``local=True``. An image's features are its
    similarities to training images, by the local key's vector v and by the Radon distance d
    between their thumbnails::

        exp(−‖M (v − vᵢ)‖²)   and   exp(−√(dⱼ / median d))

    The metric M damps the directions in which zoom, blur, noise, compression, gamma and tint move
    a vector, unless they are what tells classes apart.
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
        By default ``"unknown"`` among string labels and -1 among numbers. If that is a class, it
        is ``"(unknown)"`` or the next free number below.
    angle_step : float, default 30
        Degrees between projections, as in :func:`rrfd.describe`.
    bin_size : float, default 0.1
        Width of the invariants' bins, as in :func:`rrfd.describe`, which descriptors must match.
        Only recipe 1 compares the keys by bin.
    recipe : {1, 2}, optional
        The version of the path from pixels to vectors. By default it is the latest, or that of the
        descriptors given to ``fit``. 1 gives the vectors of rrfd 0.1.0.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((6, 48, 48))
    >>> images = np.concatenate([noise[:3], noise[3:].cumsum(axis=1)])
    >>> model = RRFDClassifier().fit(images[[0, 1, 3, 4]], ["rough", "rough", "smooth", "smooth"])
    >>> model.predict(images[[2, 5]]).tolist()
    ['rough', 'smooth']
    """

    # Under scikit-learn's metadata routing, groups reach ``fit`` without being asked for.
    __metadata_request__fit: ClassVar = {"groups": True}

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
        recipe: int | None = None,
        n_jobs: int | None = None,
        progress: Progress = False,
    ) -> None:
        self.illumination = illumination
        self.oriented = oriented
        self.downscale = downscale
        self.reject = reject
        self.unknown_label = unknown_label
        self.angle_step = angle_step
        self.bin_size = bin_size
        self.recipe = recipe
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn the classes.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        y : array of shape (images,)
            The class of each image. There must be at least two classes, and they count equally
            however many images each has. Windows outside their mask are left out.
        groups : array of shape (images,), optional
            The specimen that each image shows. The inner validation holds a specimen's images out
            together, which keeps its choices and the probabilities honest. Without it, near copies
            (mirrored, turned, slightly shifted or re-exposed) are found and held out together.

        Returns
        -------
        RRFDClassifier
            This classifier, fitted.
        """
        recipe = recipe_for_fit(X, self.recipe)
        settings = Settings(self.angle_step, self.bin_size, "mean", True, self.downscale, recipe)
        embedding = Embedding(1, self.illumination, self.oriented, recipe=recipe)
        check_reject(self.reject)
        check_n_jobs(self.n_jobs)
        images = indexable(X, settings)
        blank = blank_rows(images)
        classes, codes = encode_labels(y, blank)
        groups = encode_groups(groups, blank)
        if self.reject is not None:
            with_unknown(classes, self.unknown_label)  # refuses a label that is taken
        with in_stages(self.progress, int(np.sum(~blank))) as progress:
            model = fit_classifier(
                images, classes, codes, groups, settings, embedding, self.n_jobs, progress
            )
        if self.reject is not None:
            model.discriminant.novelty_threshold(self.reject)  # refuses if none was held out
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
        """The inner validation's mean recall over the classes; NaN if too little was held out."""
        return self._model.discriminant.held_out_accuracy

    @property
    def near_copies_(self) -> int:
        """How many training images were found to have a near copy; 0 if groups were given."""
        return self._model.near_copies.images

    @property
    def single_specimen_classes_(self) -> NDArray[Any]:
        """The classes whose images are all near copies, and so were held out one at a time."""
        return self.classes_[list(self._model.near_copies.split_classes)]

    @property
    def window_(self) -> int:
        """The default window of ``predict_map``: the training images' usual side, from 8 to 64."""
        return self._model.footprint.window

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

        They assume that the classes are equally common. For an image unlike all the training
        images, they fade towards even odds. Where no image could be held out, as with one a class,
        they only rank the classes.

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
            The labels. A window outside its mask gets ``unknown_label``, and with ``reject`` so
            does a strange image.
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
        return self._answers(X)[:2]

    def predict_with_novelty(self, X: Any) -> tuple[NDArray[Any], Floats, Floats]:
        """Give the labels, their probabilities and the novelty, reading each image once.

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
        novelty : ndarray of shape (images,)
            As ``novelty_score`` gives it.
        """
        return self._answers(X, novelty=True)[:]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the share of images whose predicted label is right.

        A rejected image is wrong, unless its true label is ``unknown_label``.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
        y : array of shape (images,)
            The true labels.
        sample_weight : array of shape (images,), optional
            How much each image counts.

        Returns
        -------
        float
            From 0 to 1.
        """
        return label_accuracy(y, self.predict(X), self.classes_, sample_weight)

    def _answers(self, X: Any, novelty: bool = False) -> Answers:
        options = self.reject, self.unknown_label, self.n_jobs, self.progress
        return self._model.predict(X, *options, novelty)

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
        return self._model.predict(X, n_jobs=self.n_jobs, progress=self.progress, novelty=True)[2]

    def suggest(self, X: Any, n: int = 20) -> Codes:
        """Pick the unlabelled images whose labels would teach this classifier most.

        Those are images that lie between two classes or outside them all, and that differ from one
        another. Several small rounds, with a fit after each, teach more than one large one.

        Parameters
        ----------
        X : collection of images, or Descriptors
            Images as :func:`rrfd.describe` takes them, or descriptors made with ``local=True``.
            They are read once, and memory does not grow with their number.
        n : int, default 20
            How many to pick, up to 10,000.

        Returns
        -------
        ndarray of int
            Positions in ``X``, the most useful first. There are fewer than ``n`` only if ``X``
            has fewer images.
        """
        return self._model.suggest(X, n, self.n_jobs, self.progress)

    def predict_map(
        self,
        image: Any,
        window: int | None = None,
        stride: int = 8,
        *,
        output: str = "labels",
        mask: Any = None,
        nodata: float | None = None,
        out: Any = None,
    ) -> Any:
        """Classify every pixel of one image that shows several textures.

        Windows are classified by their local key. The boundaries between them are then moved to
        where the image's own textures change, as far as the windows bear that out. ``reject`` does
        not apply.

        Parameters
        ----------
        image : array, path or Pillow image
            Of any size; it is worked on in tiles.
        window : int, optional
            The windows' side, in pixels after any downscaling. By default it is ``window_``.
        stride : int, default 8
            The size of the cells at which boundaries are placed, in the same pixels. Windows are
            this far apart too, or 8, as far as that is a quarter to a half of their side.
        output : {"labels", "indices", "probabilities"}, default "labels"
            Indices into ``classes_`` take far less memory than string labels.
        mask : array of bool, optional
            True inside. The result is then a masked array.
        nodata : float, optional
            A pixel value that stands for outside the mask.
        out : array or path, optional
            Where to write the map, a tile at a time: a NumPy, memory-mapped or Zarr array, or a
            ``.tif``, ``.png`` or ``.npy`` file. It is returned.

        Returns
        -------
        ndarray of shape (height, width), or (height, width, classes) for probabilities
            The map, in the image's own size. Probabilities are float32, are greatest for the
            pixel's label, and fade towards even odds on an unfamiliar texture.
        """
        opener = partial(self._raster, image, mask, nodata)
        drawing = self._drawing(opener, output, window, stride)
        return render(drawing, self.n_jobs, out, self.progress)

    def _raster(self, image: Any, mask: Any = None, nodata: float | None = None) -> Raster:
        settings = self._model.settings
        given = source(image, mask, nodata).with_alpha(settings.alpha)
        return Raster.open(given, downscale=settings.downscale)

    def _drawing(
        self,
        raster: Callable[[], Raster],
        output: str,
        window: int | None = None,
        stride: int = 8,
    ) -> Drawing:
        """The map of the raster, which is opened only once the arguments are known to be sound."""
        sizes = check_window_sizes(self.window_ if window is None else window, stride)
        check_choice("output", output, OUTPUTS)
        check_n_jobs(self.n_jobs)
        return classifier_drawing(self._model, raster(), *sizes, output)

    def _check_collection(self, X: Any) -> None:
        self._model.check_collection(X)
