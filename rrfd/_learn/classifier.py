"""The default classifier: from images to labels, probabilities, novelty and suggestions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._features.describing import count_of, map_descriptors, stack
from .._features.descriptors import Descriptors
from .._features.distances import prepare_terms
from .._features.embedding import Embedding
from .._features.settings import Settings
from .._io.channels import common_channels
from .._io.layouts import refuse_one_image
from .._radon.divergence import Divergence, Terms
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_count
from .._utils.progress import Progress
from .._utils.types import Codes, Floats, Vectors
from .colour import colour_of, is_neutral
from .copy_counts import NearCopies
from .footprint import Footprint
from .kernel_discriminant import KernelDiscriminant
from .suggesting import MAX_SUGGESTIONS, appraise, most_instructive
from .unknown import with_unknown

_Work = Callable[[KernelDiscriminant, Vectors, Floats | None], Floats]


class Anchors:
    """The training images whose Radon keys every image is compared with."""

    def __init__(self, descriptors: Descriptors, embedding: Embedding) -> None:
        self.embedding = embedding
        self.descriptors = self._keys_of(descriptors)
        keys = self.descriptors.settings.keys
        self.divergence = Divergence(embedding.channels, keys, embedding.illumination)

    @cached_property
    def terms(self) -> Terms:
        return self._prepare(self.descriptors)

    def _keys_of(self, descriptors: Descriptors) -> Descriptors:
        """The keys that the recipe compares. Descriptors with no local key are those already."""
        if descriptors.settings.local and self.embedding.recipe.has_thumbnail:
            return descriptors._of_thumbnails()
        return descriptors._radon_only()

    def _prepare(self, descriptors: Descriptors) -> Terms:
        depth, recipe = self.embedding.depth, self.embedding.recipe
        return prepare_terms(self.divergence, descriptors, depth, recipe, 1)

    def distances(self, descriptors: Descriptors) -> Floats:
        out = np.empty((len(descriptors), len(self.descriptors)))
        self.divergence.fill(out, self._prepare(self._keys_of(descriptors)), self.terms, 1)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return Anchors, (self.descriptors, self.embedding)  # the terms are large and derived


class Answers(NamedTuple):
    """Each image's label, its likeliest class's probability, and its novelty if that was asked."""

    labels: NDArray[Any]
    probabilities: Floats
    novelty: Floats


@dataclass(frozen=True)
class Classifier:
    """A fitted default classifier.

    ``anchors`` is None where the Radon keys have no weight. A colour model's ``grey`` is a second
    one, of the same images' intensity, which answers for images that have no colour.
    """

    classes: NDArray[Any]
    settings: Settings
    embedding: Embedding
    anchors: Anchors | None
    discriminant: KernelDiscriminant
    grey: "Classifier | None" = None
    near_copies: NearCopies = NearCopies()  # noqa: RUF009
    footprint: Footprint = Footprint()  # noqa: RUF009

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters that fitting fixed."""
        fixed = ("angle_step", "bin_size", "downscale")
        return self.embedding.parameters | {name: getattr(self.settings, name) for name in fixed}

    def check_collection(self, images: Any) -> None:
        refuse_one_image(images, self.embedding.channels, self.settings.alpha)

    def scores(self, images: Any, n_jobs: int | None = None, progress: Progress = False) -> Floats:
        """Log probabilities, up to a constant a row."""
        even = [0.0] * len(self.classes)
        return self._apply(KernelDiscriminant.scores, even, images, n_jobs, progress)

    def predict(
        self,
        images: Any,
        reject: float | None = None,
        unknown_label: Any = None,
        n_jobs: int | None = None,
        progress: Progress = False,
        novelty: bool = False,
    ) -> Answers:
        """Classify the images. Their novelty is NaN unless ``novelty`` or ``reject`` needs it."""
        check_reject(reject)
        if reject is not None:  # refuse now what would fail after the work
            self.discriminant.novelty_threshold(reject)
            with_unknown(self.classes, unknown_label)

        def decide(fitted: KernelDiscriminant, *keys: Any) -> Floats:
            if novelty or reject is not None:
                scores, strangeness = fitted.scores_and_novelty(*keys)
            else:
                scores = fitted.scores(*keys)
                strangeness = np.full(len(scores), np.nan)
            codes = scores.argmax(axis=1)
            top = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
            if reject is not None:
                codes[strangeness > fitted.novelty_threshold(reject)] = -1
            return np.column_stack([codes, top, strangeness])

        blank = [-1, 1 / len(self.classes), np.inf]
        codes, *rest = self._apply(decide, blank, images, n_jobs, progress).T
        needs_unknown = reject is not None or np.any(codes < 0)
        labels = with_unknown(self.classes, unknown_label) if needs_unknown else self.classes
        return Answers(labels[codes.astype(np.intp)], *rest)

    def suggest(
        self, images: Any, count: int, n_jobs: int | None = None, progress: Progress = False
    ) -> Codes:
        """The rows of the ``count`` images that are most worth labelling, the best first."""
        count = check_count("n", count)
        if min(count, count_of(images) or count) > MAX_SUGGESTIONS:
            raise ValueError(
                f"n is {count:,}, past the limit of {MAX_SUGGESTIONS:,}; ask for fewer."
            )
        blank = [-1.0] * (2 + len(self.discriminant.similarity.centre))

        def padded(*keys: Any) -> Floats:  # the grey model's points are shorter
            rows = appraise(*keys)
            return np.pad(rows, ((0, 0), (0, len(blank) - rows.shape[1])))

        with single_threaded_blas():
            return most_instructive(self._chunks(padded, blank, images, n_jobs, progress), count)

    def share_out(self, sums: Floats, centres: Floats) -> list[tuple["Classifier", Any]]:
        """Which model answers for which rows of these local keys."""
        if self.grey is None:
            return [(self, slice(None))]
        common_channels([centres.shape[-1], self.embedding.channels])
        neutral = is_neutral(colour_of(sums, centres, self.embedding.illumination))
        if neutral.all() or not neutral.any():
            return [(self.grey if neutral.any() else self, slice(None))]
        return [(self.grey, neutral), (self, ~neutral)]

    def _apply(self, work: _Work, blank: list[float], *arguments: Any) -> Floats:
        """All the rows of ``_chunks``."""
        with single_threaded_blas():
            return stack(self._chunks(work, blank, *arguments), len(blank))

    def _chunks(
        self, work: _Work, blank: list[float], images: Any, n_jobs: int | None, progress: Progress
    ) -> Iterator[Floats]:
        """A row of ``work`` for each image, from its vector and its distances to the anchors.

        ``blank`` is the row for a window that has no pixel inside its mask.
        """
        self.check_collection(images)

        def on_chunk(part: Descriptors) -> Floats:
            out = np.empty((len(part), len(blank)))
            for model, rows in self.share_out(part._local_key, part.columns["centres"]):
                own = part if isinstance(rows, slice) else part[rows]
                distances = None if model.anchors is None else model.anchors.distances(own)
                out[rows] = work(model.discriminant, model.embedding.local(own)[0], distances)
            out[part._blank()] = blank
            return out

        return map_descriptors(on_chunk, images, self._needed, n_jobs, progress)

    @cached_property
    def _needed(self) -> Settings:
        return replace(self.settings, recipe=self.settings.recipe.for_vectors)


def check_reject(reject: object) -> None:
    if reject is not None and not (isinstance(reject, Real) and 0 < float(reject) < 1):
        raise ValueError(f"reject is {reject!r}; it must be None or between 0 and 1, such as 0.05.")
