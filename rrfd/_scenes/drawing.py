"""A map that is yet to be drawn, and drawing it a tile at a time."""

import inspect
import math
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._io.legends import Legend
from .._io.map_arrays import MapArray
from .._io.map_files import MapPage, Piece, write_pages
from .._io.raster import relative
from .._utils.blas import single_threaded_blas
from .._utils.limits import check_result_size
from .._utils.outputs import check_apart
from .._utils.progress import Progress, counted
from .._utils.types import Box, Mask, StrPath
from .walk import CellGrid, Tile


class Drawing(NamedTuple):
    """What any model's map of one raster is made from.

    ``draw(grid, tile, out, n_jobs)`` fills ``out``, the image's own pixels under the tile's core.
    It holds no raster, so it can be sent to a cluster. ``pixel_shape`` is the map's shape after
    its first two axes.

    A map of classes has ``values``, what a pixel holds for each, and may have other ``names`` for
    them. A map of scores or probabilities has neither.
    """

    grid: CellGrid
    dtype: np.dtype[Any]
    pixel_shape: tuple[int, ...]
    draw: Callable[[Any, Tile, NDArray[Any], int | None], None]
    values: NDArray[Any] | None = None
    names: NDArray[Any] | None = None

    def shape(self, box: Box) -> tuple[int, ...]:
        return *(side.stop - side.start for side in box), *self.pixel_shape


def given_sizes(model: Any, **sizes: int | None) -> dict[str, int]:
    """The sizes that are not None, if the model's ``_drawing`` takes them."""
    given = {name: size for name, size in sizes.items() if size is not None}
    for name in given:
        if name not in inspect.signature(model._drawing).parameters:
            raise ValueError(f"A {type(model).__name__} has no {name} to choose; leave it out.")
    return given


def render(
    drawing: Drawing,
    n_jobs: int | None,
    out: Any = None,
    progress: Progress = False,
    sites: Box | None = None,
) -> Any:
    """The map of these cells, or of all, in the image's own pixels.

    It is a masked array if any pixel is outside. Given ``out``, an array or the path of a map
    file, the map goes there, and ``out`` is returned.
    """
    grid = drawing.grid
    whole = grid.covered(sites or grid.sites)
    shape, count = drawing.shape(whole), grid.tile_count(sites)
    if out is None:
        size = math.prod(shape) * drawing.dtype.itemsize
        check_result_size(size, "The map", "ask for indices, or give out, such as a Zarr array")
        values = np.empty(shape, drawing.dtype)
        return _masked(values, counted(pieces(drawing, n_jobs, sites, values), progress, count))
    drawn = counted(pieces(drawing, n_jobs, sites), progress, count)
    if isinstance(out, str | os.PathLike):
        write_drawing(drawing, drawn, out)
        return out
    target = MapArray(out, shape, drawing.dtype, drawing.values, grid.raster.scene)
    for piece in drawn:
        target.put(piece)
    return out


def pieces(
    drawing: Drawing, n_jobs: int | None, sites: Box | None = None, into: NDArray[Any] | None = None
) -> Iterator[Piece]:
    """Draw each tile of these cells, or of all, row by row: into its part of ``into``, or apart."""
    grid = drawing.grid
    whole = grid.covered(sites or grid.sites)
    for core in grid.cores(sites):
        box = grid.covered(core)
        place = relative(box, whole)
        values = np.empty(drawing.shape(box), drawing.dtype) if into is None else into[place]
        with single_threaded_blas():
            drawing.draw(grid, Tile(grid, core), values, n_jobs)
        inside = grid.raster.inside(box)
        yield Piece(place, values, None if inside is None or inside.all() else inside)


def _masked(values: NDArray[Any], drawn: Iterable[Piece]) -> NDArray[Any]:
    """Draw the pieces of ``values``, and mask it if any of them has pixels outside."""
    outside: Mask | None = None
    for piece in drawn:
        if piece.inside is not None:
            outside = np.zeros(values.shape, bool) if outside is None else outside
            outside[piece.box][~piece.inside] = True
    return values if outside is None else np.ma.MaskedArray(values, outside)


def write_drawing(
    drawing: Drawing, drawn: Iterable[Piece], path: StrPath, force: bool | None = None
) -> None:
    """Write a map file. Labels that are not whole numbers are stored as their indices."""
    scene, values = drawing.grid.raster.scene, drawing.values
    if drawing.pixel_shape or (values is None and drawing.dtype.kind != "f"):
        raise ValueError(
            f"{os.fspath(path)} can hold one class or one score for each pixel. For probabilities, "
            "give an array as out, such as a Zarr array."
        )
    check_apart([path], scene.paths)
    names = values if drawing.names is None else drawing.names
    if values is None or names is None:
        legend = Legend.of_scores()
    elif values.dtype.kind in "iu":
        legend = Legend.of_classes(values, names)
    else:
        legend, order = Legend.of_classes(range(len(values)), names), np.argsort(values)
        ranked = values[order]
        drawn = (piece._replace(values=order[ranked.searchsorted(piece.values)]) for piece in drawn)
    write_pages([MapPage(drawn, scene.geo_tags)], path, scene.shape[:2], legend, force)
