"""Fitting the kernel discriminant, with the settings that held-out rows choose."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from .._utils.threads import even_spans, run_all, spans
from .._utils.types import Codes, Floats
from .calibration import (
    Calibration,
    assumed_calibration,
    balancing_weights,
    calibrate,
    clearly_best,
)
from .discriminant import CHUNK_ROWS, ClassSummary, linear_scores, summarise
from .geometry import squared_distances, whiten
from .holding_out import HeldOut
from .kernel_discriminant import KernelDiscriminant, raw_novelty
from .metric import Nuisance, fit_metric
from .similarity import LANDMARKS, Samples, Similarity, landmark_spacings, spread_over_classes

_FULL_CLASS = 5  # images: a class's weight in the scatter is never held below this many


class Choice(NamedTuple):
    """A candidate for the two settings that the training data decide."""

    radon_weight: float
    shrinkage: float


# The first stands unless another is clearly better.
_CHOICES = [Choice(weight, shrinkage) for weight in (0.0, 0.1, 1.0) for shrinkage in (0.03, 0.003)]


class Validation(NamedTuple):
    """How a choice did on the held-out rows: their distances to the classes and log losses."""

    distances: Floats
    calibration: Calibration
    losses: Floats


def fit_discriminant(
    samples: Samples,
    codes: Codes,
    groups: Codes,
    nuisance: Nuisance,
    radon: tuple[float, float],
    n_jobs: int | None,
) -> KernelDiscriminant:
    """Fit to class numbers 0, 1, ..., holding the rows of each group out together."""
    landmarks = spread_over_classes(codes, LANDMARKS)
    centre, metric = fit_metric(samples, codes, groups, nuisance, n_jobs)

    def place(some: slice) -> Floats:
        return np.asarray((samples.vectors[landmarks[some]] - centre) @ metric)

    points = np.concatenate(run_all(place, even_spans(len(landmarks), CHUNK_ROWS // 2), n_jobs))
    spacings = landmark_spacings(points, groups[landmarks], n_jobs)
    similarity = Similarity(centre, metric, points, spacings, *radon)
    features = np.empty((len(codes), len(landmarks) + samples.distances.shape[1]))

    def fill(some: slice) -> None:
        features[some], _ = similarity.features(samples.vectors[some], samples.distances[some])

    run_all(fill, spans(len(codes), CHUNK_ROWS // 2), n_jobs)
    return _ModelSelection(features, landmarks, codes, groups, n_jobs).model(similarity)


class _ModelSelection:
    """Chooses among the candidates by their log loss on held-out rows, with classes equal."""

    def __init__(
        self, features: Floats, landmarks: Codes, codes: Codes, groups: Codes, n_jobs: int | None
    ) -> None:
        self.features, self.n_jobs = features, n_jobs
        self.local = len(landmarks)
        self.gram = features[landmarks, : self.local] + 1e-6 * np.eye(self.local)
        self.local_variance = 1 + 1e-6 - float(self.gram.mean())
        self.radon_variance = float(features[landmarks, self.local :].var(axis=0).sum()) + 1e-6
        # Large classes must not drown out the ways in which a small one varies.
        counts = np.bincount(codes)
        weights = np.minimum(max(counts.min(), _FULL_CLASS) / counts, 1)
        self.classes = summarise(features, codes, np.arange(len(codes)), weights, n_jobs)
        self.held_out = HeldOut(features, codes, groups, self.classes, n_jobs)
        self.truth = codes[self.held_out.rows]
        self.factors: dict[Choice, Floats] = {}

    def _factorise(self, classes: ClassSummary, choice: Choice) -> Floats:
        """The Cholesky factor of the scatter within the classes, shrunk as the choice says."""
        if classes is self.classes and choice in self.factors:
            return self.factors[choice]
        size = len(classes.scatter) if choice.radon_weight else self.local
        total = classes.scatter[:size, :size].copy()
        total[: self.local, : self.local] += choice.shrinkage * self.local_variance * self.gram
        radon = np.arange(self.local, size)
        total[radon, radon] += choice.shrinkage * self.radon_variance / (choice.radon_weight or 1)
        # Rounding grows with the scatter, and must not make it indefinite.
        total[np.diag_indices(size)] += 1e-14 * np.trace(total)
        factor = np.asarray(np.linalg.cholesky(total))
        return self.factors.setdefault(choice, factor) if classes is self.classes else factor

    def _validate(self, choice: Choice) -> Validation:
        distances = self.held_out.distances(partial(self._factorise, choice=choice))
        return Validation(distances, *calibrate(distances, self.truth, self.classes.counts))

    def _weights(self, factor: Floats, validation: Validation | None) -> Floats:
        """The linear scores of this scatter, scaled so that they are calibrated log odds."""
        if validation is None:
            means = whiten(factor, self.classes.means)
            scale, bonus = assumed_calibration(squared_distances(means, means), self.classes.counts)
        else:
            scale, bonus = validation.calibration
            # A held-out row's class is short of images, so its scores look worse than they are.
            scale *= 1 + 2 * self.held_out.shortfall
        weights = linear_scores(factor, self.classes.means)
        weights[-1] += bonus
        return weights * scale

    def _choose(self) -> tuple[Choice, dict[Choice, Validation]]:
        has_radon = self.features.shape[1] > self.local
        choices = [choice for choice in _CHOICES if has_radon or not choice.radon_weight]
        if len(self.truth) < 4:
            return choices[0], {}
        validations = dict(zip(choices, run_all(self._validate, choices, self.n_jobs), strict=True))
        losses = [validation.losses for validation in validations.values()]
        return choices[clearly_best(losses, self.truth)], validations

    def model(self, similarity: Similarity) -> KernelDiscriminant:
        """Validate every candidate, and fit the best to all the rows."""
        choice, validations = self._choose()
        factor, validation = self._factorise(self.classes, choice), validations.get(choice)
        local_validation = validations.get(choice._replace(radon_weight=0.0))
        steps: list[Callable[[], Floats]] = [
            partial(np.linalg.cholesky, self.gram),
            partial(self._weights, factor, validation),
            partial(self._weights, factor[: self.local, : self.local], local_validation),
        ]
        landmark_factor, weights, local_weights = run_all(call, steps, self.n_jobs)
        ridge = choice.shrinkage * self.local_variance
        accuracy, novelty = np.nan, np.empty(0)
        if validation:
            answers = np.argmax(validation.calibration.bonus - validation.distances / 2, axis=1)
            accuracy = float(1 - (answers != self.truth) @ balancing_weights(self.truth))

            def held_out_novelty(some: slice) -> Floats:
                features = self.features[self.held_out.rows[some]]
                return raw_novelty(validation.distances[some], features, landmark_factor, ridge)

            parts = run_all(held_out_novelty, spans(len(self.truth), CHUNK_ROWS), self.n_jobs)
            novelty = np.sort(np.concatenate(parts))
        return KernelDiscriminant(
            similarity,
            *choice,
            accuracy,
            weights,
            local_weights,
            factor,
            whiten(factor, self.classes.means),
            landmark_factor,
            ridge,
            novelty,
        )
