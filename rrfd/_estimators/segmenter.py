"""The segmenter, as a scikit-learn estimator."""

import os
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from .._features.embedding import VECTOR_ILLUMINATIONS
from .._io.layouts import find_alpha
from .._io.pillow_files import is_pillow
from .._io.raster import Raster
from .._io.sources import Source, as_collection, source, sources
from .._learn.pixel_training import fit_pixel_classifier
from .._learn.segmenter import PixelClassifier
from .._scenes.drawing import Drawing, render
from .._scenes.painting import OUTPUTS
from .._scenes.pixel_features import scales_of
from .._utils.checks import check_choice, check_count, check_flag
from .._utils.progress import Progress
from .._utils.threads import check_n_jobs
from .base import HoldsModel, TakesImages


class Segmenter(HoldsModel[PixelClassifier], TakesImages, BaseEstimator):
    """Give each pixel a class, from a few painted strokes, polygons or full masks.

    A pixel's features are its bands, the local key's values there, and the means of those around
    it at several scales. A network of 32 hidden units turns them into probabilities, which are
    then smoothed. Held-out strokes choose the scales and the smoothing.

    ``n_jobs`` and ``progress`` may be changed at any time. The other parameters take effect at the
    next ``fit``.

    Parameters
    ----------
    illumination : {"affine", "gain", "none"}, default "affine"
        What may differ from image to image: a factor and an offset, as a microscope's contrast and
        brightness do; a factor; or nothing. Within an image, brightness always counts.
    oriented : bool, default False
        Keep the texture's direction, for classes that differ in it.
    downscale : int, default 1
        First average blocks of this many pixels a side, for textures coarser than about 60 pixels.
    unlabelled : int or None, default 0
        The number that stands for no label. Give None for masks in which 0 is a class.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((96, 128))
    >>> image[:, 64:] = np.sin(np.arange(64))
    >>> strokes = np.zeros(image.shape, int)
    >>> strokes[20:70, 15:25], strokes[20:70, 100:110] = 1, 5
    >>> Segmenter().fit([image], [strokes]).predict_map(image)[85, [40, 90]].tolist()
    [1, 5]
    """

    _keeps_class_numbers = True

    def __init__(
        self,
        *,
        illumination: str = "affine",
        oriented: bool = False,
        downscale: int = 1,
        unlabelled: int | None = 0,
        n_jobs: int | None = None,
        progress: Progress = False,
    ) -> None:
        self.illumination = illumination
        self.oriented = oriented
        self.downscale = downscale
        self.unlabelled = unlabelled
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(
        self, images: Any, labels: Any, *, masks: Any = None, nodata: float | None = None
    ) -> Self:
        """Learn the classes.

        A class that is labelled over more area is taken to be commoner, up to about 30 times.

        Parameters
        ----------
        images : collection of images, or one image
            Arrays, paths or Pillow images, of any sizes. Large ones are read a tile at a time.
        labels : collection of label images, or one
            For each image, whole numbers of any dtype, in its height and width. Pixels that are
            ``unlabelled``, masked, NaN or a file's nodata are not learnt from.
        masks : collection of arrays of bool, optional
            One for each image, or None; True inside.
        nodata : float, optional
            A pixel value of the images that stands for outside the mask.

        Returns
        -------
        Segmenter
            This segmenter, fitted.
        """
        check_choice("illumination", self.illumination, VECTOR_ILLUMINATIONS)
        oriented = check_flag("oriented", self.oriented)
        downscale = check_count("downscale", self.downscale)
        if self.unlabelled is not None and not isinstance(self.unlabelled, Integral):
            raise ValueError(
                f"unlabelled is {self.unlabelled!r}; it must be a whole number or None."
            )
        check_n_jobs(self.n_jobs)
        scenes, label_images = paired_sources(images, labels, masks, nodata)
        alpha = find_alpha(scenes)[1]
        pairs = [
            (
                partial(Raster.open, scene.with_alpha(alpha), downscale=downscale),
                partial(Raster.open, label_image, indices=True),
            )
            for scene, label_image in zip(scenes, label_images, strict=True)
        ]
        options = self.unlabelled, self.illumination, oriented, alpha
        return self._holding(fit_pixel_classifier(pairs, *options, self.n_jobs, self.progress))

    @property
    def classes_(self) -> NDArray[Any]:
        """The numbers in the label images, sorted. The planes of probabilities follow them."""
        return self._model.classes

    @property
    def scales_(self) -> tuple[int, ...]:
        """The chosen scales of texture, in pixels; empty if the bands alone did better."""
        return scales_of(self._model.features.level)

    @property
    def smoothing_(self) -> float:
        """The chosen deviation, in pixels, of the Gaussian that smooths the probabilities."""
        return self._model.smoothing

    @property
    def held_out_score_(self) -> float:
        """The mean IoU on held-out strokes, regions or images; NaN with one stroke a class."""
        return self._model.held_out_score

    def predict_map(
        self,
        image: Any,
        *,
        output: str = "labels",
        mask: Any = None,
        nodata: float | None = None,
        out: Any = None,
    ) -> Any:
        """Classify every pixel of one image.

        Parameters
        ----------
        image : array, path or Pillow image
            Of any size; it is worked on in tiles.
        output : {"labels", "indices", "probabilities"}, default "labels"
            The label images' own numbers, positions in ``classes_``, or a plane for each class.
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
            The map, in the image's own size. Probabilities are float32.
        """
        drawing = self._drawing(partial(self._raster, image, mask, nodata), output)
        return render(drawing, self.n_jobs, out, self.progress)

    def _raster(self, image: Any, mask: Any = None, nodata: float | None = None) -> Raster:
        return self._model.open(source(image, mask, nodata))

    def _drawing(self, raster: Callable[[], Raster], output: str) -> Drawing:
        model = self._model
        check_choice("output", output, OUTPUTS)
        check_n_jobs(self.n_jobs)
        return model.drawing(raster(), output)


def paired_sources(
    images: Any, labels: Any, masks: Any, nodata: float | None
) -> tuple[list[Source], list[Source]]:
    """The images and their label images. One label image says that there is one image."""
    one_file = isinstance(labels, str | os.PathLike) and not os.path.isdir(labels)
    if one_file or is_pillow(labels) or len(getattr(labels, "shape", ())) == 2:
        labels = [labels]
        if not isinstance(images, list | tuple):
            images, masks = [images], None if masks is None else [masks]
    elif isinstance(labels, str | os.PathLike):
        raise ValueError(
            f"labels is a folder ({os.fspath(labels)}). List its files first: images, labels = "
            "rrfd.datasets.pair_files(image_folder, label_folder)."
        )
    scenes = list(sources(images, masks, nodata))
    given = enumerate(as_collection(labels, "labels"))
    label_images = [source(label_image, name=f"labels[{i}]") for i, label_image in given]
    if len(scenes) != len(label_images) or not scenes:
        raise ValueError(
            f"There are {len(scenes)} images and {len(label_images)} label images; give at least "
            "one image, and one label image for each."
        )
    return scenes, label_images
