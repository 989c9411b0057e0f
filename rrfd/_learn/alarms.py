"""Where to raise an alarm, from the scores of good images that were held out."""

import math
from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._utils.types import Codes, Floats

_FENCE = 3.5  # interquartile ranges above the upper quartile, in the scores' logarithms
_LEAST_LEAP = 0.12
_MOST_SUSPECT = 0.15
_LEAST_SCORE = 1.05  # what is outside a mask tends to 1, which a featureless surface stays under
# The usual rise in log score that makes an alarm e times rarer, and the scores that it is worth.
_USUAL_TAIL, _USUAL_WORTH = 0.1, 1


class Alarms(NamedTuple):
    """The rising scores of held-out good images or, with only one, of its ``parts``.

    ``suspects`` more images scored too high to be taken for good.
    """

    scores: Floats
    parts: int
    suspects: int = 0

    def threshold(self, false_alarms: float) -> float:
        """The score that this share of new good images will pass.

        A new image is as likely to fall in any gap between the held-out ones. Past the highest,
        the log scores are taken to thin out exponentially, as their upper third does.
        """
        logs, count = np.log(np.maximum(self.scores, _LEAST_SCORE)), len(self.scores)
        passing = (count + 1) * (1 - (1 - check_false_alarms(false_alarms)) ** (1 / self.parts))
        if passing >= 1:
            passing = max(passing - self.suspects / 2, 1)  # some suspects were good after all
            return math.exp(np.interp(passing, np.arange(1, count + 1), logs[::-1]))
        upper = logs[-1 - max(2, count // 3) :]
        rise = np.sum(upper - upper[0]) + _USUAL_WORTH * _USUAL_TAIL
        tail = rise / (len(upper) - 1 + _USUAL_WORTH)
        return math.exp(logs[-1] - tail * math.log(passing))


def calibrate_alarms(
    held_out: Callable[[Codes, Codes], Floats], images: Codes
) -> tuple[Alarms, Codes]:
    """The alarms that these numbered images call for, and those of them that look faulty.

    ``held_out(some, others)`` scores the parts of some images, having seen none of either.
    """
    scores = held_out(images, images[:0])
    tops, faulty = scores.max(axis=1), np.zeros(len(images), bool)
    # Faulty images would vouch for one another, so the strangest are judged without them all.
    few = np.argsort(-tops, kind="stable")[: int(_MOST_SUSPECT * len(images))]
    if few.size:
        faulty[few] = held_out(images[few], images[few]).max(axis=1) > _fence(tops)
    if faulty.any():
        scores[few] = held_out(images[few], images[faulty])
    usual = np.sort(scores[~faulty], axis=None)
    return Alarms(usual[np.isfinite(usual)], scores.shape[1], int(faulty.sum())), images[faulty]


def _fence(scores: Floats) -> float:
    """The score past which an image is too far above most of these to be a good one."""
    low, high = np.quantile(np.log(scores), [0.25, 0.75])
    return math.exp(high + max(_FENCE * (high - low), _LEAST_LEAP))


def check_false_alarms(share: object) -> float:
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise ValueError(f"false_alarms is {share!r}; it must be between 0 and 1, such as 0.05.")
    return float(share)
