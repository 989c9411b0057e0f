"""How a raster is walked: its cells and tiles, with the local key summed over each tile's cells.

Windows, maps and segmentation differ only in their grid, in how they score a tile and in where
the scores go.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._core import kernels
from .._features.local import Key, outlines, whole_pools
from .._io.raster import Raster
from .._utils.checks import check_count
from .._utils.limits import MIN_SIDE
from .._utils.types import Box, Cuts, Floats
from .cells import BlockSums, Outlines
from .wild import guarded_cell_sums, read_within_limits

TILE_BYTES = 200 << 20  # of cell sums
TILE_SIDE = 2048  # in the image's own pixels


class Axis(NamedTuple):
    """How the rows, or the columns, of a raster are divided.

    ``cuts`` are the cells' edges, in pixels at the working scale. A *site* is a place that gets an
    answer, such as a window or a cell of a map. ``needs`` has a row for each site: the start and
    the stop of the cells that its answer depends on. Both rise from site to site.
    """

    cuts: Cuts
    needs: Cuts


@dataclass(frozen=True)
class Grid:
    """Cells and sites over a raster, in tiles of at most ``tile_sites`` sites a side.

    With ``pooled``, the pooled key follows each cell's local key.
    """

    raster: Raster
    axes: tuple[Axis, ...]
    tile_sites: int
    pooled: bool

    @property
    def sites(self) -> Box:
        return tuple(slice(0, len(axis.needs)) for axis in self.axes)

    def cores(self, sites: Box | None = None) -> Iterator[Box]:
        """The sites that each tile answers for, among these or among all."""
        sides = (
            [
                slice(start, min(start + self.tile_sites, side.stop))
                for start in range(side.start, side.stop, self.tile_sites)
            ]
            for side in sites or self.sites
        )
        return product(*sides)

    def tile_count(self, sites: Box | None = None) -> int:
        sides = (side.stop - side.start for side in sites or self.sites)
        return math.prod(math.ceil(side / self.tile_sites) for side in sides)

    def cells(self, core: Box) -> Box:
        """The cells that these sites need."""
        return tuple(
            slice(axis.needs[side.start, 0], axis.needs[side.stop - 1, 1])
            for axis, side in zip(self.axes, core, strict=True)
        )

    def pixels(self, core: Box) -> Box:
        """The pixels that these sites need, at the working scale, with the filters' halo."""
        sizes, box = (self.raster.height, self.raster.width), []
        for axis, cells, size in zip(self.axes, self.cells(core), sizes, strict=True):
            start, stop = whole_pools(int(axis.cuts[cells.start]), int(axis.cuts[cells.stop]), size)
            # A tile starts on a pool's edge, so that its pools are the whole image's.
            box.append(slice(*whole_pools(max(0, start - kernels.HALO), stop + kernels.HALO, size)))
        return tuple(box)


@dataclass(frozen=True)
class CellGrid(Grid):
    """A grid whose sites are its cells, which are ``cell`` pixels wide, as a map's are."""

    cell: int

    def working(self, sites: Box) -> Box:
        """The pixels of these cells, at the working scale."""
        cuts = (axis.cuts for axis in self.axes)
        return tuple(slice(at[s.start], at[s.stop]) for at, s in zip(cuts, sites, strict=True))

    def covered(self, sites: Box) -> Box:
        """The image's own pixels under these cells."""
        return self.raster.own_pixels(self.working(sites))


def check_window_sizes(window: object, stride: object) -> tuple[int, int]:
    return check_count("window", window, MIN_SIDE), check_count("stride", stride)


def cell_axes(raster: Raster, cell: int, halo: int) -> tuple[Axis, ...]:
    """Cells of this side from the image's corner, each of which needs ``halo`` more around it."""
    axes = []
    for size in (raster.height, raster.width):
        cuts = np.minimum(np.arange(0, size + cell, cell, dtype=np.int64), size)
        around = np.arange(len(cuts) - 1)[:, None] + [-halo, halo + 1]
        axes.append(Axis(cuts, around.clip(0, len(cuts) - 1)))
    return tuple(axes)


def affordable_cells(bytes_a_cell: int) -> int:
    """The side, in cells, of the largest square tile that fits ``TILE_BYTES``."""
    return math.isqrt(TILE_BYTES // bytes_a_cell)


def affordable_sites(raster: Raster, spacing: int) -> int:
    """How many sites this far apart at the working scale fit in ``TILE_SIDE``."""
    return TILE_SIDE // (spacing * raster.downscale)


class Tile:
    """The pixels and the cells that the sites of one core need."""

    def __init__(self, grid: Grid, core: Box) -> None:
        self.core, self.cells, self.box = core, grid.cells(core), grid.pixels(core)
        self.cuts = [
            axis.cuts[cells.start : cells.stop + 1]
            for axis, cells in zip(grid.axes, self.cells, strict=True)
        ]
        self.shape, self.pooled = [len(cuts) - 1 for cuts in self.cuts], grid.pooled
        self.picture = read_within_limits(grid.raster, self.box)

    def local_key(self, n_jobs: int | None, edges: list[Cuts] | None = None) -> BlockSums:
        """Sum the keys over each of the tile's cells, or over the blocks between these cells."""
        edges = edges or [np.arange(len(cuts)) for cuts in self.cuts]
        key: Key = "pooled" if self.pooled else "local"
        return BlockSums(*self._sum(edges, key, n_jobs), edges)

    def outlines(self, n_jobs: int | None, blocks: BlockSums | None = None) -> Outlines:
        """Each cell's outline. It is read from ``blocks`` if each of those is one cell."""
        if blocks and list(blocks.sums.shape[:2]) == self.shape:
            return Outlines(outlines(blocks.sums, len(blocks.centres)))
        return Outlines(self._sum([slice(None)] * 2, "outline", n_jobs)[0])

    def _sum(self, edges: Sequence[Any], key: Key, n_jobs: int | None) -> tuple[Floats, Floats]:
        sides = zip(self.cuts, edges, self.box, strict=True)
        ys, xs = (cuts[chosen] - side.start for cuts, chosen, side in sides)
        return guarded_cell_sums(self.picture, ys, xs, key, n_jobs)
