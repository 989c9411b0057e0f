"""The windows that a detector looks at, on three grids.

Pixels are first compressed much as by a logarithm. A flaw then looks the same in a part's bright
and dim places, and a dark one stands out.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import kernels
from .._io.batches import make_batch
from .._io.raster import Raster
from .._utils.errors import ImageError
from .._utils.threads import run_all, spans
from .._utils.types import Floats, Vectors
from .brightness import Scaling, first_patches, patch_moments, sample_patches, sound_patches
from .grids import by_rows, in_channels, summed_grids
from .walk import CellGrid, Tile, affordable_sites, cell_axes

GRIDS = 3
CELL = kernels.FINEST_CELL << (GRIDS - 1)  # tiles start on the coarsest grid's lines
WINDOW_REACH = 4 * CELL

_KNEE = 0.5  # the share of the brightness under which values are not compressed
_AFFINE_BLACK = 4  # deviations under the mean, where an offset may have moved the true black
_LEAST_DETAIL = 1e-4
_STAIN_WEIGHT = 2  # of the mean intensity and the first two colour planes


class Frame(NamedTuple):
    """What is known of a whole image: its brightness, and the logarithm of its finest detail."""

    scaling: Scaling
    detail: float


def frame_of(raster: Raster, illumination: str) -> Frame:
    """Measure a raster. Its detail is NaN if it is wholly outside its mask."""
    if not (len(sample := sample_patches(raster)) or len(sample := first_patches(raster))):
        if raster.share_inside():
            make_batch([raster.read(np.s_[0:8, 0:8])])  # the cause may be NaN instead
            raise ImageError(
                f"The mask of {raster.name} leaves no square of {16 * raster.downscale} pixels to "
                "inspect; widen it, or fill its small holes."
            )
        return Frame(Scaling(0, 1), np.nan)
    scaling = _scaling(*patch_moments(sound_patches(sample)), illumination)
    detail = np.minimum(sample[:, 2] / scaling.unit, 1).mean()
    return Frame(scaling, math.log(detail + _LEAST_DETAIL))


def _scaling(mean: float, deviation: float, illumination: str) -> Scaling:
    if illumination == "affine" and deviation > 1e-12 * abs(mean):
        return Scaling(mean - _AFFINE_BLACK * deviation, _AFFINE_BLACK * deviation)
    return Scaling(0, math.hypot(mean, deviation) or 1)


def inspection_grid(raster: Raster, reach: int) -> CellGrid:
    """Tiles that hold all the pixels within ``reach`` of their cores."""
    axes = cell_axes(raster, CELL, -(-reach // CELL))
    return CellGrid(raster, axes, max(1, affordable_sites(raster, CELL)), False, CELL)


def tile_grids(tile: Tile, channels: int, scaling: Scaling, n_jobs: int | None) -> "kernels.Grids":
    picture = in_channels(tile.picture, channels)
    make_batch([picture], centred=False)  # refuses what is not finite
    pixels = picture.pixels
    values = np.empty(pixels.shape, np.float32)

    def compress(some: NDArray[Any]) -> NDArray[np.float32]:
        with np.errstate(over="ignore", invalid="ignore"):  # pixels outside may hold anything
            ratios = (some - np.float64(scaling.offset)) / (_KNEE * scaling.unit)
            return np.asarray(np.arcsinh(ratios.clip(-1e30, 1e30).astype(np.float32)))

    small = pixels.dtype.kind == "u" and np.iinfo(pixels.dtype).max < pixels.size
    table = compress(np.arange(np.iinfo(pixels.dtype).max + 1)) if small else None

    def strip(rows: slice) -> None:
        values[rows] = compress(pixels[rows]) if table is None else table.take(pixels[rows])

    run_all(strip, spans(len(values), 1 + (1 << 17) // values[0].size), n_jobs)
    batch = make_batch([picture._replace(pixels=values)], centred=False)
    batch.expose(0, 1)
    return summed_grids(tile, batch, GRIDS, True, n_jobs)


def emphasis(channels: int) -> Floats:
    """A weight for each entry of a vector. A stain moves few, and would be lost among the rest."""
    weights = np.ones(kernels.window_size(channels) - 1)
    weights[0] = _STAIN_WEIGHT
    weights[kernels.GREY_VALUES - 1 :][: min(channels - 1, 2)] = _STAIN_WEIGHT
    return weights


class Windows(NamedTuple):
    """Some windows of one grid: their vectors, without the constant one, weights and places.

    A place is along the image's longer side, as a share of it.
    """

    vectors: Vectors
    weights: Vectors
    places: Floats


def draw_windows(
    raster: Raster, channels: int, scaling: Scaling, count: int, seed: int, n_jobs: int | None
) -> list[Windows]:
    """About ``count`` windows at most from each grid, at random."""
    grid, random = inspection_grid(raster, WINDOW_REACH), np.random.default_rng(seed)
    sides, inside = np.array([raster.height, raster.width]), raster.share_inside()
    found: list[list[Windows]] = [[] for _ in range(GRIDS)]
    for core in grid.cores():
        tile, own = Tile(grid, core), grid.working(core)
        grids = tile_grids(tile, channels, scaling, n_jobs)
        for number, windows in enumerate(found):
            cell = kernels.FINEST_CELL << number
            spread = [np.arange(side.start // cell, -(-side.stop // cell)) for side in own]
            share = count * cell**2 / max(sides.prod() * inside, 1)
            rows, columns = np.nonzero(random.random([*map(len, spread)], np.float32) < share)
            places = spread[0][rows], spread[1][columns]
            ys, xs = (at - cuts[0] // cell for at, cuts in zip(places, tile.cuts, strict=True))
            vectors = kernels.sample_windows(grids, number, ys, xs)
            weights = window_weights(vectors[:, 0], number)
            kept = weights > 0
            along = (places[sides.argmax()] + 0.5) * cell / sides.max()
            windows.append(Windows(vectors[kept, 1:], weights[kept], along[kept]))
    return [Windows(*map(np.concatenate, zip(*windows, strict=True))) for windows in found]


def window_weights(sums: Vectors, grid: int) -> Vectors:
    """The share of a window that is inside the image and its mask, from the kernels' weight."""
    return np.asarray(sums / np.float32(kernels.FINEST_CELL**2 * 64**grid))


def window_distances(
    grids: "kernels.Grids", grid: int, whiteners: Vectors, n_jobs: int | None
) -> tuple[Vectors, Vectors]:
    """Each of a grid's windows' distance from its nearest Gaussian, and its weight."""
    work = partial(kernels.window_distances, grids, grid, whiteners)
    squares, weights = np.concatenate(by_rows(work, grids.sums[grid], n_jobs), axis=1)
    return np.sqrt(squares), window_weights(weights, grid)
