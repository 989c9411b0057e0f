"""The default classifier's mathematics, on plain arrays.

A shrunk linear discriminant works on an image's similarities to some training images. So the
indefinite Radon kernel does no harm, and nothing is n × n.
"""

from dataclasses import dataclass

import numpy as np

from .._utils.types import Floats, Vectors
from .geometry import squared_distances, whiten
from .similarity import Similarity


@dataclass(frozen=True)
class KernelDiscriminant:
    """A fitted classifier of class numbers."""

    similarity: Similarity
    radon_weight: float
    shrinkage: float
    held_out_accuracy: float
    weights: Floats  # features to log odds, with the bias last
    local_weights: Floats  # the same without the Radon keys, for windows
    # The rest serves the novelty score.
    factor: Floats  # the Cholesky factor of the shrunk scatter within the classes
    centres: Floats  # the classes' means, whitened by it
    landmark_factor: Floats  # the Cholesky factor of the similarities among the landmarks
    ridge: float  # the variance that shrinkage gives to directions outside their span
    usual_novelty: Floats  # of held-out training images, sorted

    def scores(self, vectors: Vectors, distances: Floats | None) -> Floats:
        """Log probabilities, up to a constant a row. Without distances, by the local key alone.

        Far from the training images the discriminant knows nothing, so its odds fade to even.
        """
        return self._scores(*self.similarity.features(vectors, distances), distances)

    def scores_and_novelty(
        self, vectors: Vectors, distances: Floats | None
    ) -> tuple[Floats, Floats]:
        """``scores``, and how unlike every class each image is: about 1 for a held-out one."""
        features, familiarity = self.similarity.features(vectors, distances)
        to_classes = squared_distances(whiten(self.factor, features), self.centres)
        novelty = raw_novelty(to_classes, features, self.landmark_factor, self.ridge) / self._unit
        return self._scores(features, familiarity, distances), novelty

    def _scores(self, features: Floats, familiarity: Floats, distances: Floats | None) -> Floats:
        local = self.local_weights
        scores = features[:, : len(local) - 1] @ local[:-1] + local[-1]
        if distances is not None:
            # A tint or a gamma moves the Radon keys far. They are then ignored, as none is damped.
            trust = np.maximum(distances.min(axis=1) / self.similarity.radon_reach, 1) ** -4
            scores += trust[:, None] * (features @ self.weights[:-1] + self.weights[-1] - scores)
        return np.asarray(scores * familiarity[:, None])

    def novelty_threshold(self, reject: float) -> float:
        """The novelty that the share ``reject`` of held-out training images exceeded."""
        if not self.usual_novelty.size:
            raise ValueError(
                "reject needs at least four training images that can be held out, to learn what is "
                "usual. Give two or more images (or groups) a class, or threshold novelty_score."
            )
        return float(np.quantile(self.usual_novelty, 1 - reject, method="higher")) / self._unit

    @property
    def _unit(self) -> float:
        return (float(np.median(self.usual_novelty)) if self.usual_novelty.size else 1) + 1e-12


def raw_novelty(
    to_classes: Floats, features: Floats, landmark_factor: Floats, ridge: float
) -> Floats:
    """Large when far from the nearest class, and more so when the next is hardly farther."""
    # The part of an image that lies outside the landmarks' span adds to its distance to each class.
    beyond = np.maximum(1 - np.sum(whiten(landmark_factor, features) ** 2, axis=1), 0) / ridge
    nearest, second = np.partition(to_classes, 1, axis=1)[:, :2].T + beyond
    return np.asarray(nearest / (second + 1e-300) ** 0.75)
