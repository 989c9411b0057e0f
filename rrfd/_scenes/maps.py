"""A class for each pixel: classify windows, move the boundaries, and paint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from .._core import kernels
from .._features.local import key_length
from .._io.raster import Raster
from .._utils.threads import even_spans, run_all
from .._utils.types import Codes, Cuts, Floats
from .boundaries import Judge, refine
from .cells import block_edges, windows_about
from .cut_outs import cut_out_keys
from .drawing import Drawing
from .filters import Planes
from .painting import Painter
from .patches import PATCH, Patches
from .trust import blend
from .walk import CellGrid, Tile, affordable_cells, affordable_sites, cell_axes

# From windows' local keys, and their centres (shared, or a row each), to each window's log odds.
Scorer = Callable[[Floats, Floats], Floats]

TASK_WINDOWS = 512
_LEAST_STEP = 8  # pixels between windows; closer ones make a noisier map
_FINE_CELL = 8  # pixels; the keys of cells up to this side are summed in blocks of four
_TIE_BREAK = 1e-3
_ROOMY_TILE = 160  # cells a side; a tile smaller than this spends the difference on its halo


@dataclass(frozen=True)
class MapGrid(CellGrid):
    """Cells with windows over them, which are ``window`` cells wide and ``step`` cells apart.

    The windows' edges are those of blocks, which are ``block`` cells wide.
    """

    window: int
    step: int
    block: int


class Match(NamedTuple):
    """How a map's windows stand to the images that its model learned from.

    With ``cut_out``, each window is described alone, and the filters see nothing beyond it.
    ``shortfall`` is how many times narrower they are than the model's own window.
    """

    cut_out: bool = False
    shortfall: float = 1


_ALIKE = Match()


def map_grid(raster: Raster, window: int, stride: int, class_count: int, pooled: bool) -> MapGrid:
    """Choose the cells for windows of about this side and boundaries about this fine."""
    window = min(window, max(raster.height, raster.width))
    # Cells are fine enough to place a boundary, yet large enough to say something.
    cell = max(4, window // 16, min(stride, max(window // 8, min(8, window // 4))))
    window_cells = max(1, round(window / cell))
    # Closer windows would share most of their pixels, and the cells place the boundaries.
    # Farther than half their side apart, all could miss a region of their own size.
    step = max(1, window_cells // 4, min(round(max(stride, _LEAST_STEP) / cell), window_cells // 2))
    # Blocks can tip a doubtful region, so saved models of recipe 1, which has no pools, get none.
    block = 2 if pooled and cell <= _FINE_CELL and window_cells % 2 == step % 2 == 0 else 1
    floats = key_length(raster.channels, pooled) // block**2 + 4 * class_count
    side = affordable_cells(8 * (floats + (block > 1) * kernels.outline_count(raster.channels)))
    halo = window_cells + PATCH
    tile_sites = max(8, min(side - 2 * halo, affordable_sites(raster, cell)))
    # What a halo cuts off fades with distance, but adds up over the many seams of small tiles.
    halo = max(halo, min(halo + 4 * PATCH, (min(side, _ROOMY_TILE) - tile_sites) // 2))
    axes = cell_axes(raster, cell, halo)
    return MapGrid(raster, axes, tile_sites, pooled, cell, window_cells, step, block)


def texture_drawing(
    grid: MapGrid, scorer: Scorer, painter: Painter, match: Match = _ALIKE
) -> Drawing:
    """The map of the classes that ``scorer`` gives the grid's windows."""
    draw = partial(_draw, scorer, painter, match)
    return Drawing(grid, painter.dtype, painter.pixel_shape, draw, painter.values)


def _draw(
    scorer: Scorer,
    painter: Painter,
    match: Match,
    grid: MapGrid,
    tile: Tile,
    out: NDArray[Any],
    n_jobs: int | None,
) -> None:
    probabilities = _classify_tile(grid, tile, scorer, match, n_jobs)
    middles = [(cuts[:-1] + cuts[1:]) / 2 * grid.raster.downscale for cuts in tile.cuts]
    painter.paint(out, grid.covered(tile.core), probabilities, middles, n_jobs)


def _classify_tile(
    grid: MapGrid, tile: Tile, scorer: Scorer, match: Match, n_jobs: int | None
) -> Planes:
    """Classify a tile's windows and move the boundaries; returns each cell's probabilities."""
    (rows, row_of), (columns, column_of) = (_lattice(side, grid.step) for side in tile.cells)
    down, across = map(windows_about, (rows, columns), tile.shape, [grid.window] * 2)
    edges = list(map(_block_edges, tile.cells, (down, across), [grid] * 2))
    blocks = None if match.cut_out else tile.local_key(n_jobs, edges)
    cells = tile.outlines(n_jobs, blocks)

    def score_windows(some: slice) -> Floats:
        if blocks:
            return scorer(blocks.boxes(down[some], across), blocks.centres)
        sides = map(_window_pixels, (rows[some], columns), tile.cuts, tile.box, [grid] * 2)
        return scorer(*cut_out_keys(tile.picture, list(product(*sides)), grid.pooled))

    strips = even_spans(len(rows), max(1, TASK_WINDOWS // len(columns)))
    scores = np.concatenate(run_all(score_windows, strips, n_jobs))
    window_of = row_of[:, None] * len(columns) + column_of
    patches = Patches(window_of.shape, tuple(side.start for side in tile.cells))
    labels, odds = scores.argmax(axis=1), softmax(scores, axis=1)
    # Odds that have faded to even must still name their class in float32.
    odds += _TIE_BREAK * ((labels[:, None] == np.arange(odds.shape[1])) - odds)
    windows = odds.astype(np.float32).T[:, window_of]
    # Blocks see past a region's edge, which a model of cut-outs would misread.
    judge = blocks and Judge(blocks, lambda sums: scorer(sums, blocks.centres).argmax(axis=1))
    classes, belief = refine(
        labels[window_of], cells, patches, judge, grid.cell, grid.window, n_jobs
    )
    regions = np.zeros_like(windows)
    regions[classes] = belief
    inside = (cells.pixels / grid.cell**2).astype(np.float32)
    return blend(windows, regions, inside, grid.window, grid.step, match.shortfall)


def _window_pixels(middles: Codes, cuts: Cuts, held: slice, grid: MapGrid) -> list[slice]:
    """Along one axis of a tile's picture, the windows about these cells, kept within the tile."""
    side = min(grid.window * grid.cell, cuts[-1] - cuts[0])
    starts = np.clip(cuts[0] + (middles - grid.window // 2) * grid.cell, cuts[0], cuts[-1] - side)
    return [slice(start, start + side) for start in (starts - held.start).tolist()]


def _lattice(cells: slice, step: int) -> tuple[Codes, Codes]:
    """Along one axis of a tile, the windows' middle cells, and the window nearest to each cell.

    Windows count from the image's corner, so that every tile has the same ones.
    """
    numbers = np.arange(cells.start, cells.stop) // step
    return np.unique(numbers) * step + step // 2 - cells.start, numbers - numbers[0]


def _block_edges(cells: slice, windows: Cuts, grid: MapGrid) -> Cuts:
    """Along one axis of a tile, the lattice's blocks, cut again where a window moved inwards."""
    first, count = grid.step // 2 - grid.window // 2 - cells.start, cells.stop - cells.start
    return np.union1d(block_edges(windows, count), np.arange(first % grid.block, count, grid.block))
