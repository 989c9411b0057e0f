"""Fitting a small network to labelled pixels."""

from typing import NamedTuple

import numpy as np

from .._core import kernels
from .._scenes.pixel_features import Network
from .._utils.types import Codes, Floats, Vectors

_RATE = 0.02
_DECAY = 0.006
# The pixels of a stroke share their texture, so it is easily learnt by heart. Noise on it, and more
# weight on the bands, make the network rely on it only as far as it must.
_NOISE = 0.4
_BAND_WEIGHT = 4
_LEAST_SPREAD = 0.05  # of texture; strokes may cross none, and the image still have edges
_NOISE_ROWS = 509  # a prime, so that a class does not keep meeting the same rows
_MAX_HANDICAP = 3.5
# Strokes understate how rare a class is. Full masks do not, and its IoU is best short of full odds.
_TEMPERING = 0.35
_KEPT_SHARE = 0.5  # of its labelled pixels, which a handicap must leave to a class


class Effort(NamedTuple):
    steps: int
    batch: int


class PixelTable:
    """Standardised features of labelled pixels, whose rows are sorted by class.

    The rows after the labelled ones are pixels near them. ``areas`` has each class's labelled
    area, and ``coverage`` is the share of the images that those make up.
    """

    def __init__(
        self, features: Vectors, channels: int, codes: Codes, areas: Floats, coverage: float
    ) -> None:
        self.constant, bands = channels - 1, slice(channels + 1)  # the constant is among the bands
        some = features[:: 1 + len(features) // 4096]
        self.centre, spread = some.mean(axis=0), some.std(axis=0)
        # Features are of about unit size, so one that varies less than this shows only rounding.
        self.scale = (spread > 1e-4) / np.maximum(spread, np.float32(1e-4))
        self.several_bands = bool(self.scale[: self.constant].any())  # not if grey is kept as RGB
        self.scale[bands] *= _BAND_WEIGHT
        self.scale[bands.stop :] = np.minimum(self.scale[bands.stop :], 1 / _LEAST_SPREAD)
        self.centre[self.constant], self.scale[self.constant] = 0, _BAND_WEIGHT
        features -= self.centre
        features *= self.scale
        self.features, self.codes, self.areas = features, codes, areas
        rarity = (1 - _TEMPERING * coverage) * np.log(areas.max() / areas)
        self.handicaps = np.minimum(rarity, _MAX_HANDICAP)
        noise = np.random.default_rng(0).standard_normal((_NOISE_ROWS, len(spread)), np.float32)
        noise[:, bands] = 0
        self.noise = noise * np.float32(_NOISE) * (self.scale > 0)

    def fit(self, rows: Codes, count: int, effort: Effort) -> Network:
        """Fit to the first ``count`` features of these rising rows, which hold every class."""
        random, classes = np.random.default_rng(0), len(self.areas)
        sizes = np.bincount(self.codes[rows], minlength=classes)
        # Classes take turns, so that a rare one is learnt as well as any.
        turns = np.arange(effort.steps * effort.batch).reshape(effort) % classes
        picks = (random.random(effort) * sizes[turns]).astype(np.intp)
        batches = rows[(sizes.cumsum() - sizes)[turns] + picks].astype(np.int32)
        first, second = (
            random.standard_normal(shape, np.float32) * np.float32(0.5 / shape[0] ** 0.5)
            for shape in ((count, kernels.HIDDEN), (kernels.HIDDEN, classes))
        )
        labelled, truth = self.features[: len(self.codes)], self.codes.astype(np.int32)
        kernels.train_network(labelled, truth, batches, self.noise, first, second, _RATE, _DECAY)
        even = Network(first, second, np.zeros(classes, np.float32))
        return even._replace(bias=-self._handicaps(even, batches.ravel()[: 64 * classes]))

    def scores(self, network: Network, rows: Codes | slice) -> Vectors:
        """The network's log probabilities, up to a constant a row."""
        hidden = self.features[rows, : len(network.first)] @ network.first
        return np.asarray(np.maximum(hidden, 0, out=hidden) @ network.second + network.bias)

    def _handicaps(self, network: Network, rows: Codes) -> Vectors:
        """Log odds against each class for being seldom labelled, short of losing its own pixels.

        The classes take turns in ``rows``.
        """
        classes, wanted = len(self.areas), self.handicaps
        scores = self.scores(network, rows).reshape(-1, classes, classes)
        rivals = np.where(np.eye(classes, dtype=bool), -np.inf, scores - wanted).max(axis=2)
        leads = np.quantile(scores.diagonal(axis1=1, axis2=2) - rivals, 1 - _KEPT_SHARE, axis=0)
        return np.asarray(np.clip(leads, 0, wanted), np.float32)

    def for_raw_features(self, network: Network) -> Network:
        """The same network, for features that have not been standardised."""
        count = len(network.first)
        first = network.first * self.scale[:count, None]
        first[self.constant] -= self.centre[:count] @ first
        return network._replace(first=first)
