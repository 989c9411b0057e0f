"""Dividing one image into textures, with no training."""

from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import ClusterError, kmeans2
from scipy.linalg import eigh

from .blas import single_threaded_blas
from .canvas import Box, Canvas
from .discriminant import Codes, squared_distances
from .embedding import Embedding
from .limits import MIN_SIDE
from .local import DIRECTIONS
from .maps import Grid, Tile, texture_map
from .projection import Floats
from .settings import check_count
from .threads import run

MAX_TEXTURES = 64

_SAMPLES = 2500
_CALM_SHARE = 0.8  # of the windows, taken to lie within one texture
_SPARE_CLUSTERS = 5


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
        Of any size; it is read in tiles.
    n_textures : int
        At most this many are found.
    window, stride : int
        As in ``predict_map``.

    The other parameters are those of :class:`RRFDClassifier` and :func:`describe`.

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
    window, stride = check_count("window", window, MIN_SIDE), check_count("stride", stride)
    canvas = Canvas.open(image, mask, nodata, check_count("downscale", downscale))
    embedding = Embedding(canvas.channels, illumination, bool(oriented))
    with single_threaded_blas():
        windows = _sample(Grid(canvas, window, window // 4, n_textures), embedding, n_jobs)
        projection, calm = _slow_directions(windows, n_textures + 1)
        centres, texture_of = _cluster(windows[0, calm] @ projection, n_textures)

    def scores(sums: Floats, levels: Floats) -> Floats:
        points = embedding.windows(sums, levels, 0) @ projection
        nearest = texture_of[squared_distances(points, centres).argmin(axis=1)]
        return np.where(nearest[:, None] == np.arange(n_textures), 0, -np.inf)

    return texture_map(canvas, scores, np.arange(n_textures), window, stride, "indices", n_jobs)


def _sample(grid: Grid, embedding: Embedding, n_jobs: int | None) -> Floats:
    """Vectors of a lattice of windows, then of their neighbours on each side: (5, windows, ...)."""
    rows, columns = (len(cuts) - 1 for cuts in grid.cuts)
    mask = grid.canvas.mask
    covered = rows * columns * (1 if mask is None else np.count_nonzero(mask) / mask.size)
    spacing, reach = int((covered / _SAMPLES) ** 0.5) + 1, (grid.window + 1) // 2
    shifts = [(0, 0), (0, reach), (reach, 0), (0, -reach), (-reach, 0)]

    def sample_tile(core: Box) -> Floats:
        lattice = [
            np.arange(some.start + -some.start % spacing, some.stop, spacing) for some in core
        ]
        tile = Tile(grid, core, n_jobs)
        ys, xs = (cells - origin for cells, origin in zip(lattice, tile.origin, strict=True))
        used = tile.windows(ys, xs)[:, DIRECTIONS] > 0

        def shifted(shift: tuple[int, int]) -> Floats:
            sums = tile.windows(ys + shift[0], xs + shift[1])[used]
            return np.column_stack([sums[:, DIRECTIONS], embedding.windows(sums, tile.centres, 0)])

        return np.array(list(run(shifted, shifts, n_jobs)))

    samples = np.concatenate([sample_tile(core) for core in grid.cores()], axis=1)
    if not samples.size:
        raise ValueError("Too little of the image is inside its mask to segment.")
    pixels = samples[..., 0].min(axis=0)
    return np.asarray(samples[:, pixels >= np.median(pixels) / 2, 1:])


def _slow_directions(windows: Floats, count: int) -> tuple[Floats, NDArray[np.bool_]]:
    """The projection that makes neighbours' differences small, and the windows where they are."""
    vectors, changes, size = windows[0], windows[1:3] - windows[3:], windows.shape[2]
    projection = np.eye(size)

    def calm() -> NDArray[np.bool_]:
        roughness = np.sum((changes @ projection) ** 2, axis=(0, 2))
        return np.asarray(roughness <= np.quantile(roughness, _CALM_SHARE))

    for _ in range(2):
        chosen = calm()
        steps = changes[:, chosen].reshape(-1, size)
        noise = steps.T @ steps / len(steps)
        noise += (0.3 * np.trace(noise) / size + 1e-6) * np.eye(size)
        spread = np.cov(vectors[chosen].T, bias=True)
        projection = eigh(spread, noise, subset_by_index=(size - count, size - 1))[1]
    return projection, calm()


def _cluster(points: Floats, count: int) -> tuple[Floats, Codes]:
    """Centres, and the texture of each. k-means alone would rather split a varied texture than
    part two similar ones, so it makes spare clusters, and the least distinct are merged."""
    rng = np.random.default_rng(0)
    points = points + rng.normal(0, 1e-6, points.shape)  # k-means++ needs distinct points
    attempts = [(points.mean(axis=0, keepdims=True), np.zeros(len(points), np.intp))]
    for _ in range(3 * (len(points) > 1)):
        with suppress(ClusterError):
            wanted = min(count + _SPARE_CLUSTERS, len(points))
            attempts.append(kmeans2(points, wanted, 15, minit="++", missing="raise", seed=rng))
    centres, members = min(attempts, key=lambda fit: np.sum((points - fit[0][fit[1]]) ** 2))

    texture_of = np.unique(members)
    centres, members = centres[texture_of], np.searchsorted(texture_of, members)
    texture_of = np.arange(len(centres))
    while len(textures := np.unique(texture_of)) > 1:
        groups = {texture: _Group(points[texture_of[members] == texture]) for texture in textures}
        cost, a, b = min(
            (groups[a].separation(groups[b]), a, b) for a, b in combinations(textures, 2)
        )
        if len(textures) <= count and cost > 1e-6:
            break
        texture_of[texture_of == b] = a
    sizes = np.bincount(texture_of[members], minlength=len(centres))
    return centres, np.argsort(np.argsort(-sizes, kind="stable"))[texture_of]


class _Group:
    def __init__(self, points: Floats) -> None:
        self.size, self.mean = len(points), points.mean(axis=0)
        self.spread = np.cov(points.T, bias=True) + 0.2 * np.eye(points.shape[1])

    def separation(self, other: "_Group") -> float:
        """Fisher's criterion, weighted so that slivers along boundaries are merged first."""
        gap = self.mean - other.mean
        fisher = gap @ np.linalg.solve(self.spread + other.spread, gap)
        return float(np.log1p(fisher) * (self.size * other.size / (self.size + other.size)) ** 0.3)
