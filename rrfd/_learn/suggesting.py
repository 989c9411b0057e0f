"""Choosing the unlabelled images whose labels would teach a classifier most."""

from collections.abc import Iterable

import numpy as np

from .._utils.types import Codes, Floats, Vectors
from .geometry import squared_distances, squared_lengths
from .kernel_discriminant import KernelDiscriminant

MAX_SUGGESTIONS = 10_000  # each costs a pass over the images' points

_BUFFER_ROWS = 4096
_SAME = 1e-5  # a squared distance under the metric that is only rounding


def appraise(fitted: KernelDiscriminant, vectors: Vectors, distances: Floats | None) -> Floats:
    """A row for each image: its worth, its squared distance to the landmarks, and its point.

    An image is worth most when it is strange, and its two likeliest classes are close.
    """
    scores, novelty = fitted.scores_and_novelty(vectors, distances)
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    points = fitted.similarity.points(vectors)
    apart = squared_distances(points, fitted.similarity.landmarks).min(axis=1)
    return np.column_stack([np.sqrt(novelty) / (2 + first - second), apart, points])


def most_instructive(chunks: Iterable[Floats], count: int) -> Codes:
    """The best ``count`` rows of a stream from ``appraise``, in order. A negative worth is no row.

    Whenever the buffer fills, only what would be picked from it is kept. So one kind of image,
    however common, cannot crowd out the rest.
    """
    numbers: list[Codes] = []
    buffer: list[Vectors] = []
    seen = waiting = 0

    def keep_best() -> None:
        rows = np.concatenate(buffer)
        best = _pick(rows, count)
        numbers[:], buffer[:] = [np.concatenate(numbers)[best]], [rows[best]]

    for chunk in chunks:
        usable = np.flatnonzero(chunk[:, 0] >= 0)
        numbers.append(seen + usable)
        buffer.append(chunk[usable].astype(np.float32))
        seen, waiting = seen + len(chunk), waiting + len(usable)
        if waiting >= max(_BUFFER_ROWS, 2 * count):
            keep_best()
            waiting = 0
    if waiting:
        keep_best()
    return np.concatenate([np.empty(0, np.intp), *numbers])


def _pick(rows: Vectors, count: int) -> Codes:
    """Pick greedily. An image loses worth as a pick comes nearer to it than any landmark is."""
    apart, points = rows[:, 1], np.ascontiguousarray(rows[:, 2:])
    squares = squared_lengths(points)
    rate = rows[:, 0] / (apart + _SAME)
    gains, picks = rate * np.maximum(apart - _SAME, 0), []
    for _ in range(min(count, len(rows))):
        picks.append(best := int(gains.argmax()))
        to_pick = squares + squares[best] - 2 * (points @ points[best])
        np.minimum(gains, rate * np.maximum(to_pick - _SAME, 0), out=gains)
        gains[best] = -1
    return np.array(picks, np.intp)
