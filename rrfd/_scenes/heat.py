"""From the distances of three grids' windows to one heat map.

Wide windows say best whether anything is wrong, and narrow ones say where.
"""

import numpy as np

from .._core import kernels
from .filters import Planes, blurred, enlarged, largest_within
from .inspection import CELL, WINDOW_REACH

_SHARES = (0.07, 0.13, 0.5, 0.3)  # of each grid's excess, and then of the widest one's smoothed
_BROAD, _BROAD_CELLS = 2.0, 4  # the deviation and the radius of that smoothing
# A window that is partly outside has fewer pixels, so it is farther off, and less to be trusted.
_DRIFT, _TRUST = 0.3, 2
_LEAST_TRUST = 0.1
_STRONG, _GLOW_CELLS = 3, 12  # on the middle grid: times the distance here, and how far away
_PEAK_CELLS = 4  # of the finest grid: the radius within which a peak takes the heat

HEAT_REACH = WINDOW_REACH + (_BROAD_CELLS + 1) * CELL + kernels.FINEST_CELL


def heat(distances: list[tuple[Planes, Planes]]) -> Planes:
    """The heat on the finest grid, from each grid's distances and weights. One is usual."""
    excesses = [(far * weight**_DRIFT - 1) * weight**_TRUST for far, weight in distances]
    fine, middle, wide = excesses
    # A mean by trust, so that a broad flaw keeps its heat up to the image's edge.
    sums = np.array([wide, distances[2][1] ** _TRUST])
    sums = blurred(sums, _BROAD, _BROAD_CELLS)
    broad = sums[0] / (sums[1] + _LEAST_TRUST)
    whole = tuple(slice(0, side) for side in fine.shape)
    # Wide windows carry a strong flaw's heat onto good surface, so near one they count less.
    strongest = enlarged(largest_within(1 + middle, _GLOW_CELLS), 2, whole)
    middle = enlarged(middle, 2, whole)
    wide = enlarged(_SHARES[2] * wide + _SHARES[3] * broad, 4, whole)
    wide *= np.minimum(_STRONG * (1 + middle) / (strongest + np.float32(1e-6)), 1) ** 2
    excess = _SHARES[0] * fine + _SHARES[1] * middle + wide
    detail = (1 + fine) * (1 + middle) + np.float32(1e-6)
    peaks = blurred(largest_within(detail, _PEAK_CELLS), 2, _PEAK_CELLS)
    return np.asarray(1 + np.minimum(excess, excess * detail / peaks), np.float32)
