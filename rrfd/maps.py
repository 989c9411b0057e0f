"""A label a pixel, for an image of any size: classify windows, refine, and enlarge, tile by tile."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from ._core import kernels
from .boundaries import refine
from .limits import MIN_SIDE, check_result_size
from .local import DIRECTIONS, sum_count, value_names
from .packing import triangle_index
from .projection import Floats
from .settings import check_count
from .threads import run_all, single_threaded_blas, spans
from .windows import TILE_BYTES, TILE_SIDE, Canvas, Cuts

OUTPUTS = ("labels", "indices", "probabilities")

# From windows' local keys, and the centres that they share, to a row of scores each.
Scorer = Callable[[Floats, Floats], Floats]

_TASK_WINDOWS = 512


class Grid:
    """Square cells over a canvas. Windows are ``window`` cells wide and ``step`` cells apart."""

    def __init__(self, canvas: Canvas, window: int, stride: int, classes: int) -> None:
        window, stride = check_count("window", window, MIN_SIDE), check_count("stride", stride)
        window = min(window, max(canvas.height, canvas.width))
        self.canvas = canvas
        # Cells are fine enough to place a boundary, yet large enough to say something.
        self.cell = max(4, window // 16, min(stride, window // 8))
        self.window = max(1, round(window / self.cell))
        self.step = max(1, min(round(stride / self.cell), self.window))
        self.cuts = [
            np.r_[0 : side : self.cell, side].astype(np.int64)
            for side in (canvas.height, canvas.width)
        ]
        self.halo = self.window + 4
        affordable = int((TILE_BYTES / (8 * (sum_count(canvas.channels) + 2 * classes))) ** 0.5)
        self.side = max(
            8, min(affordable - 2 * self.halo, TILE_SIDE // (self.cell * canvas.downscale))
        )

    def cores(self) -> Iterator[tuple[slice, ...]]:
        """The cells that each tile answers for."""
        return product(*(spans(len(cuts) - 1, self.side) for cuts in self.cuts))


class Tile:
    """The local key's sums over some cells and a halo of their neighbours."""

    def __init__(self, grid: Grid, core: tuple[slice, ...], n_jobs: int | None) -> None:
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

    def probabilities(self, scorer: Scorer, classes: int, n_jobs: int | None) -> Floats:
        """(classes, rows, columns)."""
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
    labels: NDArray[Any],
    window: int,
    stride: int,
    output: str,
    n_jobs: int | None,
) -> NDArray[Any]:
    """The map in the image's own size; a masked array if the canvas has a mask."""
    grid, shape = Grid(canvas, window, stride, len(labels)), canvas.pixels.shape[:2]
    if output == "indices":
        labels = np.arange(len(labels), dtype=np.min_scalar_type(-len(labels)))
    depth, dtype = (
        ((len(labels),), np.dtype(np.float32)) if output == "probabilities" else ((), labels.dtype)
    )
    check_result_size(
        np.prod([*shape, *depth, dtype.itemsize], dtype=float),
        "The map",
        "ask for indices, or map a part of the image",
    )
    out = np.empty((*shape, *depth), dtype)
    with single_threaded_blas():
        for core in grid.cores():
            tile = Tile(grid, core, n_jobs)
            planes = tile.probabilities(scorer, len(labels), n_jobs).astype(np.float32)
            box, blends = zip(*(_enlargement(tile, core, axis) for axis in (0, 1)), strict=True)
            del tile  # before the next one is made
            _paint(out[box], planes, *blends, None if depth else labels, n_jobs)
    if canvas.mask is None:
        return out
    return np.ma.MaskedArray(out, np.broadcast_to(~canvas.mask.T, out.T.shape).T.copy())


def _enlargement(
    tile: Tile, core: tuple[slice, ...], axis: int
) -> tuple[slice, NDArray[np.float32]]:
    """The image's pixels that the core covers along an axis, and their linear weights on cells."""
    canvas, cuts, own = tile.grid.canvas, tile.grid.cuts[axis], tile.cuts[axis]
    start, stop = cuts[[core[axis].start, core[axis].stop]] * canvas.downscale
    if core[axis].stop == len(cuts) - 1:  # with the pixels that downscaling left over
        stop = canvas.pixels.shape[axis]
    cells = np.arange(len(own) - 1)
    at = np.interp(
        (np.arange(start, stop) + 0.5) / canvas.downscale, (own[:-1] + own[1:]) / 2, cells
    )
    return slice(start, stop), np.maximum(1 - np.abs(at[:, None] - cells), 0).astype(np.float32)


def _paint(
    out: NDArray[Any],
    planes: NDArray[np.float32],
    down: NDArray[np.float32],
    across: NDArray[np.float32],
    labels: NDArray[Any] | None,
    n_jobs: int | None,
) -> None:
    """Write the enlarged probabilities or, given labels, the likeliest one."""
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
