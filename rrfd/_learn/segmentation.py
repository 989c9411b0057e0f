"""Dividing one image into textures, with no training."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._features.embedding import Embedding
from .._io.raster import Raster
from .._scenes.maps import MapGrid, check_map_sizes, map_grid, texture_map
from .._scenes.painting import Painter
from .._scenes.walk import Tile, walk
from .._utils.blas import single_threaded_blas
from .._utils.checks import check_count
from .._utils.threads import check_n_jobs, run
from .._utils.types import Floats
from .clustering import cluster, slow_directions
from .discriminant import squared_distances

MAX_TEXTURES = 64

_SAMPLES = 2500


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
) -> NDArray[Any]:
    """Divide an image into textures, with no training.

    Windows are clustered by their local key, in the directions that differ across the image but
    not between neighbours. The boundaries are then refined as in ``predict_map``.

    Parameters
    ----------
    image : array, path or Pillow image
        Of any size; it is worked on in tiles.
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
    if check_count("n_textures", n_textures) > MAX_TEXTURES:
        raise ValueError(f"n_textures is {n_textures}, past the limit of {MAX_TEXTURES}.")
    window, stride = check_map_sizes(window, stride)
    embedding = Embedding(1, illumination, oriented)
    check_n_jobs(n_jobs)
    raster = Raster.open(image, mask, nodata, downscale)
    embedding = replace(embedding, channels=raster.channels)
    with single_threaded_blas():
        windows = _sample(map_grid(raster, window, window // 4, n_textures), embedding, n_jobs)
        projection, uniform = slow_directions(windows, n_textures + 1)
        centres, texture_of = cluster(windows[0, uniform] @ projection, n_textures)

    def scorer(sums: Floats, plane_centres: Floats) -> Floats:
        points = embedding.windows(sums, plane_centres, 0) @ projection
        nearest = texture_of[squared_distances(points, centres).argmin(axis=1)]
        return np.where(nearest[:, None] == np.arange(n_textures), 0, -np.inf)

    painter = Painter(np.arange(n_textures), "indices")
    return texture_map(map_grid(raster, window, stride, n_textures), scorer, painter, n_jobs)


def _sample(grid: MapGrid, embedding: Embedding, n_jobs: int | None) -> Floats:
    """Vectors of a lattice of windows, then of their neighbours on each side: (5, windows, ...)."""
    rows, columns = (side.stop for side in grid.sites)
    mask = grid.raster.mask
    covered = rows * columns * (1 if mask is None else np.count_nonzero(mask) / mask.size)
    spacing, reach = int((covered / _SAMPLES) ** 0.5) + 1, (grid.window + 1) // 2
    shifts = [(0, 0), (0, reach), (reach, 0), (0, -reach), (-reach, 0)]

    def score(tile: Tile) -> Floats:
        """Each vector comes after its window's count of inside pixels."""
        cells = tile.local_key(n_jobs)
        ys, xs = (
            np.arange(core.start + -core.start % spacing, core.stop, spacing) - held.start
            for core, held in zip(tile.core, tile.cells, strict=True)
        )
        used = cells.windows(ys, xs, grid.window)[:, kernels.DIRECTIONS] > 0

        def shifted(shift: tuple[int, int]) -> Floats:
            sums = cells.windows(ys + shift[0], xs + shift[1], grid.window)[used]
            vectors = embedding.windows(sums, cells.centres, 0)
            return np.column_stack([sums[:, kernels.DIRECTIONS], vectors])

        return np.array(list(run(shifted, shifts, n_jobs)))

    parts: list[Floats] = []
    walk(grid, score, lambda _, part: parts.append(part))
    samples = np.concatenate(parts, axis=1)
    if not samples.size:
        raise ValueError("Too little of the image is inside its mask to segment.")
    pixels = samples[..., 0].min(axis=0)
    return np.asarray(samples[:, pixels >= np.median(pixels) / 2, 1:])
