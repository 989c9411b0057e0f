"""The default classifier's mathematics, on plain arrays.

An image's features are its similarities to some training images: Gaussian ones between local
vectors (to the landmarks) and ones from the Radon keys' distance (to the anchors). A shrunk linear
discriminant works on those, so the indefinite Radon kernel does no harm and nothing is n × n.
"""

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from .._utils.threads import run, run_all, spans
from .._utils.types import Codes, Floats, Vectors
from .discriminant import (
    CHUNK_ROWS,
    ClassSummary,
    calibrate,
    leave_one_out,
    linear_scores,
    squared_distances,
    summarise,
    whiten,
)

LANDMARKS = 1024
ANCHORS = 256

_MOST_HELD_OUT = 2000  # rows that are held out to compare the candidates
_FOLDS = 5
_KERNEL_WIDTH = 0.25
_ZOOM_DAMPING = 125
_UNVALIDATED_GAP = 4.0  # the usual log odds of a training image, where none can be held out
_ABSENT = 1e30  # the distance to a class that a fold's fit did not see


class Choice(NamedTuple):
    """A candidate for the two settings that the training data decide."""

    radon_weight: float
    shrinkage: float


# The first stands unless another beats it by a standard error: few images make the losses noisy.
_CHOICES = [Choice(weight, shrinkage) for weight in (0.1, 0.0, 1.0) for shrinkage in (0.03, 0.003)]


class Validation(NamedTuple):
    """How a choice did on the held-out rows: their distances to the classes and log losses."""

    distances: Floats
    inverse_temperature: float
    losses: Floats


class Samples(NamedTuple):
    """What the model needs of each training image."""

    vectors: Vectors
    zooms: Vectors  # the direction in which zooming moves each vector
    fingerprints: Floats  # equal only for copies of one image
    distances: Floats  # of the Radon keys, to the anchors


@dataclass(frozen=True)
class Similarity:
    """Features from local vectors and from distances to the anchors.

    A vector is compared with the landmarks after ``(vector - centre) @ metric``. ``radon_unit`` is
    the median distance between anchors.
    """

    centre: Floats
    metric: Floats
    landmarks: Floats
    radon_unit: float

    def features(self, vectors: Vectors, distances: Floats | None) -> Floats:
        local = squared_distances((vectors - self.centre) @ self.metric, self.landmarks)
        both = (
            local if distances is None else np.hstack([local, np.sqrt(distances / self.radon_unit)])
        )
        return np.exp(np.negative(both, out=both), out=both)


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
        """Log probabilities, up to a constant a row. Without distances, by the local key alone."""
        weights = self.local_weights if distances is None else self.weights
        return np.asarray(self.similarity.features(vectors, distances) @ weights[:-1] + weights[-1])

    def novelty(self, vectors: Vectors, distances: Floats | None) -> Floats:
        features = self.similarity.features(vectors, distances)
        to_classes = squared_distances(whiten(self.factor, features), self.centres)
        return _novelty(to_classes, features, self.landmark_factor, self.ridge)


def spread_over_classes(codes: Codes, count: int) -> Codes:
    """Up to ``count`` rows, taken from the classes in turn, in a fixed shuffled order."""
    order = np.random.RandomState(0).permutation(len(codes))  # a stream that NumPy never changes
    order = order[np.argsort(codes[order], kind="stable")]
    rank = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return np.asarray(order[np.argsort(rank, kind="stable")[:count]])


