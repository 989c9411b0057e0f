"""A class for each pixel: classify windows, move the boundaries, and paint."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from .._core import kernels
from .._io.raster import Raster, relative
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_count
from .._utils.limits import MIN_SIDE, check_result_size
from .._utils.packing import triangle_index
from .._utils.threads import run_all, spans
from .._utils.types import Box, Floats
from .boundaries import refine
from .painting import Painter, with_mask
from .walk import Axis, CellSums, Grid, Tile, affordable_cells, affordable_sites, walk

# From windows' local keys, and the centres that they share, to a row of scores for each window.
Scorer = Callable[[Floats, Floats], Floats]

_TASK_WINDOWS = 512


@dataclass(frozen=True)
class MapGrid(Grid):
    """A grid whose sites are its cells, which are ``cell`` pixels wide.

    Windows are ``window`` cells wide and ``step`` cells apart.
    """

    cell: int
    window: int
    step: int

    def covered(self, sites: Box) -> Box:
        """The image's own pixels under these cells."""
        cuts = (axis.cuts for axis in self.axes)
        return self.raster.own_pixels(
            tuple(slice(at[s.start], at[s.stop]) for at, s in zip(cuts, sites, strict=True))
        )


def check_map_sizes(window: object, stride: object) -> tuple[int, int]:
    return check_count("window", window, MIN_SIDE), check_count("stride", stride)


def map_grid(raster: Raster, window: int, stride: int, class_count: int) -> MapGrid:
    """Choose the cells for windows of about this side and boundaries about this fine."""
    window = min(window, max(raster.height, raster.width))
    # Cells are fine enough to place a boundary, yet large enough to say something.
    cell = max(4, window // 16, min(stride, max(window // 8, min(8, window // 4))))
    window_cells = max(1, round(window / cell))
    # Closer windows would share most of their pixels, and the cells place the boundaries.
    step = max(1, window_cells // 4, min(round(stride / cell), window_cells))
    halo, axes = window_cells + 4, []
    for size in (raster.height, raster.width):
        cuts = np.r_[0:size:cell, size].astype(np.int64)
        around = np.arange(len(cuts) - 1)[:, None] + [-halo, halo + 1]
        axes.append(Axis(cuts, around.clip(0, len(cuts) - 1)))
    most = affordable_cells(8 * (kernels.sum_count(raster.channels) + 2 * class_count)) - 2 * halo
    tile_sites = max(8, min(most, affordable_sites(raster, cell)))
    return MapGrid(raster, tuple(axes), tile_sites, cell, window_cells, step)


def texture_map(
    grid: MapGrid, scorer: Scorer, painter: Painter, n_jobs: int | None, sites: Box | None = None
) -> NDArray[Any]:
    """The map of these cells, or of all, in the image's own pixels; masked if the image is."""
    whole = grid.covered(sites or grid.sites)
    size = math.prod(painter.shape(whole)) * painter.dtype.itemsize
    check_result_size(size, "The map", "ask for indices, or map a part of the image")
    out = np.empty(painter.shape(whole), painter.dtype)

    def score(tile: Tile) -> Floats:
        return _probabilities(grid, tile.local_key(n_jobs), scorer, painter.class_count, n_jobs)

    def output(tile: Tile, planes: Floats) -> None:
        box = grid.covered(tile.core)
        middles = [(cuts[:-1] + cuts[1:]) / 2 * grid.raster.downscale for cuts in tile.cuts]
        painter.paint(out[relative(box, whole)], box, planes, middles, n_jobs)

    with single_threaded_blas():
        walk(grid, score, output, sites)
    return with_mask(out, grid.raster.inside(whole))


def _probabilities(
    grid: MapGrid, cells: CellSums, scorer: Scorer, class_count: int, n_jobs: int | None
) -> Floats:
    """Each class's probability in each cell of a tile: (classes, rows, columns)."""
    step, (height, width) = grid.step, cells.sums.shape[:2]
    rows, columns = (np.arange(0, count, step) + step // 2 for count in (height, width))
    coarse = np.empty((class_count, len(rows), len(columns)))

    def classify(some: slice) -> None:
        scores = scorer(cells.windows(rows[some], columns, grid.window), cells.centres)
        coarse[:, some] = softmax(scores.T, axis=0).reshape(class_count, -1, len(columns))

    run_all(classify, spans(len(rows), max(1, _TASK_WINDOWS // len(columns))), n_jobs)
    fine = coarse.repeat(step, axis=1).repeat(step, axis=2)[:, :height, :width]
    # The first value is one, so its products are the pixel count and the other values' sums.
    value_count = len(kernels.value_names(grid.raster.channels))
    totals = cells.sums[..., kernels.DIRECTIONS + triangle_index(value_count)[0]]
    means = totals[..., 1:] / np.maximum(totals[..., :1], 1)
    return refine(fine, means, totals[..., 0] / grid.cell**2, grid.window)
