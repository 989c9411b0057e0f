"""A map that is yet to be drawn, and drawing it a tile at a time."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.raster import relative
from .._utils.blas import single_threaded_blas
from .._utils.limits import check_result_size
from .._utils.types import Box, Mask
from .walk import CellGrid, Tile, walk


class Drawing(NamedTuple):
    """What any model's map of one raster is made from.

    ``draw(grid, tile, out, n_jobs)`` fills ``out``, the image's own pixels under the tile's core.
    It holds no raster, so it can be sent to a cluster. ``pixel_shape`` is the map's shape after
    its first two axes.
    """

    grid: CellGrid
    dtype: np.dtype[Any]
    pixel_shape: tuple[int, ...]
    draw: Callable[[Any, Tile, NDArray[Any], int | None], None]

    def shape(self, box: Box) -> tuple[int, ...]:
        return *(side.stop - side.start for side in box), *self.pixel_shape


def render(
    drawing: Drawing,
    n_jobs: int | None,
    out: Any = None,
    progress: bool = False,
    sites: Box | None = None,
) -> Any:
    """The map of these cells, or of all, in the image's own pixels; masked if the image is."""
    grid = drawing.grid
    whole = grid.covered(sites or grid.sites)
    size = math.prod(drawing.shape(whole)) * drawing.dtype.itemsize
    check_result_size(size, "The map", "ask for indices, or map a part of the image")
    out = np.empty(drawing.shape(whole), drawing.dtype)

    def draw(tile: Tile) -> None:
        drawing.draw(grid, tile, out[relative(grid.covered(tile.core), whole)], n_jobs)

    with single_threaded_blas():
        walk(grid, draw, lambda *_: None, sites)
    return with_mask(out, grid.raster.inside(whole))


def with_mask(values: NDArray[Any], inside: Mask | None) -> NDArray[Any]:
    """The map as a masked array, if its image has a mask."""
    if inside is None:
        return values
    outside = np.empty(values.shape, bool)
    np.logical_not(inside.T, out=outside.T)  # transposed, so that it spreads over any last axis
    return np.ma.MaskedArray(values, outside)
