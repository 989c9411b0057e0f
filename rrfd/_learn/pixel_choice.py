"""Choosing a segmenter's scales and smoothing, by holding out whole strokes, regions or images.

Smoothing needs the probabilities around a held-out pixel. A spiral of pixels stands for them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product
from operator import call
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .._scenes.pixel_features import BANDS, TOP_LEVEL, PixelFeatures
from .._scenes.strokes import rank_in_class
from .._utils.threads import run_all, thread_count
from .._utils.types import Codes, Floats, Vectors
from .pixel_network import Effort, PixelTable
from .splits import group_counts

LEVELS = range(BANDS, TOP_LEVEL + 1)
SMOOTHINGS = (0.0, 1.0, 2.0, 4.0, 8.0)
# The defaults stand unless another choice is clearly better. A stroke is a single sample of its
# wide surroundings, so it takes many pieces to learn from those.
_LEVEL, _WIDE_LEVEL, _MANY_PIECES = 2, 3, 40
_SMOOTHING = SMOOTHINGS.index(1)
_BANDS_SMOOTHING = SMOOTHINGS.index(2)  # where nothing else averages the noise

_FOLDS = 3
_TRIAL = Effort(120, 96)
_RESAMPLES = 64
_JUDGED = (128, 1024)  # the fewest and the most pixels of a class that choices are judged on
_MOST_JUDGED = 4096
# To be clearly better, a choice must win by this many standard errors, and by this much over the
# number of pieces: a few strokes may all agree by chance.
_CAUTION = 2.0
_LUCK = 0.5
# Bands that score this much unsmoothed, on this many pixels, leave nothing for texture to add.
_PLAIN = 0.98
_TELLING = 32
_KEPT_ERRORS = 0.9  # texture must leave less than this share of the errors of several bands alone

_RADII = np.r_[0, np.geomspace(1, 14, 20)]
_TURNS = np.pi * (3 - 5**0.5) * np.arange(len(_RADII))  # the golden angle
SPIRAL = np.rint(_RADII * [np.sin(_TURNS), np.cos(_TURNS)]).astype(np.int64)


class Choice(NamedTuple):
    """``score`` is the held-out pixels' mean intersection over union, or NaN if there were none."""

    level: int
    smoothing: float
    score: float


class HeldOut(NamedTuple):
    """Each labelled pixel's unit, with which it is held out, and its fold.

    ``judged`` lists the pixels that choices are judged on, in order of fold.
    """

    units: Codes
    folds: Codes
    judged: Codes
    pieces: int


def hold_out(codes: Codes, images: Codes, pieces: Codes, areas: Floats) -> HeldOut:
    """Hold out whole images if every class is in enough of them, and otherwise pieces."""
    enough = group_counts(codes, images).min() >= _FOLDS
    units = np.unique(images if enough else pieces, return_inverse=True)[1]
    folds = _deal_units(codes, units)
    # Strokes are few pixels, and must be quick to refit. Full masks can tell finer differences.
    per_class = min(np.clip(1.5 * areas.sum() ** 0.5, *_JUDGED), _MOST_JUDGED / len(areas))
    judged = np.flatnonzero(rank_in_class(codes) < per_class)
    judged = judged[np.argsort(folds[judged], kind="stable")]
    return HeldOut(units, folds, judged, len(np.unique(pieces)))


def _deal_units(codes: Codes, units: Codes) -> Codes:
    """Each pixel's fold, with the classes spread evenly. It is -1 if its class lies in one fold."""
    shares = np.zeros((units.max() + 1, codes.max() + 1))
    np.add.at(shares, (units, codes), 1 / np.bincount(codes)[codes])
    held, fold_of = np.zeros((_FOLDS, shares.shape[1])), np.empty(len(shares), np.intp)
    for unit in np.argsort(-shares.max(axis=1), kind="stable").tolist():
        fold_of[unit] = fold = np.argmin(held @ shares[unit])
        held[fold] += shares[unit]
    return np.where(np.count_nonzero(held, axis=0)[codes] > 1, fold_of[units], -1)


