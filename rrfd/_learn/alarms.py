"""Where to raise an alarm, from the scores of good images that were held out."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from .._utils.types import Floats, Mask

_FENCE = 3.0  # interquartile ranges above the upper quartile, in the scores' logarithms
_LEAST_LEAP = 0.2
_MOST_SUSPECT = 0.15
_LEAST_TAIL = 0.03  # the rise in log score that makes an alarm e times rarer


class Alarms(NamedTuple):
    """The rising scores of held-out good images or, with few of them, of ``parts`` of each."""

    scores: Floats
    parts: int

    def threshold(self, false_alarms: float) -> float:
        """The score that this share of new good images will pass.

        A new image is as likely to fall in any gap between the held-out ones. Past the highest,
        the log scores are taken to thin out exponentially, as their upper third does.
        """
        logs, count = np.log(self.scores), len(self.scores)
        passing = (count + 1) * (1 - (1 - check_false_alarms(false_alarms)) ** (1 / self.parts))
        if passing >= 1:
            return math.exp(np.interp(passing, np.arange(1, count + 1), logs[::-1]))
        upper = logs[-1 - max(2, count // 3) :]
        tail = max(float(np.sum(upper - upper[0])) / max(len(upper) - 1, 1), _LEAST_TAIL)
        return math.exp(logs[-1] - tail * math.log(passing))


def suspect(scores: Floats) -> Mask:
    """Which held-out scores are too far above the rest to be those of good images."""
    logs = np.log(scores)
    low, high = np.quantile(logs, [0.25, 0.75])
    few = np.sort(logs)[-1 - int(_MOST_SUSPECT * len(logs))]
    return np.asarray(logs > max(high + max(_FENCE * (high - low), _LEAST_LEAP), few))


def check_false_alarms(share: object) -> float:
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise ValueError(f"false_alarms is {share!r}; it must be between 0 and 1, such as 0.05.")
    return float(share)
