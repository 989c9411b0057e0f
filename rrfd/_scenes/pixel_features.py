"""Each pixel's features, at chosen pixels for training or through a network for a map."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import kernels
from .._io.batches import make_batch
from .._io.raster import Raster
from .._io.sources import Picture
from .._utils.threads import run_all, spans
from .._utils.types import Box, Cuts, Vectors
from .brightness import Scaling
from .grids import by_rows, in_channels, strips, summed_grids
from .walk import CellGrid, Tile, affordable_cells, affordable_sites, cell_axes

# A model's ``level`` says which features it has. They are the first of the next level's.
BANDS = -1  # only the pixel's bands; 0 adds the local key's values, and each further one a grid
TOP_LEVEL = 4
_CELL = kernels.FINEST_CELL << (TOP_LEVEL - 1)  # tiles start on the coarsest grid's lines
_TILE_SIDE = 1536
_MAX_VALUE = 1e4  # once exposed; a fill value beyond it would overflow the kernels


def scales_of(level: int) -> tuple[int, ...]:
    """The sides, in pixels, of the cells on which a level's texture is measured."""
    return () if level == BANDS else (1, *(kernels.FINEST_CELL << grid for grid in range(level)))


class Network(NamedTuple):
    """Scores are ``max(features @ first, 0) @ second + bias``."""

    first: Vectors
    second: Vectors
    bias: Vectors


@dataclass(frozen=True)
class PixelFeatures:
    """The features of one level, for images of this many channels."""

    channels: int
    oriented: bool
    level: int = TOP_LEVEL

    @property
    def count(self) -> int:
        bands, own, per_grid = kernels.feature_counts(self.channels, self.oriented)
        return bands if self.level == BANDS else own + self.level * per_grid

    def grid(self, raster: Raster, margin: int = 0, planes: int = 0) -> CellGrid:
        """Tiles that give each pixel the features that the whole image would.

        So do those ``margin`` around a tile's core. Each pixel will hold ``planes`` floats.
        """
        reach = 4 * scales_of(self.level)[-1] if self.level > 0 else 0
        side = min(_TILE_SIDE, affordable_cells(4 * planes + 32))
        sites = max(1, min(side // _CELL, affordable_sites(raster, _CELL)))
        axes = cell_axes(raster, _CELL, -(-(reach + margin) // _CELL))
        return CellGrid(raster, axes, sites, False, _CELL)

    def at(
        self, raster: Raster, exposure: Scaling, ys: Cuts, xs: Cuts, n_jobs: int | None
    ) -> Vectors:
        """The features of these pixels at the working scale. Only their tiles are read."""
        grid, table = self.grid(raster), np.empty((len(ys), self.count), np.float32)
        side = grid.tile_sites * _CELL
        tile_of = ys // side * raster.width + xs // side
        order = np.lexsort([ys, tile_of])
        for rows in np.split(order, np.flatnonzero(np.diff(tile_of[order])) + 1):
            core = [slice(at.min() // _CELL, at.max() // _CELL + 1) for at in (ys[rows], xs[rows])]
            tile = Tile(grid, tuple(core))
            places = ys[rows] - tile.cuts[0][0], xs[rows] - tile.cuts[1][0]
            table[rows] = self._sample(tile, exposure, *places, n_jobs)
        return table

    def _sample(
        self, tile: Tile, exposure: Scaling, ys: Cuts, xs: Cuts, n_jobs: int | None
    ) -> Vectors:
        around, all_sums = self._surroundings(tile, exposure, n_jobs)
        count = kernels.feature_counts(self.channels, self.oriented)[2]
        grids = [kernels.Planes(sums.rows, count, sums.columns) for sums in all_sums]
        for sums, features in zip(all_sums, grids, strict=True):
            by_rows(partial(around.describe, sums, features), sums, n_jobs)
        parts = run_all(lambda s: around.sample(grids, ys[s], xs[s]), spans(len(ys), 1024), n_jobs)
        return np.concatenate(parts)

    def probabilities(
        self, tile: Tile, exposure: Scaling, network: Network, box: Box, n_jobs: int | None
    ) -> "kernels.Planes":
        """The network's probabilities in a box of the image. They are zero outside the mask."""
        (around, all_sums), hidden = self._surroundings(tile, exposure, n_jobs), None
        levels = [replace(self, level=level).count for level in range(self.level)]
        own, *by_grid = np.split(network.first, levels)
        for sums, weights in zip(all_sums[::-1], by_grid[::-1], strict=True):
            coarser, hidden = hidden, kernels.Planes(sums.rows, kernels.HIDDEN, sums.columns)
            by_rows(partial(around.project, sums, weights, coarser, hidden), sums, n_jobs)
        height, width = (side.stop - side.start for side in box)
        out = kernels.Planes(height, len(network.bias), width)
        top, left = (side.start - cuts[0] for side, cuts in zip(box, tile.cuts, strict=True))
        work = partial(around.classify, hidden, own, network.second, network.bias, top, left, out)
        run_all(lambda rows: work(rows.start, rows.stop), strips(height, width, n_jobs), n_jobs)
        return out

    def _surroundings(
        self, tile: Tile, exposure: Scaling, n_jobs: int | None
    ) -> tuple["kernels.Surroundings", list["kernels.Planes"]]:
        """The tile's pixels, and their sums on each of this level's grids."""
        batch = _exposed_batch(in_channels(tile.picture, self.channels), exposure)
        grids = summed_grids(tile, batch, max(self.level, 0), False, n_jobs)
        return kernels.Surroundings(grids, self.oriented), grids.sums


def _exposed_batch(picture: Picture, exposure: Scaling) -> "kernels.Batch":
    pixels, reach = picture.pixels, _MAX_VALUE * exposure.unit
    batch = make_batch([picture], centred=False)
    peak = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else batch.peaks()[0]
    if peak + abs(exposure.offset) > reach or not 1e-30 < exposure.unit < 1e30:
        values = np.clip(pixels - np.float64(exposure.offset), -reach, reach) / exposure.unit
        batch = make_batch([picture._replace(pixels=values.astype(np.float32))], centred=False)
        exposure = Scaling(0, 1)
    batch.expose(exposure.offset, 1 / exposure.unit)
    return batch
