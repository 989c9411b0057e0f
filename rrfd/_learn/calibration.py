"""Turning a discriminant's distances into log odds for equally common classes.

A class of few images has a poorly known mean, so new images of it lie farther off than those of a
large class do. It gets a bonus for that error, and another in proportion to the logarithm of how
much smaller it is, whose size the held-out images choose.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from .._utils.types import Codes, Floats, Mask

# The bonus, in units of the usual margin between an image's two best classes, for a class that is
# e times as small.
_USUAL_RATE = 0.1
_RATE_PRIOR = 0.01  # the loss added for a rate that differs from the usual by one
_UNSEEN_RATE = 0.2
_LEAST_TAKEN = 0.15  # the share of held-out rows that a class with none may always take
_UNVALIDATED_MARGIN = 4.0  # the usual log odds of a training image, where none can be held out


class Calibration(NamedTuple):
    """Log odds are ``inverse_temperature * (bonus - squared distance / 2)``."""

    inverse_temperature: float
    bonus: Floats


def balancing_weights(codes: Codes) -> Floats:
    """Weights that sum to one, with an equal share for each class that occurs."""
    counts = np.bincount(codes)
    return np.asarray(1 / (counts[codes] * np.count_nonzero(counts)))


def calibrate(distances: Floats, codes: Codes, counts: Floats) -> tuple[Calibration, Floats]:
    """The calibration that gives held-out rows the least log loss, and each row's loss then.

    ``counts`` are the classes' sizes in the whole training set.
    """
    rows, weights = np.arange(len(codes)), balancing_weights(codes)
    scores = (distances.min(axis=1, keepdims=True) - distances) / 2
    margin = 1e-12 - float(np.median(np.partition(scores, -2, axis=1)[:, -2]))
    bonus, held_out_bonus = _bonus_for_error(distances[rows, codes], codes, counts)
    scores += bonus
    scores[rows, codes] += held_out_bonus
    scores /= margin
    # A class that is smaller than any with a held-out row is left out here, and placed afterwards.
    rarity, unseen = np.log(counts.max() / counts), counts < counts[codes].min()
    compared = np.where(unseen, -np.inf, scores) if np.sum(~unseen) > 1 else scores
    rival = np.where(np.arange(len(counts)) == codes[:, None], -np.inf, compared).argmax(axis=1)
    # Label smoothing, of half an error in all, keeps the factor finite when no row is wrong.
    smoothing = 0.5 / (1 / weights + 1)

    def losses(log_factor: float, rate: float) -> Floats:
        logs = log_softmax((compared + rate * rarity) * np.exp(log_factor), axis=1)
        # Each row's loss is capped, or one outlier would set the factor.
        own = np.maximum(logs[rows, codes], -30)
        return np.asarray(-(1 - smoothing) * own - smoothing * logs[rows, rival])

    def loss(log_factor: float, rate: float = _USUAL_RATE) -> float:
        return float(weights @ losses(log_factor, rate)) + _RATE_PRIOR * (rate - _USUAL_RATE) ** 2

    best = [minimize_scalar(loss, bounds=(-4, 6), options={"xatol": 0.02}).x, _USUAL_RATE]
    if np.ptp(rarity[codes]):
        options = {"xatol": 0.02, "fatol": 1e-3, "initial_simplex": best - np.eye(3, 2) * [1, -0.3]}
        bounds = [(-4, 6), (0, 2)]
        best = minimize(
            lambda x: loss(*x), best, method="Nelder-Mead", bounds=bounds, options=options
        ).x
    offsets = best[1] * rarity
    offsets[unseen] = _place_unseen(scores + offsets * ~unseen, codes, unseen, rarity)
    return Calibration(float(np.exp(best[0]) / margin), bonus + margin * offsets), losses(*best)


def _place_unseen(scores: Floats, codes: Codes, unseen: Mask, rarity: Floats) -> Floats:
    """Offsets for classes with no held-out row, held down so that they take few of the others'."""
    best_seen = scores[:, ~unseen].max(axis=1)
    errors = balancing_weights(codes) @ (scores[np.arange(len(codes)), codes] < best_seen)
    share = np.clip(errors, _LEAST_TAKEN, 0.5) / max(unseen.sum(), 1) ** 0.5
    most = np.quantile(best_seen[:, None] - scores[:, unseen], share, axis=0)
    return np.asarray(np.minimum(_UNSEEN_RATE * rarity[unseen], most))


def _bonus_for_error(own: Floats, codes: Codes, counts: Floats) -> tuple[Floats, Floats]:
    """Each class's bonus for the error of its mean, and what each held-out row's class adds.

    A mean of n images adds 1 / n to the squared distance of a new one, here against the largest
    class. ``own`` holds the held-out rows' distances to their classes, which were an image short.
    """
    sizes, most = counts[codes], counts.max()
    spread = float(np.median((own * (1 - 1 / sizes))[sizes >= np.median(sizes)])) / 2
    bonus = spread * (1 / counts - 1 / most)
    return bonus, spread * (1 / (sizes - 1) - 1 / (most - 1)) - bonus[codes]


def assumed_calibration(among_means: Floats, counts: Floats) -> Calibration:
    """A calibration from the squared distances among the classes' means, with no held-out row."""
    margin = float(np.median(np.partition(among_means, 1, axis=1)[:, 1])) / 2
    bonus = margin * _UNSEEN_RATE * np.log(counts.max() / counts)
    return Calibration(_UNVALIDATED_MARGIN / (margin + 1e-3), bonus)


def clearly_best(losses: list[Floats], truth: Codes) -> int:
    """Which candidate's losses are least, with classes equal.

    The first stands unless another beats it by a standard error: few images make losses noisy.
    """
    change, weights = np.array(losses) - losses[0], balancing_weights(truth)
    mean = change @ weights
    return int(np.argmin(mean + np.linalg.norm((change - mean[:, None]) * weights, axis=1)))
