"""The default classifier: from images to labels, probabilities, novelty and maps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from .._features.describing import map_descriptors, stack
from .._features.descriptors import Descriptors
from .._features.distances import prepare_terms
from .._features.embedding import Embedding
from .._features.settings import Settings
from .._radon.divergence import Divergence, Terms
from .._scenes.maps import MapGrid, texture_map
from .._scenes.painting import Painter
from .._utils.blas import single_threaded_blas
from .._utils.types import Box, Floats, Vectors
from .kernel_discriminant import KernelDiscriminant


class Anchors:
    """The training images whose Radon keys every image is compared with."""

    def __init__(self, descriptors: Descriptors, embedding: Embedding) -> None:
        self.descriptors, self.embedding = descriptors._radon_only(), embedding
        keys = descriptors.settings.keys
        self.divergence = Divergence(embedding.channels, keys, embedding.illumination)

    @cached_property
    def terms(self) -> Terms:
        return prepare_terms(self.divergence, self.descriptors, self.embedding.depth, 1)

    def distances(self, descriptors: Descriptors) -> Floats:
        out = np.empty((len(descriptors), len(self.descriptors)))
        terms = prepare_terms(self.divergence, descriptors, self.embedding.depth, 1)
        self.divergence.fill(out, terms, self.terms, 1)
        return out

    def __reduce__(self) -> tuple[Any, ...]:
        return Anchors, (self.descriptors, self.embedding)  # the terms are large and derived


@dataclass(frozen=True)
class Classifier:
    """A fitted default classifier. ``anchors`` is None where the Radon keys have no weight."""

    classes: NDArray[Any]
    settings: Settings
    embedding: Embedding
    anchors: Anchors | None
    discriminant: KernelDiscriminant

    @property
    def parameters(self) -> dict[str, Any]:
        """The estimator's parameters that fitting fixed."""
        fixed = ("angle_step", "bin_size", "downscale")
        return self.embedding.parameters | {name: getattr(self.settings, name) for name in fixed}

    def scores(self, images: Any, n_jobs: int | None = None, progress: bool = False) -> Floats:
        """Log probabilities, up to a constant a row."""
        even = [0.0] * len(self.classes)
        return self._apply(self.discriminant.scores, even, images, n_jobs, progress)

    def novelty(self, images: Any, n_jobs: int | None = None, progress: bool = False) -> Floats:
        """How unlike every class each image is, where a held-out training image scores about 1."""
        usual = self.discriminant.usual_novelty
        unit = (float(np.median(usual)) if usual.size else 1) + 1e-12

        def column(vectors: Vectors, distances: Floats | None) -> Floats:
            return self.discriminant.novelty(vectors, distances)[:, None]

        return self._apply(column, [np.inf], images, n_jobs, progress)[:, 0] / unit

    def predict(
        self,
        images: Any,
        reject: float | None = None,
        unknown_label: Any = None,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> tuple[NDArray[Any], Floats]:
        """Each image's label, and the probability of its likeliest class."""
        threshold = self.novelty_threshold(reject)
        labels = self.classes if threshold is None else with_unknown(self.classes, unknown_label)

        def decide(vectors: Vectors, distances: Floats | None) -> Floats:
            scores = self.discriminant.scores(vectors, distances)
            codes = scores.argmax(axis=1)
            if threshold is not None:
                codes[self.discriminant.novelty(vectors, distances) > threshold] = -1
            return np.column_stack([codes, softmax(scores, axis=1).max(axis=1)])

        blank = [0 if threshold is None else -1, 1 / len(self.classes)]
        codes, probabilities = self._apply(decide, blank, images, n_jobs, progress).T
        return labels[codes.astype(np.intp)], probabilities

    def novelty_threshold(self, reject: float | None) -> float | None:
        """The novelty that the share ``reject`` of held-out training images exceeded."""
        if reject is None:
            return None
        check_reject(reject)
        if not self.discriminant.usual_novelty.size:
            raise ValueError(
                "reject needs at least four training images that can be held out, to learn what is "
                "usual. Give two or more images (or groups) a class, or threshold novelty_score."
            )
        return float(np.quantile(self.discriminant.usual_novelty, 1 - reject, method="higher"))

    def predict_map(
        self, grid: MapGrid, painter: Painter, n_jobs: int | None, sites: Box | None = None
    ) -> NDArray[Any]:
        """The map of these cells of the grid, or of all, by the local key alone."""

        def scorer(sums: Floats, centres: Floats) -> Floats:
            vectors = self.embedding.windows(sums, centres, grid.raster.depth)
            return self.discriminant.scores(vectors, None)

        return texture_map(grid, scorer, painter, n_jobs, sites)

    def _apply(
        self,
        work: Callable[[Vectors, Floats | None], Floats],
        blank: list[float],
        images: Any,
        n_jobs: int | None,
        progress: bool,
    ) -> Floats:
        """A row of ``work`` for each image, from its vector and its distances to the anchors.

        ``blank`` is the row for a window that has no pixel inside its mask.
        """

        def on_chunk(part: Descriptors) -> Floats:
            distances = None if self.anchors is None else self.anchors.distances(part)
            rows = work(self.embedding.local(part)[0], distances)
            rows[~part.counts.any(axis=1)] = blank
            return rows

        with single_threaded_blas():
            parts = map_descriptors(on_chunk, images, self.settings, n_jobs, progress)
            return stack(parts, len(blank))


def check_reject(reject: object) -> None:
    if reject is not None and not (isinstance(reject, Real) and 0 < float(reject) < 1):
        raise ValueError(f"reject is {reject!r}; it must be None or between 0 and 1, such as 0.05.")


def with_unknown(classes: NDArray[Any], unknown_label: Any) -> NDArray[Any]:
    """The classes, followed by the label for a rejected image."""
    named = isinstance(classes[0], str)
    unknown = ("unknown" if named else -1) if unknown_label is None else unknown_label
    if unknown in classes.tolist():
        raise ValueError(f"{unknown!r} is one of the classes; choose another unknown_label.")
    alike = named == isinstance(unknown, str)
    return np.array([*classes.tolist(), unknown], None if alike else object)
