"""A sample of an image's windows, each with its four neighbours, to find its textures in."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, uniform_filter

from .._core import kernels
from .._features.embedding import Embedding
from .._features.local import outlines
from .._utils.progress import Progress, counted
from .._utils.threads import even_spans, run_all
from .._utils.types import Codes, Cuts, Floats, Mask, Vectors
from .cells import Outlines, block_edges, windows_about
from .maps import TASK_WINDOWS, MapGrid
from .spikes import around, find_spikes
from .walk import Tile

_SAMPLES = 4096
_SHIFTS = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)])
_SPOTTED_SHARE = 0.8
_FILL_DISTANCE = 100  # from the textures' brightness, in their deviations

_FACTS = np.dtype(
    [
        *((name, float) for name in ("pixels", "brightness", "deviation")),
        *((name, bool) for name in ("flat", "spoiled")),
    ]
)


class Sample(NamedTuple):
    """The vectors of some windows and their neighbours, which close windows share.

    ``sides`` is (5, windows), and has the row of each window's vector, then those of its neighbours
    to the right, below, to the left and above.
    """

    vectors: NDArray[Any]
    sides: Codes

    def changes(self, some: slice) -> NDArray[Any]:
        """The differences between opposite neighbours: (2, windows, values)."""
        return np.asarray(self.vectors[self.sides[1:3, some]] - self.vectors[self.sides[3:, some]])


class _Part(NamedTuple):
    """One tile's samples, along the second axis of each array but the vectors."""

    places: Codes
    facts: NDArray[np.void]
    sides: Codes
    vectors: Vectors


def sample_windows(
    grids: Callable[[], Iterable[MapGrid]],
    embedding: Embedding,
    n_jobs: int | None,
    progress: Progress,
) -> Sample:
    """Sample a lattice of windows.

    ``grids`` gives a grid for each slice. The sample is in row-major order, whatever the tiles.
    """
    covered, tiles = 0.0, 0
    for grid in grids():
        covered += math.prod(side.stop for side in grid.sites) * grid.raster.share_inside()
        tiles += grid.tile_count()
    # At a multiple of the neighbours' distance, close samples share them.
    reach = (grid.window + 1) // 2
    spacing = reach * max(1, math.ceil((covered / _SAMPLES) ** 0.5 / reach))

    def sampled() -> Iterator[_Part]:
        # Each slice has its own lattice, or a deep stack would be sampled only in a few places.
        rng, phase = np.random.default_rng(0), np.zeros(2, int)
        for number, grid in enumerate(grids()):
            for core in grid.cores():
                lattice = (
                    np.arange(side.start + (at - side.start) % spacing, side.stop, spacing)
                    for side, at in zip(core, phase, strict=True)
                )
                places = np.reshape(np.meshgrid(number, *lattice, indexing="ij"), (3, -1))
                yield _sample_tile(grid, Tile(grid, core), embedding, places, reach, n_jobs)
            phase = rng.integers(spacing, size=2)

    *tables, vectors = zip(*counted(sampled(), progress, tiles), strict=True)
    places, facts, sides = (np.concatenate(some, axis=1) for some in tables)
    starts = np.cumsum([0, *map(len, vectors[:-1])])
    sides += starts.repeat([some.shape[1] for some in tables[0]])
    order = np.lexsort(places[::-1])
    if not order.size:
        raise ValueError("Too little of the image is inside its mask to segment.")
    return Sample(np.concatenate(vectors), sides[:, order[_usable(facts[:, order])]])


def _sample_tile(
    grid: MapGrid, tile: Tile, embedding: Embedding, places: Codes, reach: int, n_jobs: int | None
) -> _Part:
    """Sample the cells at (slice, row, column) ``places``, with neighbours ``reach`` cells away."""
    (ys, row), (xs, column) = (
        np.unique((at - held.start + reach * shifts[:, None]).ravel(), return_inverse=True)
        for at, held, shifts in zip(places[1:], tile.cells, _SHIFTS.T, strict=True)
    )
    windows = [windows_about(*axis, grid.window) for axis in zip((ys, xs), tile.shape, strict=True)]
    blocks = tile.local_key(n_jobs, list(map(block_edges, windows, tile.shape)))
    sums = blocks.boxes(*windows)
    which = (row * len(xs) + column).reshape(len(_SHIFTS), -1)
    used = sums[which[0], kernels.DIRECTIONS] > 0
    facts = _facts(sums, blocks.centres)
    facts["spoiled"] = _spoiled(grid, tile.outlines(n_jobs, blocks), ys, xs)
    facts = facts[which[:, used]]
    distinct, copies = np.unique(which[:, used], return_inverse=True)

    def embed(some: slice) -> Vectors:
        return embedding.windows(sums[distinct[some]], blocks.centres, 0)

    vectors = np.concatenate(run_all(embed, even_spans(len(distinct) or 1, TASK_WINDOWS), n_jobs))
    return _Part(places[:, used], facts, copies.reshape(facts.shape), vectors)


def _facts(sums: Floats, centres: Floats) -> NDArray[np.void]:
    """What ``_usable`` needs to know of windows, as far as their keys tell it."""
    windows, facts = Outlines(outlines(sums, len(centres))), np.empty(len(sums), _FACTS)
    facts["pixels"], facts["flat"] = windows.pixels, windows.flat
    facts["brightness"] = windows.means()[:, 0] + centres[0]
    facts["deviation"] = np.sqrt(windows.intensity_variances())
    return facts


def _spoiled(grid: MapGrid, cells: Outlines, ys: Cuts, xs: Cuts) -> Mask:
    """Which of the windows about these cells a spike rules."""
    spikes = find_spikes(cells)
    # Spikes in nearly every window, for some way around, are a texture of spots.
    spiked = maximum_filter(spikes, grid.window).astype(np.float64)
    spotted = uniform_filter(spiked, 4 * grid.window + 1, mode="constant") > _SPOTTED_SHARE
    spoiled = maximum_filter(around(spikes, grid.cell), grid.window + 1) & ~spotted
    return np.asarray(spoiled.take(ys, 0, mode="clip").take(xs, 1, mode="clip").ravel())


def _usable(facts: NDArray[np.void]) -> Mask:
    """Which samples show a texture, rather than a mask's edge, a wild pixel or a fill."""
    pixels = facts["pixels"].min(axis=0)
    whole = pixels >= np.median(pixels) / 2
    sound = ~facts["spoiled"].any(axis=0)
    textured = facts[0, whole & sound & ~facts["flat"][0]]
    if not textured.size:
        return np.asarray(whole)
    away = np.abs(facts["brightness"][0] - np.median(textured["brightness"]))
    fill = facts["flat"][0] & (away > _FILL_DISTANCE * np.median(textured["deviation"]))
    return np.asarray(whole & sound & ~fill)