def fit_discriminant(
    samples: Samples, codes: Codes, groups: Codes | None, n_jobs: int | None
) -> KernelDiscriminant:
    """Fit to class numbers 0, 1, ...; the anchors are ``spread_over_classes(codes, ANCHORS)``."""
    among_anchors = samples.distances[spread_over_classes(codes, ANCHORS)]
    radon_unit = float(np.median(among_anchors)) + 1e-6
    # Drop duplicates: a copy left in the fit would leak its held-out twin's label.
    _, kept = np.unique(np.column_stack([codes, samples.fingerprints]), axis=0, return_index=True)
    if len(kept) < len(codes):
        kept.sort()
        samples, codes = Samples._make(part[kept] for part in samples), codes[kept]
        groups = None if groups is None else groups[kept]

    landmarks = spread_over_classes(codes, LANDMARKS)
    centre, metric = _fit_metric(samples, n_jobs)
    similarity = Similarity(
        centre, metric, (samples.vectors[landmarks] - centre) @ metric, radon_unit
    )
    features = np.empty((len(codes), len(landmarks) + samples.distances.shape[1]))

    def fill(some: slice) -> None:
        features[some] = similarity.features(samples.vectors[some], samples.distances[some])

    run_all(fill, spans(len(codes), CHUNK_ROWS // 2), n_jobs)
    return _ModelSelection(features, landmarks, codes, groups, n_jobs).model(similarity)


def _fit_metric(samples: Samples, n_jobs: int | None) -> tuple[Floats, Floats]:
    """The centre and the metric of ``Similarity``: even out the spreads, then damp zoom."""
    vectors, count = samples.vectors, len(samples.vectors)
    centre = vectors.mean(axis=0, dtype=np.float64)

    def scatters(some: slice) -> Floats:
        both = np.stack([vectors[some] - centre, samples.zooms[some]])
        return np.array([part.T @ part / count for part in both])

    covariance, zoom = reduce(iadd, run(scatters, spans(count, CHUNK_ROWS), n_jobs))
    spread = np.sqrt(covariance.diagonal())
    scale = (spread + 0.01 * spread.mean() + 1e-6) ** -0.5
    zoom *= np.outer(scale, scale) * (_ZOOM_DAMPING / (np.sum((spread * scale) ** 2) + 1e-6))
    metric = solve_triangular(
        np.linalg.cholesky(np.eye(len(zoom)) + zoom), np.diag(scale), lower=True
    ).T
    variance = np.sum(covariance @ metric * metric)
    return centre, metric * np.sqrt(_KERNEL_WIDTH / (2 * variance + 1e-6))


def _novelty(to_classes: Floats, features: Floats, landmark_factor: Floats, ridge: float) -> Floats:
    """Large when far from the nearest class, and more so when the next is hardly farther."""
    # The part of an image that lies outside the landmarks' span adds to its distance to each class.
    beyond = np.maximum(1 - np.sum(whiten(landmark_factor, features) ** 2, axis=1), 0) / ridge
    nearest, second = np.partition(to_classes, 1, axis=1)[:, :2].T + beyond
    return np.asarray(nearest / (second + 1e-300) ** 0.75)


class _ModelSelection:
    """Chooses among the candidates by holding out single rows, or whole groups."""

    def __init__(
        self,
        features: Floats,
        landmarks: Codes,
        codes: Codes,
        groups: Codes | None,
        n_jobs: int | None,
    ) -> None:
        self.features, self.codes, self.n_jobs = features, codes, n_jobs
        self.local = len(landmarks)
        self.gram = features[landmarks, : self.local] + 1e-6 * np.eye(self.local)
        self.local_variance = 1 + 1e-6 - float(self.gram.mean())
        self.radon_variance = float(features[landmarks, self.local :].var(axis=0).sum()) + 1e-6
        self.classes = self._summarise(np.arange(len(codes)))
        rows = spread_over_classes(codes, _MOST_HELD_OUT)
        self.factors: dict[Choice, Floats] = {}
        self.folds: list[tuple[ClassSummary, NDArray[np.bool_]]] = []
        if groups is None or len(np.unique(groups)) == len(groups):
            self.rows = rows[self.classes.counts[codes[rows]] > 1]
            return
        fold_of = _folds(codes, groups)
        rests = {
            fold: self._summarise(np.flatnonzero(fold_of != fold))
            for fold in np.unique(fold_of)
            if np.any(fold_of != fold)
        }
        # A row can be judged only by a fit that has its class and a rival.
        present = {
            fold: (rest.counts > 0) * (np.count_nonzero(rest.counts) > 1)
            for fold, rest in rests.items()
        }
        self.rows = rows[
            [fold_of[row] in present and bool(present[fold_of[row]][codes[row]]) for row in rows]
        ]
        self.folds = [(rest, fold_of[self.rows] == fold) for fold, rest in rests.items()]

    def _summarise(self, rows: Codes) -> ClassSummary:
        return summarise(self.features, self.codes, rows, int(self.codes.max()) + 1, self.n_jobs)

    def _factorise(self, classes: ClassSummary, choice: Choice) -> Floats:
        """The Cholesky factor of the scatter within the classes, shrunk as the choice says."""
        size = len(classes.scatter) if choice.radon_weight else self.local
        total = classes.scatter[:size, :size].copy()
        total[: self.local, : self.local] += choice.shrinkage * self.local_variance * self.gram
        radon = np.arange(self.local, size)
        total[radon, radon] += choice.shrinkage * self.radon_variance / (choice.radon_weight or 1)
        # Rounding grows with the scatter, and must not make it indefinite.
        total[np.diag_indices(size)] += 1e-14 * np.trace(total)
        return np.asarray(np.linalg.cholesky(total))

    def _factor(self, choice: Choice) -> Floats:
        """``_factorise`` for all the rows, cached."""
        if choice not in self.factors:
            self.factors[choice] = self._factorise(self.classes, choice)
        return self.factors[choice]

    def _held_out(self, choice: Choice) -> Floats:
        """The held-out rows' squared distances to the classes, from fits that did not see them."""
        features = self.features[self.rows]
        if not self.folds:
            factor = self._factor(choice)
            points, centres = whiten(factor, features), whiten(factor, self.classes.means)
            return leave_one_out(points, centres, self.codes[self.rows], self.classes.counts)
        distances = np.empty((len(features), len(self.classes.counts)))
        for rest, out in self.folds:
            factor = self._factorise(rest, choice)
            apart = squared_distances(whiten(factor, features[out]), whiten(factor, rest.means))
            distances[out] = np.where(rest.counts > 0, apart, _ABSENT)
        return distances

    def _validate(self, choice: Choice) -> Validation:
        distances = self._held_out(choice)
        return Validation(distances, *calibrate(distances, self.codes[self.rows]))

    def _weights(self, factor: Floats, validation: Validation | None) -> Floats:
        """The linear scores of this scatter, scaled so that they are calibrated log odds."""
        weights = linear_scores(factor, self.classes.means)
        if validation is None:
            scores = np.sort(self.classes.means[:, : len(factor)] @ weights[:-1] + weights[-1])
            gap = float(np.median(scores[:, -1] - scores[:, -2]))
            return weights * (_UNVALIDATED_GAP / (gap + 1e-3))
        # A held-out row's class is an image short, which makes its scores look worse than they are.
        shortfall = float(np.mean(1 / self.classes.counts[self.codes[self.rows]]))
        return weights * validation.inverse_temperature * (1 + 2 * shortfall)

    def model(self, similarity: Similarity) -> KernelDiscriminant:
        """Validate every candidate, and fit the best to all the rows."""
        choice, validations = _CHOICES[0], {}
        if len(self.rows) >= 4:
            validations = dict(
                zip(_CHOICES, run(self._validate, _CHOICES, self.n_jobs), strict=True)
            )
            change = np.array([v.losses for v in validations.values()]) - validations[choice].losses
            error = change.std(axis=1) / len(self.rows) ** 0.5
            choice = _CHOICES[np.argmin(change.mean(axis=1) + error)]

        factor, validation = self._factor(choice), validations.get(choice)
        local_validation = validations.get(choice._replace(radon_weight=0.0))
        landmark_factor = np.asarray(np.linalg.cholesky(self.gram), np.float64)
        ridge = choice.shrinkage * self.local_variance
        accuracy, novelty = np.nan, np.empty(0)
        if validation:
            accuracy = float(np.mean(validation.distances.argmin(axis=1) == self.codes[self.rows]))

            def held_out_novelty(some: slice) -> Floats:
                features = self.features[self.rows[some]]
                return _novelty(validation.distances[some], features, landmark_factor, ridge)

            parts = run(held_out_novelty, spans(len(self.rows), CHUNK_ROWS), self.n_jobs)
            novelty = np.sort(np.concatenate(list(parts)))
        return KernelDiscriminant(
            similarity,
            *choice,
            accuracy,
            self._weights(factor, validation),
            self._weights(factor[: self.local, : self.local], local_validation),
            factor,
            whiten(factor, self.classes.means),
            landmark_factor,
            ridge,
            novelty,
        )


def _folds(codes: Codes, groups: Codes) -> Codes:
    """Deal the groups into folds, class by class, so that each fold has some of every class."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    turn = np.argsort(np.argsort(codes[first], kind="stable"))
    return np.asarray(turn[group_of] % _FOLDS)
