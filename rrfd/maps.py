"""A label a pixel, a tile at a time: classify windows, refine, and enlarge."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ._core import kernels
from .blas import single_threaded_blas
from .boundaries import refine
from .canvas import TILE_BYTES, TILE_SIDE, Box, Canvas, Cuts
from .images import Mask
from .limits import MIN_SIDE, check_result_size
from .local import DIRECTIONS, HALO, sum_count, value_names
from .packing import triangle_index
from .projection import Floats
from .settings import check_choice, check_count
from .threads import run_all, spans

OUTPUTS = ("labels", "indices", "probabilities")

# From windows' local keys, and the centres that they share, to a row of scores each.
Scorer = Callable[[Floats, Floats], Floats]

_TASK_WINDOWS = 512


class Grid:
    """Square cells over a canvas. Windows are ``window`` cells wide and ``step`` cells apart."""

    def __init__(self, canvas: Canvas, window: int, stride: int, classes: int) -> None:
        window, stride = check_count("window", window, MIN_SIDE), check_count("stride", stride)
        window = min(window, max(canvas.height, canvas.width))
        self.canvas, self.classes = canvas, classes
        # Cells are fine enough to place a boundary, yet large enough to say something.
        self.cell = max(4, window // 16, min(stride, max(window // 8, min(8, window // 4))))
        self.window = max(1, round(window / self.cell))
        # Closer windows would share most of their pixels, and the cells place the boundaries.
        self.step = max(1, self.window // 4, min(round(stride / self.cell), self.window))
        self.cuts = [
            np.r_[0 : side : self.cell, side].astype(np.int64)
            for side in (canvas.height, canvas.width)
        ]
        self.halo = self.window + 4
        affordable = int((TILE_BYTES / (8 * (sum_count(canvas.channels) + 2 * classes))) ** 0.5)
        self.side = max(
            8, min(affordable - 2 * self.halo, TILE_SIDE // (self.cell * canvas.downscale))
        )

    def cores(self) -> Iterator[Box]:
        """The cells that each tile answers for."""
        return product(*(spans(len(cuts) - 1, self.side) for cuts in self.cuts))

    def covered(self, core: Box, margin: int = 0) -> Box:
        """The image's own pixels under these cells, with any that downscaling left over."""
        size, k = self.cell * self.canvas.downscale, self.canvas.downscale
        return tuple(
            slice(
                max(0, some.start * size - margin * k),
                side if some.stop == len(cuts) - 1 else min(side, some.stop * size + margin * k),
            )
            for some, cuts, side in zip(core, self.cuts, self.canvas.shape, strict=False)
        )

    def needed(self, core: Box) -> Box:
        """The pixels that the tile of these cells reads."""
        return self.covered(core, self.halo * self.cell + HALO)