def choose(
    table: PixelTable,
    features: PixelFeatures,
    held_out: HeldOut,
    prepare: Callable[[int], object],
    n_jobs: int | None,
) -> Choice:
    """Choose by the judged rows of the table, which ends with a ``SPIRAL`` of rows for each.

    Meanwhile, any spare thread calls ``prepare`` with the level that is likeliest to be chosen.
    """
    units, folds, judged, pieces = held_out
    usual = LEVELS.index(_WIDE_LEVEL if pieces >= _MANY_PIECES else _LEVEL)
    aside: list[Callable[[], Any]] = [partial(prepare, LEVELS[usual])] * (thread_count(n_jobs) > 1)
    by_trial = run_all(call, [*aside, *_trials(table, features, held_out)], n_jobs)[len(aside) :]
    verdicts = np.concatenate(by_trial).reshape(len(LEVELS), len(judged), -1).swapaxes(1, 2)
    truth = table.codes[judged]
    emphasis = table.areas[truth] / np.bincount(truth)[truth]
    scores = _resampled_scores(verdicts, truth, units[judged], emphasis)
    best = _clearly_best(np.concatenate(scores), usual * len(SMOOTHINGS) + _SMOOTHING, pieces)
    level, smoothing = divmod(best, len(SMOOTHINGS))

    # Bands hold better than texture away from the strokes, as at edges that nobody painted.
    alone = LEVELS.index(BANDS)
    if scores[alone, SMOOTHINGS.index(0), 0] >= _PLAIN and len(judged) >= _TELLING:
        level, smoothing = alone, _clearly_best(scores[alone], _SMOOTHING, pieces)
    elif table.several_bands:
        wrong = (verdicts != truth) @ emphasis
        its_smoothing = _clearly_best(scores[alone], _BANDS_SMOOTHING, pieces)
        if wrong[level, smoothing] > _KEPT_ERRORS * wrong[alone, its_smoothing]:
            level, smoothing = alone, its_smoothing

    unseen, score = folds[judged] >= 0, np.nan
    if len(np.unique(truth[unseen])) > 1:
        found, own_units = verdicts[level, smoothing, unseen], units[judged[unseen]]
        score = float(_resampled_scores(found, truth[unseen], own_units, emphasis[unseen])[0])
    return Choice(LEVELS[level], SMOOTHINGS[smoothing], score)


def _trials(
    table: PixelTable, features: PixelFeatures, held_out: HeldOut
) -> list[Callable[[], Any]]:
    """For each level and fold, what gives its judged rows' classes: (rows, smoothings).

    A class that cannot be held out is judged too, with the first fold, lest a choice erase it.
    """
    judges, weights = np.maximum(held_out.folds[held_out.judged], 0), _spiral_weights()
    spirals = len(table.codes) + len(weights) * np.searchsorted(judges, range(_FOLDS + 1))

    def judge(level: int, fold: int) -> Codes:
        count, rows = replace(features, level=level).count, slice(*spirals[fold : fold + 2])
        network = table.fit(np.flatnonzero(held_out.folds != fold), count, _TRIAL)
        odds = softmax(np.ascontiguousarray(table.scores(network, rows).T), axis=0)
        odds *= table.features[rows, table.constant]  # which is zero outside the mask
        return np.asarray((odds.reshape(len(odds), -1, len(weights)) @ weights).argmax(axis=0))

    return [partial(judge, *trial) for trial in product(LEVELS, np.unique(judges).tolist())]


def _clearly_best(scores: Floats, default: int, pieces: int) -> int:
    """Which row of resampled scores is clearly the best, or else the default."""
    gains = scores - scores[default]
    sure = gains[:, 0] - _CAUTION * gains[:, 1:].std(axis=1) - _LUCK / pieces
    return int(sure.argmax()) if sure.max() > 0 else default


def _spiral_weights() -> Vectors:
    """Each smoothing's weight in the ring that each point stands for: (points, smoothings)."""
    edges = np.r_[0, 0.56, np.sqrt(_RADII[1:-1] * _RADII[2:]), np.inf]
    beyond = np.exp(-0.5 * (edges[:, None] / np.maximum(SMOOTHINGS, 1e-3)) ** 2)
    return np.asarray(-np.diff(beyond, axis=0), np.float32)


def _resampled_scores(verdicts: Codes, truth: Codes, units: Codes, emphasis: Floats) -> Floats:
    """The mean IoU of the verdicts along the last axis, for several weightings of the units.

    The first weighting is even, and the others are random.
    """
    luck = np.random.default_rng(0).exponential(size=(units.max() + 1, 1 + _RESAMPLES))
    luck[:, 0] = 1
    weights = (luck[units] * emphasis[:, None]).astype(np.float32)
    scores = [
        ((verdicts == code) & (truth == code))
        @ weights
        / (((verdicts == code) | (truth == code)) @ weights)
        for code in np.unique(truth)
    ]
    return np.asarray(np.mean(scores, axis=0), np.float64)
