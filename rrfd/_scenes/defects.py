"""The connected regions of a heat map that pass a threshold, found a piece at a time."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.cluster.hierarchy import DisjointSet

from .._io.map_files import Piece
from .._utils.types import Box, Codes
from .drawing import Drawing, pieces


class Defect(NamedTuple):
    """One region of a heat map that is above the threshold.

    Attributes
    ----------
    box : tuple of int
        Its top, left, bottom and right, so that it lies in ``image[top:bottom, left:right]``.
    area : int
        Its pixels.
    score : float
        The highest heat in it.
    """

    box: tuple[int, ...]
    area: int
    score: float


class DefectFinder:
    """Takes a map of this width in pieces, row by row. ``score`` is its highest heat."""

    def __init__(self, threshold: float, width: int) -> None:
        self.score, self._threshold = -math.inf, threshold
        self._parts: list[Defect] = []
        self._joined = DisjointSet()
        # The parts, counted from 1, just above this row of pieces, at its foot, and on the left.
        self._above, self._foot = np.zeros((2, width + 2), np.intp)
        self._left = np.zeros(0, np.intp)

    def add(self, piece: Piece) -> Piece:
        """Take note of a piece, and return it."""
        (rows, columns), heat = piece.box, piece.values
        if columns.start == 0:
            self._above, self._foot = self._foot, np.zeros_like(self._foot)
        before, self._left = self._left, np.zeros(len(heat) + 2, np.intp)
        self.score = max(self.score, top := highest(piece))
        if top <= self._threshold:
            return piece
        over = heat > np.float64(self._threshold)
        over &= True if piece.inside is None else piece.inside
        regions, first = ndimage.label(over, np.ones((3, 3)))[0], len(self._parts)
        for number, box in enumerate(ndimage.find_objects(regions), 1):
            own = heat[box][regions[box] == number]
            starts = box[0].start + rows.start, box[1].start + columns.start
            stops = box[0].stop + rows.start, box[1].stop + columns.start
            self._parts.append(Defect(tuple(map(int, starts + stops)), own.size, float(own.max())))
            self._joined.add(first + number)
        head, foot, left, right = (
            np.where(line, line + first, 0)
            for line in (regions[0], regions[-1], regions[:, 0], regions[:, -1])
        )
        self._join(head, self._above[columns.start : columns.stop + 2])
        if columns.start:
            self._join(left, before)
        self._foot[columns.start + 1 : columns.stop + 1], self._left[1:-1] = foot, right
        return piece

    def _join(self, line: Codes, beside: Codes) -> None:
        """Join the parts on two neighbouring lines. The second is longer by one at each end."""
        for others in sliding_window_view(beside, len(line)):
            touching = np.column_stack([line, others])[line * others > 0]
            for pair in set(map(tuple, touching.tolist())):
                self._joined.merge(*pair)

    def defects(self) -> list[Defect]:
        """The regions, the highest score first."""
        found = []
        for numbers in self._joined.subsets():
            boxes, areas, scores = zip(*(self._parts[k - 1] for k in numbers), strict=True)
            tops, lefts, bottoms, rights = zip(*boxes, strict=True)
            box = min(tops), min(lefts), max(bottoms), max(rights)
            found.append(Defect(box, sum(areas), max(scores)))
        return sorted(found, key=lambda defect: (-defect.score, defect.box))


def highest(piece: Piece) -> float:
    """The highest heat inside the mask."""
    inside = True if piece.inside is None else piece.inside
    return float(piece.values.max(where=inside, initial=-np.inf))


def highest_heat(drawing: Drawing, n_jobs: int | None, sites: Box | None = None) -> float:
    """The highest heat inside the mask, over these cells of a heat map or over all."""
    return max(map(highest, pieces(drawing, n_jobs, sites)), default=-math.inf)