class Tile:
    """The local key's sums over some cells and a halo of their neighbours."""

    def __init__(self, grid: Grid, core: Box, n_jobs: int | None) -> None:
        self.grid = grid
        self.origin = [max(0, some.start - grid.halo) for some in core]
        self.cuts = [
            cuts[start : some.stop + grid.halo + 1]
            for cuts, start, some in zip(grid.cuts, self.origin, core, strict=True)
        ]
        self.sums, self.centres = grid.canvas.cells(self.cuts[0], self.cuts[1], n_jobs)

    def windows(self, rows: Cuts, columns: Cuts) -> Floats:
        """Sums over the window about each of these cells, moved inwards at the edges."""
        boxes = []
        for middles, count in zip((rows, columns), self.sums.shape, strict=False):
            width = min(self.grid.window, count)
            starts = np.clip(middles - width // 2, 0, count - width).astype(np.int64)
            boxes.append(np.stack([starts, starts + width], axis=1))
        return kernels.box_sums(self.sums, boxes[0], boxes[1]).reshape(-1, self.sums.shape[2])

    def probabilities(self, scorer: Scorer, n_jobs: int | None) -> Floats:
        """(classes, rows, columns)."""
        classes = self.grid.classes
        step, (height, width) = self.grid.step, self.sums.shape[:2]
        rows, columns = (np.arange(0, count, step) + step // 2 for count in (height, width))
        coarse = np.empty((classes, len(rows), len(columns)))

        def classify(some: slice) -> None:
            scores = scorer(self.windows(rows[some], columns), self.centres)
            coarse[:, some] = softmax(scores.T, axis=0).reshape(classes, -1, len(columns))

        run_all(classify, spans(len(rows), max(1, _TASK_WINDOWS // len(columns))), n_jobs)
        fine = coarse.repeat(step, axis=1).repeat(step, axis=2)[:, :height, :width]
        values = len(value_names(self.grid.canvas.channels))
        totals = self.sums[..., DIRECTIONS + triangle_index(values)[0]]
        means = totals[..., 1:] / np.maximum(totals[..., :1], 1)
        return refine(fine, means, totals[..., 0] / self.grid.cell**2, self.grid.window)


def texture_map(
    canvas: Canvas,
    scorer: Scorer,
    classes: NDArray[Any],
    window: int,
    stride: int,
    output: str,
    n_jobs: int | None,
) -> NDArray[Any]:
    """The map in the image's own size; a masked array if the canvas has a mask."""
    grid = Grid(canvas, window, stride, len(classes))
    labels, depth, dtype = map_layout(classes, output)
    shape = (*canvas.shape[:2], *depth)
    fix = "ask for indices, or map a part of the image"
    check_result_size(math.prod(shape) * dtype.itemsize, "The map", fix)
    out = np.empty(shape, dtype)
    with single_threaded_blas():
        for core in grid.cores():
            paint_tile(out[grid.covered(core)], grid, core, scorer, labels, n_jobs)
    return out if canvas.mask is None else masked(out, canvas.mask)


def map_layout(
    classes: NDArray[Any], output: str
) -> tuple[NDArray[Any] | None, tuple[int, ...], np.dtype[Any]]:
    """What to paint for each class (None for probabilities), any third axis, and the dtype."""
    check_choice("output", output, OUTPUTS)
    if output == "probabilities":
        return None, (len(classes),), np.dtype(np.float32)
    if output == "indices":
        classes = np.arange(len(classes), dtype=np.min_scalar_type(-len(classes) - 1))
    return classes, (), classes.dtype


def masked(values: NDArray[Any], inside: Mask) -> NDArray[Any]:
    outside = np.empty(values.shape, bool)
    np.logical_not(inside.T, out=outside.T)
    return np.ma.MaskedArray(values, outside)


def paint_tile(
    out: NDArray[Any],
    grid: Grid,
    core: Box,
    scorer: Scorer,
    labels: NDArray[Any] | None,
    n_jobs: int | None,
) -> None:
    """Fill ``out``, which is the map's part ``grid.covered(core)``."""
    tile = Tile(grid, core, n_jobs)
    planes = tile.probabilities(scorer, n_jobs).astype(np.float32)
    blends = []
    for pixels, cuts in zip(grid.covered(core), tile.cuts, strict=True):
        cells, middles = (
            np.arange(len(cuts) - 1),
            (cuts[:-1] + cuts[1:]) / 2 * grid.canvas.downscale,
        )
        at = np.interp(np.arange(pixels.start, pixels.stop) + 0.5, middles, cells)
        blends.append(np.maximum(1 - np.abs(at[:, None] - cells), 0).astype(np.float32))
    _enlarge(out, planes, blends[0], blends[1], labels, n_jobs)


def _enlarge(
    out: NDArray[Any],
    planes: NDArray[np.float32],
    down: NDArray[np.float32],
    across: NDArray[np.float32],
    labels: NDArray[Any] | None,
    n_jobs: int | None,
) -> None:
    """Blend cells into pixels, and write the probabilities or, given labels, the likeliest."""
    # A pixel blends four cells, so a class this far behind everywhere can never win.
    rivals = np.flatnonzero(planes.max(axis=(1, 2)) >= planes.max(axis=0).min() / 4)
    wide = (planes if labels is None else planes[rivals]).transpose(1, 0, 2)

    def strip(rows: slice) -> None:
        near = np.flatnonzero(down[rows].any(axis=0))
        enlarged = np.tensordot(down[rows][:, near], wide[near] @ across.T, 1)
        if labels is None:
            out[rows] = enlarged.transpose(0, 2, 1)
            return
        best, top = np.zeros(enlarged[:, 0].shape, np.intp), enlarged[:, 0]
        for k in range(1, len(rivals)):
            np.putmask(best, enlarged[:, k] > top, k)
            np.maximum(top, enlarged[:, k], out=top)
        out[rows] = labels[rivals].take(best)

    run_all(
        strip, spans(len(out), max(1, min(64, (1 << 22) // (wide.shape[1] * len(across))))), n_jobs
    )
