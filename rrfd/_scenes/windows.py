"""Descriptors of the windows of one image, which is read a tile at a time."""

from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.describing import describe_pictures
from .._features.descriptors import Descriptors, empty_columns, row_bytes
from .._features.local import key_length, split_keys
from .._features.recipes import chosen_recipe
from .._features.settings import Settings
from .._io.raster import Raster
from .._io.sources import Picture, source
from .._utils.checks import check_count
from .._utils.errors import ImageError
from .._utils.limits import MIN_SIDE, check_result_size
from .._utils.progress import Progress, counted
from .._utils.threads import check_n_jobs, run_all, spans
from .._utils.types import Cuts
from .walk import Axis, Grid, Tile, affordable_cells, affordable_sites

_TASK_PIXELS = 1 << 19


def describe_windows(
    image: Any,
    window: int = 64,
    stride: int = 16,
    *,
    angle_step: float = 30,
    bin_size: float = 0.1,
    projection: str = "mean",
    local: bool = True,
    mask: Any = None,
    nodata: float | None = None,
    downscale: int = 1,
    recipe: int | None = None,
    n_jobs: int | None = None,
    progress: Progress = False,
) -> Descriptors:
    """Describe every square window of one image.

    A window's Radon keys are those of its crop. Its local key comes from filtering the whole
    image once, so near the window's edge it sees the pixels beyond.

    Parameters
    ----------
    image : array, path or Pillow image
        Of any size. A TIFF, or an array such as Zarr's or Dask's, is read a tile at a time.
    window : int, default 64
        The windows' side, in pixels after any downscaling.
    stride : int, default 16
        The distance between neighbouring windows, in the same pixels.
    angle_step : float, default 30
        Degrees between projections. It must divide 180.
    bin_size : float, default 0.1
        Width of the invariants' bins. It must divide 1.
    projection : {"mean", "sum"}, default "mean"
        Whether a Radon pixel is its line's mean or its integral.
    local : bool, default True
        Add the local key, which the classifier, the transformer and the index need.
    mask : array of bool, optional
        True inside. A window whose inside spans under 8 pixels a side is blank: its Radon counts
        are zero, its vector is NaN, its label is unknown, and fitting leaves it out.
    nodata : float, optional
        A pixel value that stands for outside the mask.
    downscale : int, default 1
        First average blocks of this many pixels a side.
    recipe : int, optional
        Which statistics ``local=True`` adds; by default those of the latest recipe.
    n_jobs : int, optional
        Threads to use; all cores by default.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Returns
    -------
    Descriptors
        In row-major order; ``grid_shape`` is their (rows, columns). Window (i, j) has its top
        left corner at ``(i * stride, j * stride)``.

    Examples
    --------
    >>> describe_windows(np.random.default_rng(0).random((128, 96))).grid_shape
    (5, 3)
    """
    settings = Settings(angle_step, bin_size, projection, local, downscale, chosen_recipe(recipe))
    window, stride = check_count("window", window, MIN_SIDE), check_count("stride", stride)
    check_n_jobs(n_jobs)
    raster = Raster.open(image, mask, nodata, settings.downscale)
    grid = _window_grid(raster, window, stride, settings.recipe.pooled)
    rows, columns = (side.stop for side in grid.sites)
    size = row_bytes(settings, raster.channels) * rows * columns
    check_result_size(size, "The windows' descriptors", "raise stride")
    result = empty_columns(settings, raster.channels, (rows, columns))
    result["depths"][:] = raster.depth

    def describe_tile(tile: Tile) -> None:
        ranges = [
            axis.needs[sites] - cells.start
            for axis, sites, cells in zip(grid.axes, tile.core, tile.cells, strict=True)
        ]
        part = {name: column[tile.core] for name, column in result.items()}
        _describe_crops(part, tile, ranges, settings, n_jobs)
        if settings.local:
            cells = tile.local_key(n_jobs)
            for name, values in split_keys(cells.boxes(*ranges), raster.channels).items():
                part[name][:] = values
            part["centres"][:] = cells.centres

    for core in counted(grid.cores(), progress, grid.tile_count()):
        describe_tile(Tile(grid, core))
    flat = {name: column.reshape(-1, *column.shape[2:]) for name, column in result.items()}
    return Descriptors(settings, raster.channels, flat, (rows, columns))


def _window_grid(raster: Raster, window: int, stride: int, pooled: bool) -> Grid:
    """A site for each window, with a cut at every edge of one."""
    if window > min(raster.height, raster.width):
        raise ImageError(
            f"{raster.name} is {raster.height} × {raster.width} pixels at its working scale, too "
            f"small for window={window}; use a smaller window."
        )
    axes = []
    for size in (raster.height, raster.width):
        starts = np.arange(0, size - window + 1, stride, dtype=np.int64)
        edges = np.stack([starts, starts + window], axis=1)
        cuts = np.unique(edges)
        axes.append(Axis(cuts, np.searchsorted(cuts, edges).astype(np.int64)))
    # A tile of n windows a side has at most 2 (n + window / stride) cells a side.
    most = affordable_cells(8 * key_length(raster.channels, pooled)) // 2 - window // stride
    return Grid(raster, tuple(axes), max(1, min(most, affordable_sites(raster, stride))), pooled)


def _describe_crops(
    out: dict[str, NDArray[Any]],
    tile: Tile,
    ranges: list[Cuts],
    settings: Settings,
    n_jobs: int | None,
) -> None:
    """Write the Radon keys and any swatches of a tile's windows, whose cells are ``ranges``."""
    rows, columns = (
        list(starmap(slice, (cuts[cells] - side.start).tolist()))
        for cuts, cells, side in zip(tile.cuts, ranges, tile.box, strict=True)
    )
    pixels, mask, name, depth = tile.picture
    places = list(np.ndindex(len(rows), len(columns)))

    def crop_at(i: int, j: int) -> Picture | None:
        box = rows[i], columns[j]
        if mask is None or mask[box].all():
            return Picture(pixels[box], None, name, depth)
        try:
            return source(pixels[box], mask[box], name=name).open()
        except ImageError:  # too little of the window is inside
            return None

    # The keys come from the cells. Windows have no sketch, as overlap is not copying.
    of_crops = replace(
        settings, recipe=settings.recipe.without("local", "centres", "pooled", "sketch")
    )

    def work(some: slice) -> None:
        crops = {place: picture for place in places[some] if (picture := crop_at(*place))}
        if crops:
            described = describe_pictures(list(crops.values()), of_crops, n_jobs)
            for name, column in described.columns.items():
                out[name][tuple(np.transpose(list(crops)))] = column

    area = (rows[0].stop - rows[0].start) ** 2
    run_all(work, spans(len(places), max(1, min(128, _TASK_PIXELS // area))), n_jobs)
