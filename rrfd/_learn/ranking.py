"""How well scores rank faulty images, and faulty pixels, above good ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.types import Floats, Mask

_DROPPED_BITS = 12  # of a pixel's float32 heat, which leaves it a part in 2,000
_COOLEST, _HOTTEST = (np.array([2**-4, 2**12], np.float32).view(np.int32) >> _DROPPED_BITS).tolist()


def ranking(counts: Floats) -> tuple[float, float]:
    """The AUROC and the average precision, from (good, faulty) counts at each rising score."""
    good, faulty = counts[:, counts.any(axis=0)][:, ::-1].astype(np.float64)
    if not (good.any() and faulty.any()):
        return math.nan, math.nan
    found = faulty.cumsum()
    auroc = good @ (found - faulty / 2) / good.sum() / found[-1]
    return float(auroc), float(faulty @ (found / (found + good.cumsum())) / found[-1])


def score_counts(scores: Floats, faulty: Mask) -> Floats:
    """The counts that ``ranking`` takes."""
    return _counts(np.unique(scores, return_inverse=True)[1], faulty, len(scores))


def heat_counts(heat: NDArray[np.float32], faulty: Mask) -> Floats:
    """The same, in fixed bins, so that those of many maps add up."""
    bins = np.clip(heat.view(np.int32) >> _DROPPED_BITS, _COOLEST, _HOTTEST) - _COOLEST
    return _counts(bins, faulty, _HOTTEST - _COOLEST + 1)


def _counts(bins: NDArray[Any], faulty: Mask, size: int) -> Floats:
    counts = np.bincount((bins + size * faulty).ravel(), minlength=2 * size)
    return counts.reshape(2, size).astype(np.float64)
