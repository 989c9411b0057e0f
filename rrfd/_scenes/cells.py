"""What is summed over a tile: each cell's outline, and the whole keys of blocks of cells."""

from typing import NamedTuple

import numpy as np

from .._core import kernels
from .._utils.types import Codes, Cuts, Floats, Mask, Vectors


class Outlines(NamedTuple):
    """The outlines of local keys, along the last axis. They have the means, and few products."""

    sums: Floats

    @property
    def pixels(self) -> Floats:
        """The counts of inside pixels."""
        return self.sums[..., kernels.DIRECTIONS]

    @property
    def flat(self) -> Mask:
        """Which have no slope at all."""
        return np.asarray(self.sums[..., 0] == 0)

    def means(self) -> Floats:
        """The mean values, from the centred intensity on."""
        return self.sums[..., kernels.DIRECTIONS + 1 : -1] / np.maximum(self.pixels, 1)[..., None]

    def intensity_variances(self) -> Floats:
        pixels = np.maximum(self.pixels, 1)
        mean, square = (self.sums[..., at] / pixels for at in (kernels.DIRECTIONS + 1, -1))
        # The last term is the rounding in the sums, below which no variance can be told.
        return np.asarray(np.maximum(square - mean**2, 0) + 1e-6 * square)


class BlockSums(NamedTuple):
    """The keys of a tile's blocks, (rows, columns, sums), and the centres that they share.

    ``edges`` has the blocks' edges along each axis, in cells.
    """

    sums: Floats
    centres: Floats
    edges: list[Cuts]

    def boxes(self, rows: Cuts, columns: Cuts) -> Floats:
        """The keys of each (start, stop) of ``rows`` with each of ``columns``, in row-major order.

        Those are in cells, and are among the edges.
        """
        down, across = map(np.searchsorted, self.edges, (rows, columns))
        return kernels.box_sums(self.sums, down, across).reshape(-1, self.sums.shape[2])

    def of_cells(self) -> Codes:
        """The block that each cell lies in, counted in row-major order."""
        down, across = (np.arange(len(at) - 1).repeat(np.diff(at)) for at in self.edges)
        return np.asarray(down[:, None] * self.sums.shape[1] + across)

    def least(self, cells: Vectors) -> Vectors:
        """Give each cell the least value in its block."""
        for axis, edges in enumerate(self.edges):
            cells = np.minimum.reduceat(cells, edges[:-1], axis).repeat(np.diff(edges), axis)
        return cells


def windows_about(middles: Codes, cells: int, size: int) -> Cuts:
    """The (start, stop) of windows along an axis of so many cells, moved inwards at its ends."""
    width = min(size, cells)
    starts = np.clip(middles - width // 2, 0, cells - width).astype(np.int64)
    return np.stack([starts, starts + width], axis=1)


def block_edges(windows: Cuts, cells: int) -> Cuts:
    """The fewest edges along an axis of so many cells that give these windows."""
    return np.union1d(windows, [0, cells])
