"""Patches: squares of cells that share the local statistics by which boundaries are moved."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._utils.threads import run_all, spans
from .._utils.types import Codes, Floats
from .cells import Outlines

PATCH = 8  # cells a side


class Patches:
    """The patches over a tile of ``shape`` cells, whose first cell is the image's ``origin``.

    They count from the image's corner, so that every tile has the same ones.
    """

    def __init__(self, shape: tuple[int, ...], origin: tuple[int, ...]) -> None:
        self._margins = [
            (start % PATCH, -(start + size) % PATCH)
            for start, size in zip(origin, shape, strict=True)
        ]
        rows, columns = (
            (before + np.arange(size)) // PATCH
            for (before, _), size in zip(self._margins, shape, strict=True)
        )
        self.shape = int(rows[-1]) + 1, int(columns[-1]) + 1
        self.count = self.shape[0] * self.shape[1]
        self.of_cell: Codes = rows[:, None] * self.shape[1] + columns

    def split(self, planes: NDArray[Any]) -> NDArray[Any]:
        """From (planes, rows, columns) to (patches, planes, cells), with zeros beyond the tile."""
        padded = np.pad(planes, [(0, 0), *self._margins])
        squares = padded.reshape(len(planes), self.shape[0], PATCH, self.shape[1], PATCH)
        return squares.transpose(1, 3, 0, 2, 4).reshape(self.count, len(planes), PATCH**2)

    def means(self, cells: Outlines, n_jobs: int | None) -> Floats:
        """The cells' mean values as (patches, cells, values), with zeros beyond the tile."""
        (top, _), (left, _) = self._margins
        (height, width), (rows, columns) = cells.pixels.shape, self.shape
        size = Outlines(cells.sums[:0]).means().shape[2]
        out = np.empty((rows, columns, PATCH, PATCH, size))

        def strip(some: slice) -> None:
            first, count = some.start * PATCH - top, some.stop - some.start
            held = slice(max(first, 0), min(first + count * PATCH, height))
            padded = np.zeros((count * PATCH, columns * PATCH, size))
            place = np.s_[held.start - first : held.stop - first, left : left + width]
            padded[place] = Outlines(cells.sums[held]).means()
            out[some] = padded.reshape(count, PATCH, columns, PATCH, size).swapaxes(1, 2)

        run_all(strip, spans(rows, 2), n_jobs)
        return out.reshape(self.count, PATCH**2, size)

    def join(self, values: NDArray[Any]) -> NDArray[Any]:
        """The inverse of ``split``."""
        squares = values.reshape(*self.shape, -1, PATCH, PATCH).transpose(2, 0, 3, 1, 4)
        planes = squares.reshape(-1, self.shape[0] * PATCH, self.shape[1] * PATCH)
        return planes[:, *(slice(before, -after or None) for before, after in self._margins)]

    def pool(self, values: NDArray[Any]) -> NDArray[Any]:
        """Add to each patch's values, along the first axis, those of the eight around it."""
        grid = values.reshape(*self.shape, -1)
        down = grid.copy()
        down[1:] += grid[:-1]
        down[:-1] += grid[1:]
        pooled = down.copy()
        pooled[:, 1:] += down[:, :-1]
        pooled[:, :-1] += down[:, 1:]
        return pooled.reshape(values.shape)

    def pool_at(self, values: Floats, patches: Codes) -> Floats:
        """What ``pool`` gives for these patches alone."""
        around = self.neighbours(patches)
        held = around >= 0
        starts = np.r_[0, held.sum(axis=1).cumsum()]
        adder = csr_array((np.ones(starts[-1]), around[held], starts), (len(patches), self.count))
        return np.reshape(adder @ values.reshape(self.count, -1), (-1, *values.shape[1:]))

    def neighbours(self, patches: Codes) -> Codes:
        """The nine patches that ``pool`` adds for each of these, with -1 beyond the tile."""
        numbers = np.pad(np.arange(self.count).reshape(self.shape), 1, constant_values=-1)
        rows, columns = np.divmod(patches[:, None], self.shape[1])
        down, across = np.divmod(np.arange(9), 3)
        return np.asarray(numbers[rows + down, columns + across])
