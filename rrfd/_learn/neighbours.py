"""Keeping the nearest neighbours while distances arrive a block at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._utils.types import Floats

Neighbours = tuple[Floats, NDArray[np.intp]]


def candidates(scores: NDArray[Any], count: int, slack: Any = 0) -> tuple[NDArray[np.intp], ...]:
    """Rows and columns of the entries within ``slack`` of their row's ``count`` least."""
    kth = min(count, scores.shape[1]) - 1
    bound = np.partition(scores, kth, axis=1)[:, kth] + slack
    return np.divmod(np.flatnonzero(scores <= bound[:, None]), scores.shape[1])


def nearest(
    rows: NDArray[np.intp], columns: NDArray[np.intp], distances: Floats, count: int
) -> Neighbours:
    """Each row's ``count`` nearest candidates, which it must have. Ties go to the lower column."""
    order = np.lexsort((columns, distances, rows))
    chosen = order[np.searchsorted(rows, np.arange(rows[-1] + 1))[:, None] + np.arange(count)]
    return distances[chosen], columns[chosen]


def merge(earlier: Neighbours, later: Neighbours, count: int) -> Neighbours:
    """Each row's ``count`` nearest among two lists. Ties go to the earlier list."""
    distances, indices = (np.hstack(both) for both in zip(earlier, later, strict=True))
    order = np.argsort(distances, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)
