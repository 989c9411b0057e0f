"""Descriptors of the windows of one image, which is read a tile at a time."""

import math
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from .._features.descriptors import Descriptors, empty_columns, row_bytes
from .._features.local import LOCAL_KEYS, key_length, split_keys
from .._features.recipes import chosen_recipe
from .._features.settings import Settings
from .._io.raster import Raster
from .._io.sources import Picture
from .._utils.errors import ImageError
from .._utils.limits import check_result_size
from .._utils.progress import Progress, counted
from .._utils.threads import check_n_jobs, run_all
from .._utils.types import Codes
from .crops import Columns, Crops, DeferredDescriptors
from .walk import Axis, Grid, Tile, affordable_cells, affordable_sites, check_window_sizes

_LONGEST_DEFERRED_STRIDE = 32  # up to here, a window's share of the pixels is less than its keys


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
    image once, so near the window's edge it sees the pixels beyond. Where windows are close, the
    result keeps a copy of the pixels, and makes the Radon keys only if they are asked for.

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
    window, stride = check_window_sizes(window, stride)
    check_n_jobs(n_jobs)
    raster = Raster.open(image, mask, nodata, settings.downscale)
    grid = _window_grid(raster, window, stride, settings.recipe.pooled)
    shape = grid.sites[0].stop, grid.sites[1].stop
    size = row_bytes(settings, raster.channels) * math.prod(shape)
    check_result_size(size, "The windows' descriptors", "raise stride")
    deferred = local and settings.recipe.has_thumbnail and stride <= _LONGEST_DEFERRED_STRIDE
    recipe_now = settings.recipe.for_models.without("swatch") if deferred else settings.recipe
    now = replace(settings, recipe=recipe_now)
    # The keys come from the cells. Windows have no sketch, as overlap is not copying.
    of_crops = replace(now, recipe=now.recipe.without(*LOCAL_KEYS, "centres", "pooled", "sketch"))
    columns = empty_columns(now, raster.channels, (math.prod(shape),))
    columns["depths"][:] = raster.depth
    numbers, places = np.arange(math.prod(shape)).reshape(shape), np.empty((*shape, 3), np.intp)
    pictures: list[Picture] = []

    for core in counted(grid.cores(), progress, grid.tile_count()):
        tile = Tile(grid, core)
        corners = np.mgrid[core].transpose(1, 2, 0) * stride - [side.start for side in tile.box]
        places[core] = np.insert(corners, 0, len(pictures), axis=2)
        crops = Crops([*pictures, tile.picture], places[core].reshape(-1, 3), window)
        crops.describe(columns, numbers[core].ravel(), of_crops, n_jobs)
        if settings.local:
            _sum_windows(columns, numbers[core], grid, tile, n_jobs)
        if deferred:  # a copy, as the caller's array may change
            pictures.append(deepcopy(tile.picture))
    ready = Descriptors(now, raster.channels, columns, shape)
    crops = Crops(pictures, places.reshape(-1, 3), window)
    return DeferredDescriptors(settings, ready, crops, n_jobs) if deferred else ready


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


def _sum_windows(out: Columns, rows: Codes, grid: Grid, tile: Tile, n_jobs: int | None) -> None:
    """Write the local keys of a tile's windows, whose ``rows`` lie as the windows do."""
    cells = tile.local_key(n_jobs)
    down, across = (
        axis.needs[sites] - held.start
        for axis, sites, held in zip(grid.axes, tile.core, tile.cells, strict=True)
    )

    def strip(row: int) -> None:
        some = slice(rows[row, 0], rows[row, -1] + 1)
        sums = cells.boxes(down[row : row + 1], across)
        for name, values in split_keys(sums, grid.raster.channels).items():
            if name in out:
                out[name][some] = values
        out["centres"][some] = cells.centres

    run_all(strip, range(len(rows)), n_jobs)
