"""The defect detector, as a scikit-learn outlier detector."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin

from .._features.describing import count_of
from .._features.embedding import VECTOR_ILLUMINATIONS
from .._io.chunks import each_image
from .._io.layouts import refuse_one_image
from .._io.raster import Raster
from .._io.sources import Source, source, sources
from .._learn.alarms import check_false_alarms
from .._learn.detector import Detector
from .._learn.detector_training import fit_detector
from .._scenes.defects import Defect
from .._scenes.drawing import Drawing, render
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_choice, check_count
from .._utils.progress import Progress, counted
from .._utils.threads import check_n_jobs
from .._utils.types import Codes, Floats
from .base import HoldsModel, TakesImages
from .labels import encode_groups


class DefectDetector(HoldsModel[Detector], TakesImages, OutlierMixin, BaseEstimator):
    """Find and locate defects on a surface, having seen only good ones.

    Windows of three sizes are each compared with a small bank of Gaussians that was fitted to the
    good images' windows. Their distances make a heat map, in which ordinary good surface is about
    1. An image's score is its highest heat, and held-out good images set the threshold on it.

    ``false_alarms``, ``n_jobs`` and ``progress`` may be changed at any time. The other parameters
    take effect at the next ``fit``.

    Parameters
    ----------
    false_alarms : float, default 0.05
        About this share of new good images, of the training images' size, will be called faulty.
    illumination : {"gain", "affine", "none"}, default "gain"
        What to ignore: a factor on an image's pixels, a factor and an offset, or nothing.
    downscale : int, default 1
        First average blocks of this many pixels a side, for textures coarser than about 30 pixels.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Examples
    --------
    >>> good, holed = np.split(np.random.default_rng(0).normal(100, 5, (21, 96, 96)), [20])
    >>> holed[0, 40:44, 60:64] = 20
    >>> detector = DefectDetector().fit(good)
    >>> detector.predict(holed).tolist()
    [-1]
    >>> top, left, bottom, right = detector.find(holed[0])[0].box
    >>> top < 40 < bottom and left < 60 < right
    True
    """

    # Under scikit-learn's metadata routing, groups reach ``fit`` without being asked for.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        false_alarms: float = 0.05,
        *,
        illumination: str = "gain",
        downscale: int = 1,
        n_jobs: int | None = None,
        progress: Progress = False,
    ) -> None:
        self.false_alarms = false_alarms
        self.illumination = illumination
        self.downscale = downscale
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        masks: Any = None,
        nodata: float | None = None,
    ) -> Self:
        """Learn what good surface looks like.

        Parameters
        ----------
        X : collection of images
            Good ones, of any sizes. A few that are plainly faulty are found and left out. Of more
            than 2,000, that many are drawn at random.
        y : None
            Ignored.
        groups : array of shape (images,), optional
            The part that each image shows, so that its images are held out together. Without it,
            near copies (mirrored, turned, slightly shifted or re-exposed) are, and crops that
            overlap others are left out.
        masks : collection of arrays of bool, optional
            One for each image, or None; True inside.
        nodata : float, optional
            A pixel value that stands for outside the mask.

        Returns
        -------
        DefectDetector
            This detector, fitted.
        """
        check_false_alarms(self.false_alarms)
        check_choice("illumination", self.illumination, VECTOR_ILLUMINATIONS)
        downscale = check_count("downscale", self.downscale)
        check_n_jobs(self.n_jobs)
        images = list(sources(X, masks, nodata))
        if not images:
            raise ValueError("There are no images; give at least one good one.")
        groups = encode_groups(groups, np.zeros(len(images), bool))
        options = self.illumination, downscale, self.n_jobs, self.progress
        return self._holding(fit_detector(images, groups, *options))

    @property
    def threshold_(self) -> float:
        """The score above which an image is faulty, and the heat above which a pixel is."""
        return self._model.alarms.threshold(self.false_alarms)

    @property
    def offset_(self) -> float:
        """The negative of ``threshold_``, which ``decision_function`` takes from the scores."""
        return -self.threshold_

    @property
    def suspects_(self) -> Codes:
        """The rows of the training images that looked faulty, and were left out."""
        return self._model.suspects

    @property
    def near_copies_(self) -> int:
        """How many training images have a near copy or overlap others; 0 if groups were given."""
        return self._model.near_copies

    def anomaly_score(self, X: Any, *, masks: Any = None, nodata: float | None = None) -> Floats:
        """Give the highest heat in each image.

        Parameters
        ----------
        X : collection of images
            Of any sizes; large ones are worked on in tiles.
        masks : collection of arrays of bool, optional
            One for each image, or None; True inside.
        nodata : float, optional
            A pixel value that stands for outside the mask.

        Returns
        -------
        ndarray of shape (images,)
            Larger is stranger.
        """
        model = self._model
        self._check_collection(X)
        images, n_jobs = sources(X, masks, nodata), self.n_jobs
        scores = each_image(lambda _, image: model.score(image, n_jobs), images, n_jobs)
        with single_threaded_blas():
            return np.fromiter(counted(scores, self.progress, count_of(X), "image"), np.float64)

    def score_samples(self, X: Any, **masking: Any) -> Floats:
        """Give the negative of ``anomaly_score``, as scikit-learn's detectors do.

        Parameters
        ----------
        X : collection of images
            Of any sizes.
        **masking
            ``masks`` and ``nodata``, as in ``anomaly_score``.

        Returns
        -------
        ndarray of shape (images,)
            Lower is stranger.
        """
        return -self.anomaly_score(X, **masking)

    def decision_function(self, X: Any, **masking: Any) -> Floats:
        """Give each image's margin under the threshold.

        Parameters
        ----------
        X : collection of images
            Of any sizes.
        **masking
            ``masks`` and ``nodata``, as in ``anomaly_score``.

        Returns
        -------
        ndarray of shape (images,)
            Negative for a faulty image.
        """
        return self.threshold_ - self.anomaly_score(X, **masking)

    def predict(self, X: Any, **masking: Any) -> Codes:
        """Give each image's verdict.

        Parameters
        ----------
        X : collection of images
            Of any sizes.
        **masking
            ``masks`` and ``nodata``, as in ``anomaly_score``.

        Returns
        -------
        ndarray of shape (images,)
            1 for a good image, and -1 for a faulty one.
        """
        return np.where(self.decision_function(X, **masking) < 0, -1, 1)

    def fit_predict(self, X: Any, y: Any = None, groups: Any = None, **masking: Any) -> Codes:
        """Fit, and give the training images' verdicts.

        Parameters
        ----------
        X : collection of images
            Of any sizes.
        y : None
            Ignored.
        groups : array of shape (images,), optional
            As in ``fit``.
        **masking
            ``masks`` and ``nodata``, as in ``fit``.

        Returns
        -------
        ndarray of shape (images,)
            1 for a good image, and -1 for a faulty one.
        """
        images = list(sources(X, **masking))  # an iterator could be read only once
        return self.fit(images, groups=groups).predict(images)

    def anomaly_map(
        self, image: Any, out: Any = None, *, mask: Any = None, nodata: float | None = None
    ) -> Any:
        """Give each pixel's heat, on the scale of ``anomaly_score``.

        Parameters
        ----------
        image : array, path or Pillow image
            Of any size; it is worked on in tiles.
        out : array or path, optional
            Where to write the map, a tile at a time: a NumPy, memory-mapped or Zarr array, or a
            ``.tif`` or ``.npy`` file. It is returned.
        mask : array of bool, optional
            True inside. The result is then a masked array.
        nodata : float, optional
            A pixel value that stands for outside the mask.

        Returns
        -------
        ndarray of float32, of shape (height, width)
            The heat map, in the image's own size.
        """
        drawing = self._drawing(partial(self._raster, image, mask, nodata))
        return render(drawing, self.n_jobs, out, self.progress)

    def find(self, image: Any, *, mask: Any = None, nodata: float | None = None) -> list[Defect]:
        """List the connected regions in which the heat is above ``threshold_``.

        Parameters
        ----------
        image : array, path or Pillow image
            Of any size; it is worked on in tiles.
        mask : array of bool, optional
            True inside.
        nodata : float, optional
            A pixel value that stands for outside the mask.

        Returns
        -------
        list of Defect
            A named tuple for each, the highest score first: ``box`` (top, left, bottom, right),
            ``area`` and ``score``. It is empty for a good image.
        """
        threshold, given = self.threshold_, source(image, mask, nodata)
        return self._model.inspect(given, threshold, self.n_jobs, self.progress)[1]

    def _inspect(self, images: list[Source]) -> NDArray[np.object_]:
        """Each image's score and defects, as an array that a cluster's tasks can return."""
        found = (self._model.inspect(image, self.threshold_, self.n_jobs) for image in images)
        return np.fromiter(found, object)

    def _raster(self, image: Any, mask: Any = None, nodata: float | None = None) -> Raster:
        return self._model.open(source(image, mask, nodata))

    def _drawing(self, raster: Callable[[], Raster]) -> Drawing:
        inspector = self._model.inspector
        check_n_jobs(self.n_jobs)
        return inspector.drawing(raster())

    def _check_collection(self, X: Any) -> None:
        refuse_one_image(X, self._model.inspector.channels, self._model.alpha)
