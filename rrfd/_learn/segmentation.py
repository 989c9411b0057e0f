"""Dividing one image into textures, with no training."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._features.embedding import Embedding
from .._features.recipes import latest_recipe
from .._io.raster import Raster
from .._scenes.drawing import Drawing, render
from .._scenes.maps import MapGrid, Scorer, map_grid, texture_drawing
from .._scenes.painting import Painter
from .._scenes.sampling import Sample, sample_windows
from .._scenes.walk import Tile, check_window_sizes
from .._utils.checks import check_count
from .._utils.progress import Progress, in_stages
from .._utils.threads import check_n_jobs
from .._utils.types import Floats
from .clustering import cluster, slow_directions
from .geometry import squared_distances

MAX_TEXTURES = 64

# A small region adds little variance, so its direction is not among the first.
_SPARE_DIRECTIONS = 4


def segment(
    image: Any,
    n_textures: int,
    window: int = 32,
    stride: int = 8,
    *,
    illumination: str = "gain",
    oriented: bool = False,
    mask: Any = None,
    nodata: float | None = None,
    downscale: int = 1,
    n_jobs: int | None = None,
    out: Any = None,
    progress: Progress = False,
) -> Any:
    """Divide an image into textures, with no training.

    Windows are clustered by their local key, in the directions that differ across the image but
    not between neighbours. The boundaries are then refined as in ``predict_map``.

    Parameters
    ----------
    image : array, path or Pillow image
        Of any size. A TIFF, or an array such as Zarr's or Dask's, is read a tile at a time.
    n_textures : int
        At most this many are found. The limit is 64.
    window : int, default 32
        The windows' side, in pixels after any downscaling.
    stride : int, default 8
        The size of the cells at which boundaries are placed, in the same pixels.
    illumination : {"gain", "affine", "none"}, default "gain"
        What to ignore: a factor on the pixels, a factor and an offset, or nothing.
    oriented : bool, default False
        Tell apart textures that differ only in direction.
    mask : array of bool, optional
        True inside.
    nodata : float, optional
        A pixel value that stands for outside the mask.
    downscale : int, default 1
        First average blocks of this many pixels a side.
    n_jobs : int, optional
        Threads to use; all cores by default.
    out : array or path, optional
        Where to write the map, a tile at a time: a NumPy, memory-mapped or Zarr array, or a
        ``.tif``, ``.png`` or ``.npy`` file. It is returned in the map's place.
    progress : bool or callable, default False
        True shows a bar on stderr. A function is called with ``(done, total)``.

    Returns
    -------
    ndarray of shape (height, width)
        Numbers from 0, roughly in order of falling area. With a mask, a masked array.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((128, 256))
    >>> image[:, 160:] = np.sin(np.arange(96))
    >>> segment(image, 2)[64, [20, 230]].tolist()
    [0, 1]
    """
    rasters = cache(lambda: [Raster.open(image, mask, nodata, downscale)])
    with in_stages(progress) as progress:
        (drawing,) = find_textures(
            rasters, n_textures, window, stride, illumination, oriented, n_jobs, progress
        )
        return render(drawing, n_jobs, out, progress)


def find_textures(
    rasters: Callable[[], Iterable[Raster]],
    n_textures: int,
    window: int,
    stride: int,
    illumination: str,
    oriented: bool,
    n_jobs: int | None,
    progress: Progress,
) -> Iterator[Drawing]:
    """A drawing of each slice that ``rasters`` opens, from one clustering of them all."""
    if check_count("n_textures", n_textures) > MAX_TEXTURES:
        raise ValueError(f"n_textures is {n_textures}, past the limit of {MAX_TEXTURES}.")
    window, stride = check_window_sizes(window, stride)
    # With no labels to weigh it, the pooled key's noise in small windows splits coarse textures.
    embedding = Embedding(1, illumination, oriented, recipe=latest_recipe().without("pooled"))
    check_n_jobs(n_jobs)
    embedding = replace(embedding, channels=next(iter(rasters())).channels)
    painter = Painter(np.arange(n_textures), "indices")

    def grids(stride: int = window // 4) -> Iterator[MapGrid]:
        return (map_grid(raster, window, stride, n_textures, pooled=False) for raster in rasters())

    @cache
    def scorer() -> Scorer:
        sample = sample_windows(grids, embedding, n_jobs, progress)
        return _clustered(sample, embedding, n_textures, n_jobs)

    def draw(grid: MapGrid, tile: Tile, out: NDArray[Any], n_jobs: int | None) -> None:
        # The clustering waits for the first tile, by when the map's destination has been checked.
        texture_drawing(grid, scorer(), painter).draw(grid, tile, out, n_jobs)

    return (Drawing(grid, painter.dtype, (), draw, painter.values) for grid in grids(stride))


def _clustered(sample: Sample, embedding: Embedding, n_textures: int, n_jobs: int | None) -> Scorer:
    """Cluster a sample of windows; returns what gives any window its texture."""
    projection, uniform = slow_directions(sample, n_textures + _SPARE_DIRECTIONS, n_jobs)
    centres, texture_of = cluster(uniform, n_textures, n_jobs)

    def scorer(sums: Floats, plane_centres: Floats) -> Floats:
        points = (embedding.windows(sums, plane_centres, 0) @ projection).astype(np.float64)
        nearest = texture_of[squared_distances(points, centres).argmin(axis=1)]
        return np.where(nearest[:, None] == np.arange(n_textures), 0, -np.inf)

    return scorer
