"""A tile's sums on grids of 4, 8, 16, ... pixels, for the segmenter and the detector."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from .._core import kernels
from .._features.local import mixing
from .._io.channels import common_channels
from .._io.raster import relative
from .._io.sources import Picture
from .._utils.threads import run_all, spans, thread_count
from .walk import Tile

Result = TypeVar("Result")

_TASK_PIXELS = 1 << 17


def strips(height: int, width: int, n_jobs: int | None) -> list[slice]:
    """Rows for each thread. Every strip pays for the filters' halo, so they are few."""
    count = 1 + height * width // _TASK_PIXELS
    if count > 1:  # a small image need not ask for the cores
        count = min(count, thread_count(n_jobs))
    return spans(height, -(-height // count))


def by_rows(
    work: Callable[[int, int], Result], cells: "kernels.Planes", n_jobs: int | None
) -> list[Result]:
    """``work(start, stop)`` for strips of a grid's rows, on threads."""
    some = strips(cells.rows, cells.columns * kernels.FINEST_CELL**2, n_jobs)
    return run_all(lambda rows: work(rows.start, rows.stop), some, n_jobs)


def summed_grids(
    tile: Tile, batch: "kernels.Batch", count: int, energies: bool, n_jobs: int | None
) -> "kernels.Grids":
    """The first ``count`` grids over a tile's cells. ``batch`` is its picture, once exposed."""
    box = relative(tuple(slice(cuts[0], cuts[-1]) for cuts in tile.cuts), tile.box)
    grids = kernels.Grids(batch, mixing(batch.channels), box, count, energies)
    for grid, sums in enumerate(grids.sums):
        by_rows(partial(grids.halve, grid) if grid else grids.sum_cells, sums, n_jobs)
    return grids


def in_channels(picture: Picture, channels: int) -> Picture:
    """Grey as RGB, or RGB as grey, where a model has the other."""
    pixels = picture.pixels
    if pixels.shape[2] == channels:
        return picture
    common_channels([channels, pixels.shape[2]])
    if channels == 3:
        return picture._replace(pixels=pixels.repeat(3, 2))
    red, green, blue = np.split(pixels, 3, axis=2)  # NumPy's mean is slow along a short axis
    return picture._replace(pixels=(red.astype(np.float64) + green + blue) / 3)
