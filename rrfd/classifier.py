"""The classifier to use."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from .base import TakesImages
from .blas import single_threaded_blas
from .canvas import Canvas
from .describing import as_descriptors, given_descriptors, map_descriptors, stack
from .descriptors import Descriptors
from .distances import Metric, Terms
from .embedding import Embedding, Vectors
from .images import sources
from .local import sum_count
from .maps import Scorer, texture_map
from .model import ANCHORS, LANDMARKS, Model, Samples, fit_model, spread_over_classes
from .projection import Floats
from .settings import Settings
from .threads import spans


class Anchors:
    """The training images whose Radon keys every image is compared with."""

    def __init__(self, descriptors: Descriptors, embedding: Embedding) -> None:
        self.descriptors, self.embedding = descriptors.radon_only(), embedding
        self.metric = Metric(embedding.channels, descriptors.settings.keys, embedding.illumination)

    @cached_property
    def terms(self) -> Terms:
        return self.metric.prepare(self.descriptors, self.embedding.depth, 1)

    def distances(self, descriptors: Descriptors) -> Floats:
        out = np.empty((len(descriptors), len(self.descriptors)))
        terms = self.metric.prepare(descriptors, self.embedding.depth, 1)
        self.metric.fill(out, terms, self.terms, 1)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return Anchors, (self.descriptors, self.embedding)  # the terms are large and derived


def local_samples(
    descriptors: Descriptors, embedding: Embedding
) -> tuple[Vectors, Vectors, Floats]:
    """The first three parts of ``Samples``."""
    descriptors = descriptors.with_channels(embedding.channels)
    return *embedding.local(descriptors), descriptors.fingerprints()


def embedding_for(descriptors: Descriptors, illumination: str, oriented: bool) -> Embedding:
    """Grey images that were stored as RGB make a grey model, as their clean twins would."""
    colour = descriptors.columns["local"][:, sum_count(1) :], descriptors.columns["centres"][:, 1:]
    colourless = descriptors.channels == 3 and not any(map(np.any, colour))
    channels = 1 if colourless else descriptors.channels
    return Embedding(channels, illumination, bool(oriented), descriptors.depth)


class RRFDClassifier(TakesImages, ClassifierMixin, BaseEstimator):
    """Classify textures, with nothing to tune.

    It takes images, or descriptors made with ``local=True``. From the training data alone it
    chooses its regularisation and how much the Radon keys count beside the local key.

    Parameters
    ----------
    illumination : {"gain", "affine", "none"}
        What to ignore: a factor on the pixels, a factor and an offset, or nothing.
    oriented : bool
        Keep the texture's direction, for classes that differ in it.
    downscale : int
        First average blocks of this many pixels a side, for textures coarser than about 30 pixels.
    reject : float, optional
        Let ``predict`` answer ``unknown_label`` for strange images. This is about the share of
        familiar images that will be rejected too, such as 0.05.
    unknown_label : optional
        By default ``"unknown"`` among string labels and -1 among numbers.
    angle_step, bin_size : float
        As in :func:`rrfd.describe`.
    n_jobs : int, optional
        Threads to use. Unlike scikit-learn's, the default is all cores.
    progress : bool
        Show progress bars on stderr.

    Attributes
    ----------
    classes_ : ndarray
    radon_weight_ : float
        How much the Radon keys count, where the local key counts 1.
    shrinkage_ : float
        The chosen regularisation.
    held_out_accuracy_ : float
        Of the inner validation; NaN if too few images could be held out.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((6, 48, 48))
    >>> images = np.concatenate([noise[:3], noise[3:].cumsum(axis=1)])
    >>> model = RRFDClassifier().fit(images[[0, 1, 3, 4]], ["rough", "rough", "smooth", "smooth"])
    >>> model.predict(images[[2, 5]]).tolist()
    ['rough', 'smooth']
    """

    classes_: NDArray[Any]
    settings_: Settings
    embedding_: Embedding
    anchors_: Anchors | None
    model_: Model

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

        ``groups`` says which images show one specimen. The inner validation then holds them out
        together, which keeps its choices and the probabilities honest.
        """
        settings = Settings(self.angle_step, self.bin_size, "mean", True, self.downscale)
        Embedding(1, self.illumination)  # fail before the long work
        given = given_descriptors(X, settings)
        images: Any = np.fromiter(sources(X), object) if given is None else given
        classes, codes = _encode(y, len(images))
        if groups is not None:
            groups = _numbered(_column(groups, "groups", len(images)), "groups")[1]

        # The landmarks come first: they fix the channels, and the rest are compared with some.
        first = np.sort(spread_over_classes(codes, LANDMARKS))
        rest = np.setdiff1d(np.arange(len(codes)), first)
        described = as_descriptors(images[first], settings, self.n_jobs, self.progress)
        embedding = embedding_for(described, self.illumination, self.oriented)
        anchor_rows = np.searchsorted(first, spread_over_classes(codes, ANCHORS))
        anchors = Anchors(described[anchor_rows], embedding)

        def sample(part: Descriptors) -> Samples:
            return Samples(*local_samples(part, embedding), anchors.distances(part))

        def parts() -> Iterator[Samples]:
            yield from map_descriptors(sample, described, settings, self.n_jobs)
            # Picking rows of descriptors copies them, so that is done a few at a time.
            for some in spans(len(rest), len(codes) if given is None else 4096):
                yield from map_descriptors(
                    sample, images[rest[some]], settings, self.n_jobs, self.progress
                )

        with single_threaded_blas():
            samples = _placed(parts(), np.concatenate([first, rest]))
            model = fit_model(samples, codes, groups, self.n_jobs)
        _threshold(model, self.reject)
        self.classes_, self.settings_, self.embedding_ = classes, settings, embedding
        self.anchors_, self.model_ = anchors if model.radon_weight else None, model
        return self

    @property
    def radon_weight_(self) -> float:
        return self.model_.radon_weight

    @property
    def shrinkage_(self) -> float:
        return self.model_.shrinkage

    @property
    def held_out_accuracy_(self) -> float:
        return self.model_.held_out_accuracy

    def decision_function(self, X: Any) -> Floats:
        """Log probabilities up to a constant a row; for two classes, the second's log odds."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of ``classes_``, calibrated on held-out training images.

        They assume that the classes are equally common and that the image is of one of them.
        Where no image could be held out, as with one a class, they only rank the classes.
        """
        return np.asarray(softmax(self._scores(X), axis=1))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each image, or ``unknown_label`` if ``reject`` is set."""
        return self.predict_with_probability(X)[0]

    def predict_with_probability(self, X: Any) -> tuple[NDArray[Any], Floats]:
        """``predict``, and the likeliest class's probability, reading each image once."""
        check_is_fitted(self)
        model, threshold = self.model_, _threshold(self.model_, self.reject)

        def judge(vectors: Vectors, distances: Floats | None) -> Floats:
            scores = model.scores(vectors, distances)
            codes = scores.argmax(axis=1)
            if threshold is not None:
                codes[model.novelty(vectors, distances) > threshold] = -1
            return np.column_stack([codes, softmax(scores, axis=1).max(axis=1)])

        codes, probabilities = self._apply(
            judge, X, [0 if threshold is None else -1, 1 / len(self.classes_)]
        ).T
        labels = self.classes_ if threshold is None else self._labels_and_unknown()
        return labels[codes.astype(np.intp)], probabilities

    def novelty_score(self, X: Any) -> Floats:
        """How unlike every class each image is. Familiar ones score about 1, strange ones more."""
        check_is_fitted(self)
        model = self.model_
        usual = float(np.median(model.usual_novelty)) if model.usual_novelty.size else 1
        return self._apply(lambda *both: model.novelty(*both)[:, None], X, [np.inf])[:, 0] / (
            usual + 1e-12
        )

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
            Of any size; it is read in tiles.
        window, stride : int
            The windows' side, and the size of the cells at which boundaries are placed, in pixels
            after any downscaling. Windows are a quarter of their side apart, or ``stride`` if more.
        output : {"labels", "indices", "probabilities"}
            Indices into ``classes_`` take far less memory than string labels.
        mask, nodata : optional
            As in :func:`rrfd.describe`. The result is then a masked array.

        Returns
        -------
        ndarray of shape (height, width), or float32 (height, width, classes) of probabilities
        """
        check_is_fitted(self)
        canvas = Canvas.open(image, mask, nodata, self.settings_.downscale)
        scorer = self.window_scorer(canvas.depth)
        return texture_map(canvas, scorer, self.classes_, window, stride, output, self.n_jobs)

    def window_scorer(self, depth: int) -> Scorer:
        """What :mod:`rrfd.maps` scores windows with, for an image of this bit depth."""
        return lambda sums, at: self.model_.scores(self.embedding_.windows(sums, at, depth), None)

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._apply(self.model_.scores, X, [0] * len(self.classes_))

    def _apply(
        self, work: Callable[[Vectors, Floats | None], Floats], X: Any, blank: list[float]
    ) -> Floats:
        """``blank`` is the row for a window that has no pixel inside its mask."""

        def on_chunk(part: Descriptors) -> Floats:
            distances = None if self.anchors_ is None else self.anchors_.distances(part)
            rows = work(self.embedding_.local(part)[0], distances)
            rows[~part.counts.any(axis=1)] = blank
            return rows

        with single_threaded_blas():
            return stack(
                map_descriptors(on_chunk, X, self.settings_, self.n_jobs, self.progress), len(blank)
            )

    def _labels_and_unknown(self) -> NDArray[Any]:
        named = isinstance(self.classes_[0], str)
        unknown = ("unknown" if named else -1) if self.unknown_label is None else self.unknown_label
        if unknown in self.classes_.tolist():
            raise ValueError(f"{unknown!r} is one of the classes; choose another unknown_label.")
        alike = named == isinstance(unknown, str)
        return np.array([*self.classes_.tolist(), unknown], None if alike else object)


def _placed(parts: Iterator[Samples], rows: NDArray[np.intp]) -> Samples:
    """Put consecutive chunks into these rows, without holding them all twice."""
    head, done = next(parts), 0
    whole: list[Any] = [np.empty((len(rows), part.shape[1]), part.dtype) for part in head]
    for chunk in chain([head], parts):
        for column, part in zip(whole, chunk, strict=True):
            column[rows[done : done + len(chunk.vectors)]] = part
        done += len(chunk.vectors)
    return Samples(*whole)


def _column(values: Any, name: str, count: int) -> NDArray[Any]:
    # Through a list, pandas' nullable integers stay integers.
    listed = isinstance(values, Iterator) or hasattr(getattr(values, "dtype", None), "na_value")
    column: NDArray[Any] = column_or_1d(list(values) if listed else values, warn=True)
    if len(column) != count:
        raise ValueError(f"There are {count} images but {len(column)} {name}; give one for each.")
    return column


def _numbered(values: NDArray[Any], name: str) -> tuple[NDArray[Any], NDArray[np.intp]]:
    try:
        return np.unique(values, return_inverse=True)
    except TypeError as error:
        raise ValueError(
            f"Some {name} are missing, or they are of mixed types ({error})."
        ) from None


def _encode(y: Any, count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    if y is None:
        raise ValueError("RRFDClassifier requires y to be passed, but the target y is None.")
    labels = check_array(_column(y, "labels", count), dtype=None, ensure_2d=False, input_name="y")
    if type_of_target(labels, raise_unknown=True) == "continuous":
        raise ValueError("Unknown label type: continuous. Labels must name classes.")
    classes, codes = _numbered(labels, "labels")
    if len(classes) < 2:
        raise ValueError(
            "The labels name 1 class, and a classifier needs two. To spot images unlike one "
            "class, fit an outlier detector on RRFDTransformer's vectors."
        )
    return classes, codes


def _threshold(model: Model, reject: float | None) -> float | None:
    if reject is None:
        return None
    if not isinstance(reject, Real) or not 0 < float(reject) < 1:
        raise ValueError(f"reject is {reject!r}; it must be None or between 0 and 1, such as 0.05.")
    if not model.usual_novelty.size:
        raise ValueError(
            "reject needs at least four training images that can be held out, to learn what is "
            "usual. Give two or more images (or groups) a class, or threshold novelty_score."
        )
    return float(np.quantile(model.usual_novelty, 1 - reject, method="higher"))
